"""What a locked session may do. Plan mode alone is not read-only: the user's allow rules pass through it."""

from pathlib import Path
from typing import Any

from planexec.config import claude_files
from planexec.policy.readonly import is_read_only
from planexec.policy.trust import runs_commands
from planexec.project import Project

EDITS = ("Write", "Edit", "NotebookEdit")
AGENTS = ("Agent", "Task")
_HARMLESS = ("Read", "Glob", "Grep", "WebFetch", "WebSearch", "ToolSearch", "AskUserQuestion")


def edited_path(arguments: dict[str, Any], cwd: Path) -> Path:
    return cwd / Path(arguments.get("file_path") or arguments.get("notebook_path") or "").expanduser()


def is_plan_draft(path: Path) -> bool:
    return path.suffix == ".md" and path.resolve().parent == (claude_files.home() / "plans").resolve()


def objection(tool: str, arguments: dict[str, Any], project: Project) -> str | None:
    """Why a built-in tool may not run while its session is locked."""
    if tool == "Bash":
        return None if is_read_only(arguments.get("command", "")) else "the command is not known to be read-only"
    if tool == "Skill" or tool in AGENTS:
        name = str(arguments.get("skill") or arguments.get("subagent_type") or "")
        return f"{name} runs commands of its own" if _extension_runs_commands(name, project) else None
    return None if tool in _HARMLESS else f"{tool} could change files"


def _extension_runs_commands(name: str, project: Project) -> bool:
    """A skill's `!` commands and an agent's hooks run without passing any hook of ours."""
    if not (short := name.strip().lstrip("/").rpartition(":")[2]):
        return False
    home = claude_files.home()
    folders = [home, *claude_files.project_folders(project)]
    paths = [path for folder in folders for path in claude_files.extensions(folder)]
    if ":" in name:
        paths += (home / "plugins").rglob("*.md")
        paths += project.root.glob(f"{name.partition(':')[0]}/.claude/skills/*/SKILL.md")
    return any(runs_commands(path) for path in paths if claude_files.is_named(path, short))
