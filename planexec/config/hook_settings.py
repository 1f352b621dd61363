"""Puts planexec's hooks into a Claude Code settings file, and takes them out."""

import json
import re
from pathlib import Path
from typing import Any

from planexec.config import claude_files
from planexec.errors import Invalid
from planexec.files import bundled, replace_bytes
from planexec.project import Project

Hooks = dict[str, list[dict[str, Any]]]


def settings_file(project: Project, *, user: bool) -> Path:
    return (claude_files.home() if user else project.root / ".claude") / "settings.json"


def ours() -> Hooks:
    return dict(claude_files.read_json(bundled("hooks") / "hooks.json")["hooks"])


def without_ours(hooks: Hooks) -> Hooks:
    """Groups and events that held nothing else go too; empty ones of the user's stay."""
    kept: Hooks = {}
    for event, groups in hooks.items():
        theirs = [(group, [hook for hook in group.get("hooks", []) if not _is_ours(hook)]) for group in groups]
        rest = [group | {"hooks": own} if own else group for group, own in theirs if own or not group.get("hooks")]
        if rest or not groups:
            kept[event] = rest
    return kept


def _is_ours(hook: dict[str, Any]) -> bool:
    return str(hook.get("command", "")).startswith("if command -v planexec-hook ")


def is_installed(settings: dict[str, Any]) -> bool:
    return "command -v planexec-hook " in json.dumps(settings.get("hooks"))


def set_installed(path: Path, wanted: bool) -> bool:
    """Whether the file had to change."""
    settings = claude_files.read_json(path)
    present = settings.get("hooks", {})
    try:
        hooks = without_ours(present)
    except (AttributeError, TypeError):
        raise Invalid(f"The hooks in {path} are not in Claude Code's form.", "Mend them, and try again.") from None
    for event, groups in ours().items() if wanted else ():
        hooks[event] = [*hooks.get(event, []), *groups]
    if hooks == present:
        return False
    settings["hooks"] = hooks
    if not hooks:
        del settings["hooks"]
    replace_bytes(path, _in_the_style_of(path.read_bytes() if path.exists() else b"\n", settings))
    return True


def _in_the_style_of(old: bytes, settings: dict[str, Any]) -> bytes:
    """So that the team's diff shows our hooks and nothing else."""
    indent = re.search(rb"^([ \t]+)\"", old, re.MULTILINE)
    text = json.dumps(settings, indent=indent[1].decode() if indent else 2, ensure_ascii=False)
    text += "\n" if old.endswith(b"\n") else ""
    return text.replace("\n", "\r\n" if b"\r\n" in old else "\n").encode()
