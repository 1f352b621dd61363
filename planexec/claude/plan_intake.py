"""Takes a plan off the planner's hands, and gives it one back to edit."""

from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import Any

from claude_agent_sdk import ToolUseBlock

from planexec.claude.builtin_tools import is_plan_draft
from planexec.files import replace_bytes
from planexec.plans.document import parse


class PlanIntake:
    def __init__(self, on_plan: Callable[[str, Path | None], Awaitable[None]]) -> None:
        self._on_plan = on_plan
        self._draft: Path | None = None
        self._offered: Path | None = None

    def offer(self, path: Path, plan: str) -> None:
        """Put a plan in a file that the planner may edit and hand in."""
        self._draft = path
        self._offered = path
        if not path.is_file() or self._draft_text() != plan.strip():
            replace_bytes(path, plan.encode())

    def was_offered(self, path: Path) -> bool:
        return path == self._offered

    def is_draft(self, path: Path) -> bool:
        """Say whether `path` is a file of Claude Code's for plans, and if so take it to hold this one."""
        if not is_plan_draft(path):
            return False
        self._draft = path
        return True

    async def take(self, arguments: dict[str, Any]) -> bool:
        """Pass on the plan of an ExitPlanMode call, and say whether there was one."""
        if not self._draft_text():
            self.is_draft(Path(arguments.get("planFilePath") or ""))
        text = self._draft_text() or str(arguments.get("plan") or "").strip()
        if text:
            await self._on_plan(text + "\n", self._draft)
        return bool(text)

    async def take_if_written(self, calls: Sequence[dict[str, Any]]) -> bool:
        """Pass on the plan if a response has only written it whole, and say whether it has.

        That spares the request in which the planner would only call ExitPlanMode.
        """
        deeds = [call for call in calls if call["tool_name"] != "ToolSearch"]  # which loads ExitPlanMode
        if [call["tool_name"] for call in deeds] != ["Write"]:
            return False
        text = self._draft_text()
        has_landed = text == str(deeds[0]["tool_input"].get("content", "")).strip()
        if not has_landed or not parse(text).steps:
            return False
        return await self.take({})

    async def salvage(self, calls: Sequence[ToolUseBlock]) -> None:
        """Take a plan from the calls that Claude Code drops at its budget, since it has been paid for."""
        for call in calls:
            path = Path(call.input.get("file_path", ""))
            if call.name == "Write" and self.is_draft(path):
                replace_bytes(path, call.input.get("content", "").encode(errors="replace"))
            elif call.name == "ExitPlanMode":
                await self.take(call.input)
                return
        await self.take_if_written([{"tool_name": call.name, "tool_input": call.input} for call in calls])

    def _draft_text(self) -> str:
        if self._draft is None or not self._draft.is_file():
            return ""
        return self._draft.read_text("utf-8", errors="replace").strip()
