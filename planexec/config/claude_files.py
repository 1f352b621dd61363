"""Claude Code's own files, which planexec reads but (outside `hooks install`) never writes."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from planexec.errors import Invalid
from planexec.files import read_text_if_present
from planexec.project import Project, claude_home

_MEND_ADVICE = "Mend it, then run `planexec doctor`."


def read_json(path: Path) -> dict[str, Any]:
    """Return the object in a JSON file. A missing or blank file counts as an empty object."""
    text = read_text_if_present(path)
    if not text.strip():
        return {}
    try:
        document = json.loads(text)
    except ValueError as error:
        raise Invalid(f"{path} is not valid JSON: {error}.", _MEND_ADVICE) from None
    if not isinstance(document, dict):
        raise Invalid(f"{path} must hold a JSON object.", _MEND_ADVICE)
    return document


def text_or_empty(path: Path) -> str:
    """Read a file as leniently as Claude Code would: whatever its size and its encoding."""
    if not path.is_file():
        return ""
    return path.read_text("utf-8-sig", errors="replace")


def project_folders(project: Project) -> list[Path]:
    """Return the `.claude` folders that belong to the repository rather than to the user, outermost first."""
    folders = [folder / ".claude" for folder in reversed(project.folders)]
    return [folder for folder in folders if folder != claude_home()]


def project_settings(project: Project) -> list[Path]:
    """Return the paths at which the repository may have settings, weakest first."""
    paths = []
    for folder in project_folders(project):
        paths.append(folder / "settings.json")
        paths.append(folder / "settings.local.json")
    return paths


def all_settings(project: Project) -> dict[Path, dict[str, Any]]:
    """Read the user's settings and the repository's, weakest first."""
    paths = [claude_home() / "settings.json", *project_settings(project)]
    return {path: read_json(path) for path in paths}


def environment(project: Project) -> dict[str, str]:
    """Return the variables that Claude Code may see: its settings beat the shell."""
    variables = os.environ | account_variables()
    for settings in all_settings(project).values():
        variables |= _variables_in(settings)
    return variables


def account_variables() -> dict[str, str]:
    """Return the `env` of `.claude.json`, which counts as no setting, and yet beats the shell."""
    folder = Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home())
    with suppress(ValueError):  # Claude Code, too, goes on without a damaged one
        return _variables_in(json.loads(text_or_empty(folder / ".claude.json")))
    return {}


def _variables_in(settings: object) -> dict[str, str]:
    variables = settings.get("env") if isinstance(settings, dict) else None
    if not isinstance(variables, dict):
        return {}
    return {name: str(value) for name, value in variables.items()}


def may_have_hooks_after_tools(project: Project) -> bool:
    """Return whether the user's settings, or a plugin that they enable, could run something after a tool call."""
    for settings in all_settings(project).values():
        if "PostToolUse" in json.dumps(settings.get("hooks")) or _enables_other_plugins(settings):
            return True
    return False


def may_have_hooks_before_commands(project: Project) -> bool:
    """Return whether the user's settings, or a plugin that they enable, could run something before a Bash call."""
    for settings in all_settings(project).values():
        if _enables_other_plugins(settings):
            return True
        match settings.get("hooks"):
            case {"PreToolUse": list(groups)} if not all(map(_is_for_other_tools, groups)):
                return True
    return False


def _enables_other_plugins(settings: dict[str, Any]) -> bool:
    """Leave planexec's own out, whose hooks do nothing inside a run."""
    return any(not name.startswith("planexec@") for name in settings.get("enabledPlugins") or ())


def _is_for_other_tools(group: object) -> bool:
    """Tell whether a group of hooks names its tools outright, as in `Edit|Write`, and Bash is not among them."""
    match group:
        case {"matcher": str(matcher)}:
            return all(tool.isidentifier() and tool != "Bash" for tool in matcher.split("|"))
    return False


def has_memories(project: Project) -> bool:
    """Return whether Claude Code's auto memory may hold anything for this repository."""
    is_kept_elsewhere = any("autoMemoryDirectory" in settings for settings in all_settings(project).values())
    if is_kept_elsewhere:
        return True
    # Claude Code names the folder after the repository's path, and cuts a long name short.
    name = re.sub(r"[^A-Za-z0-9]", "-", str(project.main_root))[:200]
    return any(claude_home().glob(f"projects/{name}*/memory/MEMORY.md"))


def rules(settings: dict[str, Any], kind: str) -> list[str]:
    """Return one file's permission rules of one kind, such as `allow`."""
    permissions = settings.get("permissions")
    if not isinstance(permissions, dict):
        return []
    listed = permissions.get(kind)
    if not isinstance(listed, list):
        return []
    return [str(rule) for rule in listed]


def all_rules(project: Project, *kinds: str) -> list[str]:
    """Return the permission rules of these kinds from every settings file."""
    found = []
    for settings in all_settings(project).values():
        for kind in kinds:
            found.extend(rules(settings, kind))
    return found


def extensions(folder: Path) -> Iterator[Path]:
    """Yield the skills, commands and agents in a `.claude` or plugin folder."""
    yield from sorted(folder.glob("skills/*/SKILL.md"))
    yield from _markdown_files(folder / "commands")
    yield from _markdown_files(folder / "agents")


def _markdown_files(folder: Path) -> list[Path]:
    paths: list[Path] = []
    for parent, _, names in os.walk(folder, followlinks=True):
        paths.extend(Path(parent, name) for name in names if name.endswith(".md"))
    return sorted(paths)


def front_matter_value(extension: Path, key: str) -> str | None:
    """Return a one-line value from a file's front matter, without the cost of importing a YAML parser."""
    text = text_or_empty(extension)
    if not text.startswith("---"):
        return None
    front_matter = text.partition("\n---")[0]
    for line in front_matter.splitlines():
        if line.startswith(f"{key}:"):
            value = line.partition(":")[2]
            return value.strip().strip("\"'")
    return None


def is_named(extension: Path, name: str) -> bool:
    """Return whether a skill, command or agent goes by `name`, through its path or its front matter."""
    name_from_path = extension.stem
    if extension.name == "SKILL.md":
        name_from_path = extension.parent.name
    declared_name = front_matter_value(extension, "name") or ""
    return name.lower() in (name_from_path.lower(), declared_name.lower())
