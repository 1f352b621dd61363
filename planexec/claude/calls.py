"""A tool call, and the writing that the calls of one session have under way."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from planexec.claude import builtin_tools
from planexec.claude.context import WriteAccess


@dataclass(frozen=True)
class ToolCall:
    id: str
    tool: str
    arguments: dict[str, Any]
    cwd: Path
    subagent: str | None = None

    @property
    def is_edit(self) -> bool:
        return self.tool in builtin_tools.EDITS

    @property
    def edited_path(self) -> Path:
        return builtin_tools.edited_path(self.arguments, self.cwd)

    @property
    def command(self) -> str:
        return str(self.arguments.get("command", "")) if self.tool == "Bash" else ""

    @property
    def asks_to_leave_sandbox(self) -> bool:
        # Claude Code's Bash tool has this argument anyway, so offering it costs no tokens.
        return bool(self.command and self.arguments.get("dangerouslyDisableSandbox"))

    def describe(self, workdir: Path) -> str:
        if self.tool.startswith("mcp__"):
            return f"{self.tool}({self.arguments})"
        return f"{self.tool}({builtin_tools.detail(self.arguments, workdir)})"


class WritingCalls:
    """Tells the workspace when each call that may write begins and ends."""

    def __init__(self) -> None:
        self._open: dict[str, tuple[ToolCall, WriteAccess]] = {}

    async def begin(self, call: ToolCall, access: WriteAccess) -> None:
        if call.is_edit or builtin_tools.may_write_anywhere(call.tool, call.arguments):
            self._open[call.id] = (call, access)
            await access.begin_call(call.id, call.edited_path if call.is_edit else None)

    async def end(self, call_id: str) -> None:
        if call_id in self._open:
            _, access = self._open.pop(call_id)
            await access.end_call(call_id)

    async def end_those_of(self, subagent: str | None) -> None:
        """End an agent's calls. Those that write run one at a time, so they are over when it does anything else."""
        for call, _ in list(self._open.values()):
            if call.subagent == subagent:
                await self.end(call.id)

    async def end_all(self) -> None:
        for call_id in list(self._open):
            await self.end(call_id)
