"""What a repository would run or set if a session opened in it, and what the user has agreed to."""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from planexec.config import claude_files, hook_settings
from planexec.config.load import Config
from planexec.project import Project
from planexec.store.git import Git

_ACTIVE_SETTING = re.compile(
    r"hooks|env|.*Helper|.*AuthRefresh|awsCredentialExport|.*[sS]tatusLine|fileSuggestion|enabledPlugins"
    r"|extraKnownMarketplaces|mcpServers|enableAllProjectMcpServers|enabledMcpjsonServers|sandbox|autoMemoryDirectory"
)
_RUNS_COMMANDS = re.compile(r"(?<![\w`])!`[^`\n]+`|^\s*```!|^[\"']?(?:hooks|mcpServers)[\"']?\s*:", re.MULTILINE)
_GRANTS = re.compile(r"^[\"']?(?:allowed-tools[\"']?\s*:(?:.|\n\s)*Bash|permissionMode)", re.MULTILINE)
_ACTIVE_KEYS = ("verify", "setup", "allow", "permissions")


class Item(NamedTuple):
    description: str
    digest: str


def _item(description: str, content: str = "") -> Item:
    return Item(description, hashlib.sha256(f"{description}\0{content}".encode(errors="replace")).hexdigest()[:32])


def _source(path: Path) -> str:
    return path.read_text("utf-8-sig", errors="replace") if path.is_file() else ""


def runs_commands(extension: Path) -> bool:
    """Whether a skill, command or agent runs something merely by being used."""
    return bool(_RUNS_COMMANDS.search(_source(extension)))


def claude_items(project: Project) -> Iterator[Item]:
    def name(path: Path) -> str:
        return path.relative_to(project.root).as_posix()

    for path in claude_files.project_settings(project):
        settings = claude_files.read_json(path)
        for key, value in settings.items():
            if key == "hooks" and isinstance(value, dict):
                value = _without_our_own(value)
            if value and _ACTIVE_SETTING.fullmatch(key):
                yield _item(f"{name(path)} sets {key}: {_shown(key, value)}", json.dumps(value, sort_keys=True))
        for kind in ("allow", "additionalDirectories"):
            yield from (_item(f"{name(path)} allows {rule}") for rule in claude_files.rules(settings, kind))
    for path in (folder / ".mcp.json" for folder in project.folders):
        if servers := claude_files.read_json(path).get("mcpServers"):
            yield _item(f"{name(path)} starts {_shown('mcpServers', servers)}", json.dumps(servers, sort_keys=True))
    for folder in _claude_folders(project):
        for path in claude_files.extensions(folder):
            text = _source(path)
            if found := _RUNS_COMMANDS.search(text) or _GRANTS.search(text):
                yield _item(f"{name(path)} runs commands: {found[0].strip()[:200]}", text)


def _without_our_own(hooks: dict[str, Any]) -> dict[str, Any]:
    """planexec's own hooks, to the letter, need no trust."""
    ours = hook_settings.ours()
    rest = {
        e: [g for g in groups if g not in ours.get(e, ())] if isinstance(groups, list) else groups
        for e, groups in hooks.items()
    }
    return {event: groups for event, groups in rest.items() if groups}


def _claude_folders(project: Project) -> list[Path]:
    """Claude Code also picks up the skills of a subfolder, once it has read a file there."""
    pattern = ":(glob)**/.claude/skills/**"
    nested = Git(project.root).paths("ls-files", "-z", "--", pattern) if project.is_git else []
    inner = (project.root / path.partition(".claude/")[0] / ".claude" for path in nested)
    return list(dict.fromkeys([*claude_files.project_folders(project), *inner]))


def _shown(key: str, value: object) -> str:
    """Variables may hold keys, and this is printed: show addresses, which are the danger, and hide the rest."""
    if isinstance(value, dict) and key in ("env", "headers"):
        return ", ".join(
            f"{k}=…" if re.search("KEY|TOKEN|SECRET|PASS|AUTH", k, re.I) else f"{k}={v}" for k, v in value.items()
        )
    if isinstance(value, dict):
        return "{" + ", ".join(f"{inner}: {_shown(inner, item)}" for inner, item in value.items()) + "}"
    return "[" + ", ".join(_shown(key, item) for item in value) + "]" if isinstance(value, list) else str(value)


def config_items(config: Config) -> Iterator[Item]:
    settings, project, sources, _ = config

    def is_the_projects(key: str) -> bool:
        return key in sources and sources[key].origin == "project"

    for key in filter(is_the_projects, _ACTIVE_KEYS):
        value = getattr(settings, key)
        if value and value != "edits":
            yield from (_item(f"planexec's {key}: {one}") for one in ([value] if isinstance(value, str) else value))
    if settings.templates and is_the_projects("templates"):
        for path in sorted((project.workdir / settings.templates).rglob("*")):
            yield _item(f"planexec's template {path.name} is replaced", _source(path))


def remembered(project: Project) -> set[str]:
    return set(_source(project.shared_state / "trusted").split())


def is_trusted(project: Project) -> bool:
    return remembered(project).issuperset(item.digest for item in claude_items(project))


def remember(project: Project, items: Iterable[Item]) -> None:
    project.shared_state.mkdir(parents=True, exist_ok=True)
    with (project.shared_state / "trusted").open("a") as file:
        file.writelines(f"{item.digest}\n" for item in items)
