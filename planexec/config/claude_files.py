"""Claude Code's own files, which planexec reads but (outside `hooks install`) never writes."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from planexec.errors import Invalid
from planexec.files import read_text
from planexec.project import Project


def home() -> Path:
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")


def read_json(path: Path) -> dict[str, Any]:
    text = read_text(path) if path.is_file() else ""
    try:
        document = json.loads(text) if text.strip() else {}
    except ValueError as error:
        raise Invalid(f"{path} is not valid JSON: {error}.", "Mend it, then run `planexec doctor`.") from None
    if not isinstance(document, dict):
        raise Invalid(f"{path} must hold a JSON object.", "Mend it, then run `planexec doctor`.")
    return document


def project_folders(project: Project) -> list[Path]:
    """The `.claude` folders that belong to the repository rather than to the user."""
    return [folder / ".claude" for folder in reversed(project.folders) if folder / ".claude" != home()]


def project_settings(project: Project) -> list[Path]:
    return [folder / name for folder in project_folders(project) for name in ("settings.json", "settings.local.json")]


def all_settings(project: Project) -> dict[Path, dict[str, Any]]:
    """Weakest first."""
    return {path: read_json(path) for path in (home() / "settings.json", *project_settings(project))}


def environment(project: Project) -> dict[str, str]:
    """The variables as Claude Code will see them: its settings beat the shell."""
    tables = (settings.get("env") for settings in all_settings(project).values())
    return dict(os.environ) | {k: str(v) for table in tables if isinstance(table, dict) for k, v in table.items()}


def has_memories(project: Project) -> bool:
    """Whether Claude Code's auto memory holds anything for this repository."""
    name = re.sub(r"[^A-Za-z0-9]", "-", str(project.main_root))[:200]
    is_moved = any("autoMemoryDirectory" in settings for settings in all_settings(project).values())
    return is_moved or any(home().glob(f"projects/{name}*/memory/MEMORY.md"))


def rules(settings: dict[str, Any], kind: str) -> list[str]:
    permissions = settings.get("permissions")
    listed = permissions.get(kind) if isinstance(permissions, dict) else None
    return [str(rule) for rule in listed] if isinstance(listed, list) else []


def all_rules(project: Project, *kinds: str) -> list[str]:
    return [rule for settings in all_settings(project).values() for kind in kinds for rule in rules(settings, kind)]


def extensions(folder: Path) -> Iterator[Path]:
    """The skills, commands and agents in a `.claude` or plugin folder."""
    yield from sorted(folder.glob("skills/*/SKILL.md"))
    for kind in ("commands", "agents"):
        walk = os.walk(folder / kind, followlinks=True)
        yield from sorted(Path(parent, name) for parent, _, names in walk for name in names if name.endswith(".md"))


def front_matter_value(extension: Path, key: str) -> str | None:
    text = extension.read_text("utf-8-sig", errors="replace") if extension.is_file() else ""
    header = text.split("\n---", 1)[0] if text.startswith("---") else ""
    values = (line.partition(":")[2] for line in header.splitlines() if line.startswith(f"{key}:"))
    return next((value.strip().strip("\"'") for value in values), None)


def is_named(extension: Path, name: str) -> bool:
    own = extension.parent.name if extension.name == "SKILL.md" else extension.stem
    return name.lower() in (own.lower(), (front_matter_value(extension, "name") or "").lower())
