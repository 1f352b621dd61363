"""Calls of Claude Code's own tools: which of them write, what each is about, and which are under way."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from msgspec import Struct

from planexec.claude.context import WriteAccess
from planexec.config import claude_files
from planexec.policy.commands import is_read_only
from planexec.policy.trust import runs_commands
from planexec.project import Project, claude_home

EDITS = ("Write", "Edit", "NotebookEdit")
AGENTS = ("Agent", "Task")
_HARMLESS = ("Read", "Glob", "Grep", "WebFetch", "WebSearch", "ToolSearch", "AskUserQuestion")
_TELLING_ARGUMENTS = ("command", "file_path", "notebook_path", "pattern", "url", "query", "description", "skill")


def edited_path(arguments: dict[str, Any], cwd: Path) -> Path:
    named = arguments.get("file_path") or arguments.get("notebook_path") or ""
    return cwd / Path(named).expanduser()


def is_plan_draft(path: Path) -> bool:
    """Say whether a file is one in which Claude Code lets a planner write."""
    return path.suffix == ".md" and path.resolve().parent == (claude_home() / "plans").resolve()


def detail(arguments: dict[str, Any], cwd: Path) -> str:
    """Return the argument that tells a person most about a call."""
    for key in _TELLING_ARGUMENTS:
        if arguments.get(key):
            value = str(arguments[key])
            if value.endswith(".md") and is_plan_draft(Path(value)):
                return "the plan"
            return value.removeprefix(f"{cwd}/")
    return ""


def may_write_anywhere(tool: str, arguments: dict[str, Any]) -> bool:
    """Say whether only a look at the whole tree can tell what a call has changed."""
    if tool == "Bash":
        return not is_read_only(arguments.get("command", ""))
    return tool not in (*_HARMLESS, *EDITS, *AGENTS)


def why_not_read_only(tool: str, arguments: dict[str, Any], project: Project) -> str | None:
    """Return why a call may not run in a read-only session. Plan mode alone lets the user's allow rules through."""
    if tool == "Bash":
        return "the command is not known to be read-only" if may_write_anywhere(tool, arguments) else None
    if tool == "Skill" or tool in AGENTS:
        name = str(arguments.get("skill") or arguments.get("subagent_type") or "")
        return f"{name} runs commands of its own" if _extension_runs_commands(name, project) else None
    return None if tool in _HARMLESS else f"{tool} could change files"


def _extension_runs_commands(name: str, project: Project) -> bool:
    """Say whether a skill has `!` commands or an agent has hooks, which run without passing any hook of ours."""
    short_name = name.strip().lstrip("/").rpartition(":")[2]
    if not short_name:
        return False
    paths: list[Path] = []
    for folder in (claude_home(), *claude_files.project_folders(project)):
        paths += claude_files.extensions(folder)
    if ":" in name:
        prefix = name.partition(":")[0]
        paths += (claude_home() / "plugins").rglob("*.md")
        paths += project.root.glob(f"{prefix}/.claude/skills/*/SKILL.md")
    return any(runs_commands(path) for path in paths if claude_files.is_named(path, short_name))


class ToolCall(Struct, frozen=True):
    id: str
    tool: str
    arguments: dict[str, Any]
    cwd: Path
    subagent: str | None = None

    @property
    def is_edit(self) -> bool:
        return self.tool in EDITS

    @property
    def edited_path(self) -> Path:
        return edited_path(self.arguments, self.cwd)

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
        return f"{self.tool}({detail(self.arguments, workdir)})"


class WritingCalls:
    """Tells the workspace when each call that may write begins and ends, and while commands run in the background."""

    def __init__(self, is_anything_running: Callable[[], bool]) -> None:
        self._is_anything_running = is_anything_running
        self._open: dict[str, tuple[ToolCall, WriteAccess]] = {}
        self._background: WriteAccess | None = None

    async def begin(self, call: ToolCall, access: WriteAccess) -> None:
        if call.is_edit or may_write_anywhere(call.tool, call.arguments):
            self._open[call.id] = (call, access)
            await access.begin_call(call.id, call.edited_path if call.is_edit else None)

    async def end(self, call_id: str) -> None:
        if call_id not in self._open:
            return
        call, access = self._open.pop(call_id)
        if not call.is_edit:
            await self._notice_if_background_has_begun(access)
        await access.end_call(call_id)

    async def end_those_of(self, subagent: str | None) -> None:
        """End an agent's calls. Those that write run one at a time, so they are over when it does anything else."""
        for call, _ in list(self._open.values()):
            if call.subagent == subagent:
                await self.end(call.id)

    async def end_all(self) -> None:
        for call_id in list(self._open):
            await self.end(call_id)

    async def _notice_if_background_has_begun(self, access: WriteAccess) -> None:
        if not self._background and self._is_anything_running():
            self._background = access
            await access.begin_background()

    async def notice_if_background_is_over(self) -> None:
        if self._background and not self._is_anything_running():
            await self.end_background()

    async def end_background(self) -> None:
        access = self._background
        self._background = None
        if access:
            await access.end_background()
