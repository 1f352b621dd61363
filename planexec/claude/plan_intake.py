"""Takes a plan off the planner's hands, and gives it one back to edit."""

from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import Any

from planexec.claude.calls import ToolCall, is_plan_draft
from planexec.files import replace_bytes
from planexec.plans.document import parse


class PlanIntake:
    def __init__(self, on_plan: Callable[[str, Path | None], Awaitable[None]]) -> None:
        self.has_changes = False
        """The planner has changed its draft since it was last offered or handed in."""
        self._on_plan = on_plan
        self._draft: Path | None = None
        self._offered: Path | None = None
        self._landed: set[str] = set()
        """The calls that have changed a draft."""

    def offer(self, path: Path, plan: str) -> None:
        """Put a plan in a file that the planner may edit and hand in."""
        self.has_changes = False
        self._draft = path
        self._offered = path
        if not path.is_file() or self._draft_text() != plan.strip():
            replace_bytes(path, plan.encode())

    def was_offered(self, path: Path) -> bool:
        return path == self._offered

    def note_success(self, call: ToolCall) -> None:
        """Take the file that a call has changed to be the draft, if it is one for plans."""
        if changes_a_draft(call):
            self.has_changes = True
            self._draft = call.edited_path
            self._landed.add(call.id)

    def lacks_an_edit(self, calls: Sequence[ToolCall]) -> bool:
        """Say whether one of a response's calls was to change the draft, and has not."""
        return any(changes_a_draft(call) and call.id not in self._landed for call in calls)

    async def take(self, arguments: dict[str, Any]) -> bool:
        """Pass on the plan of an ExitPlanMode call, and say whether there was one."""
        named = Path(arguments.get("planFilePath") or "")
        if not self._draft_text() and is_plan_draft(named):
            self._draft = named  # it was written before a resume
        text = self._draft_text() or str(arguments.get("plan") or "").strip()
        if not text:
            return False
        self.has_changes = False
        await self._on_plan(text + "\n", self._draft)
        return True

    async def take_if_written(self, calls: Sequence[ToolCall]) -> bool:
        """Pass on the plan if a response has only written it whole, or has edited it and called ExitPlanMode.

        The first spares a request. The second is for a session outside plan mode, where that call reaches no hook.
        """
        if any(call.tool == "ExitPlanMode" for call in calls):
            return self.has_changes and not self.lacks_an_edit(calls) and await self.take({})
        work = [call for call in calls if call.tool != "ToolSearch"]  # which loads ExitPlanMode
        if [call.tool for call in work] != ["Write"] or work[0].id not in self._landed:
            return False
        if not parse(self._draft_text()).steps:
            return False
        return await self.take({})

    async def salvage(self, calls: Sequence[ToolCall]) -> None:
        """Take a plan from the calls that Claude Code drops at its budget, since it has been paid for."""
        for call in calls:
            if call.tool == "Write" and changes_a_draft(call):
                replace_bytes(call.edited_path, call.arguments.get("content", "").encode(errors="replace"))
                self.note_success(call)
        if self.lacks_an_edit(calls):
            return
        for call in calls:
            if call.tool == "ExitPlanMode":
                await self.take(call.arguments)
                return
        await self.take_if_written(calls)

    def _draft_text(self) -> str:
        if self._draft is None or not self._draft.is_file():
            return ""
        return self._draft.read_text("utf-8", errors="replace").strip()


def changes_a_draft(call: ToolCall) -> bool:
    """Say whether a call is the planner's own, and edits a file of Claude Code's for plans."""
    return call.is_edit and not call.subagent and is_plan_draft(call.edited_path)
