"""Takes a plan off the planner's hands."""

from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import Any

from claude_agent_sdk import ToolUseBlock

from planexec.claude.builtin_tools import is_plan_draft
from planexec.files import replace_bytes


class PlanIntake:
    def __init__(self, on_plan: Callable[[str, Path | None], Awaitable[None]]) -> None:
        self._on_plan = on_plan
        self._draft: Path | None = None

    def is_draft(self, path: Path) -> bool:
        """Say whether `path` is Claude Code's own file for the plan, and if so remember it."""
        if not is_plan_draft(path):
            return False
        self._draft = path
        return True

    async def take(self, arguments: dict[str, Any]) -> bool:
        """Pass on the plan of an ExitPlanMode call, and say whether there was one."""
        self.is_draft(Path(arguments.get("planFilePath") or ""))
        text = ""
        if self._draft and self._draft.is_file():
            text = self._draft.read_text("utf-8", errors="replace").strip()
        text = text or str(arguments.get("plan") or "").strip()
        if text:
            await self._on_plan(text + "\n", self._draft)
        return bool(text)

    async def salvage(self, calls: Sequence[ToolUseBlock]) -> None:
        """Take a plan from the calls that Claude Code drops at its budget, since it has been paid for."""
        for call in calls:
            path = Path(call.input.get("file_path", ""))
            if call.name == "Write" and self.is_draft(path):
                replace_bytes(path, call.input.get("content", "").encode(errors="replace"))
            elif call.name == "ExitPlanMode":
                await self.take(call.input)
