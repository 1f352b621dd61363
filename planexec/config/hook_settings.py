"""Puts planexec's hooks into a Claude Code settings file, and takes them out."""

import json
import re
from pathlib import Path
from typing import Any

from planexec.config import claude_files
from planexec.errors import Invalid
from planexec.files import bundled, replace_bytes, with_line_ends_of
from planexec.project import Project, claude_home

Group = dict[str, Any]
"""A matcher and its hooks."""
Hooks = dict[str, list[Group]]
"""The groups of each event."""

_OUR_MARK = "command -v planexec-hook "
_FIRST_INDENT = re.compile(rb'^([ \t]+)"', re.MULTILINE)


def settings_file(project: Project, *, user: bool) -> Path:
    if user:
        return claude_home() / "settings.json"
    return project.root / ".claude" / "settings.json"


def bundled_hooks() -> Hooks:
    """Return the hooks that planexec ships."""
    plugin = claude_files.read_json(bundled("plugin") / "hooks/hooks.json")
    return dict(plugin["hooks"])


def is_installed(settings: dict[str, Any]) -> bool:
    return _OUR_MARK in json.dumps(settings.get("hooks"))


def set_installed(path: Path, wanted: bool) -> bool:
    """Install or remove planexec's hooks, and return whether the file had to change."""
    settings = claude_files.read_json(path)
    old_hooks = settings.get("hooks", {})
    try:
        hooks = _without_ours(old_hooks)
    except (AttributeError, TypeError):
        raise Invalid(f"The hooks in {path} are not in Claude Code's form.", "Mend them, and try again.") from None
    if wanted:
        for event, groups in bundled_hooks().items():
            hooks.setdefault(event, []).extend(groups)
    if hooks == old_hooks:
        return False

    if hooks:
        settings["hooks"] = hooks
    else:
        del settings["hooks"]
    _write_in_same_style(path, settings)
    return True


def _without_ours(hooks: Hooks) -> Hooks:
    """Drop our hooks, with the groups and events that held nothing else. Empty ones of the user's stay."""
    kept: Hooks = {}
    for event, groups in hooks.items():
        remaining = _groups_without_ours(groups)
        if remaining or not groups:
            kept[event] = remaining
    return kept


def _groups_without_ours(groups: list[Group]) -> list[Group]:
    remaining = []
    for group in groups:
        hooks = group.get("hooks", [])
        theirs = [hook for hook in hooks if not _is_ours(hook)]
        if theirs:
            remaining.append(group | {"hooks": theirs})
        elif not hooks:
            remaining.append(group)
    return remaining


def _is_ours(hook: dict[str, Any]) -> bool:
    return str(hook.get("command", "")).startswith(f"if {_OUR_MARK}")


def _write_in_same_style(path: Path, settings: dict[str, Any]) -> None:
    """Keep the file's indentation and line ends, so that the team's diff shows our hooks and nothing else."""
    old = b"\n"
    if path.exists():
        old = path.read_bytes()

    indent = "  "
    old_indent = _FIRST_INDENT.search(old)
    if old_indent:
        indent = old_indent[1].decode()

    text = json.dumps(settings, indent=indent, ensure_ascii=False)
    if old.endswith(b"\n"):
        text += "\n"
    replace_bytes(path, with_line_ends_of(old, text))
