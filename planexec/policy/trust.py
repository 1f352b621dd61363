"""What a repository would run or set if a session opened in it, and what the user has agreed to."""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from planexec.config import claude_files, hook_settings
from planexec.config.claude_files import text_or_empty
from planexec.config.load import Config
from planexec.project import Project
from planexec.store.git import Git

# Claude Code's settings, and planexec's own keys, that run something or widen what may run.
_RISKY_CLAUDE_SETTING = re.compile(
    r"hooks|env|.*Helper|.*AuthRefresh|awsCredentialExport|.*[sS]tatusLine|fileSuggestion|enabledPlugins"
    r"|extraKnownMarketplaces|mcpServers|enableAllProjectMcpServers|enabledMcpjsonServers|sandbox|autoMemoryDirectory"
)
_RISKY_KEYS = ("verify", "setup", "allow", "permissions", "writable", "pass-env")

_RUNS_COMMANDS = re.compile(
    r"""
      (?<![\w`]) !`[^`\n]+`                     # !`date`
    | ^\s* ```!                                 # a block of such commands
    | ^["']? (?:hooks|mcpServers) ["']?\s*:     # in the front matter
    """,
    re.VERBOSE | re.MULTILINE,
)
_GRANTS_PERMISSIONS = re.compile(
    r"""
      ^["']? allowed-tools ["']?\s*: (?:.|\n\s)* Bash   # on that line, or on an indented one below it
    | ^["']? permissionMode
    """,
    re.VERBOSE | re.MULTILINE,
)
_SECRET_NAME = re.compile("KEY|TOKEN|SECRET|PASS|AUTH", re.IGNORECASE)


class Item(NamedTuple):
    """One thing that the user is asked to trust. Its digest changes when its description or its content does."""

    description: str
    digest: str


def runs_commands(extension: Path) -> bool:
    """Return whether a skill, command or agent runs something merely by being used."""
    return bool(_RUNS_COMMANDS.search(text_or_empty(extension)))


def items_of(config: Config) -> list[Item]:
    return [*claude_items(config.project), *config_items(config)]


def claude_items(project: Project) -> Iterator[Item]:
    """Yield what needs trust among the repository's files for Claude Code."""
    for path in claude_files.project_settings(project):
        yield from _settings_items(project, path)
    for folder in project.folders:
        yield from _mcp_items(project, folder / ".mcp.json")
    for folder in _claude_folders(project):
        yield from _extension_items(project, folder)


def config_items(config: Config) -> Iterator[Item]:
    """Yield what needs trust in the repository's configuration of planexec."""
    settings = config.settings
    for key in _RISKY_KEYS:
        value = getattr(settings, key.replace("-", "_"))
        is_harmless = not value or value == "edits"
        if is_harmless or not config.is_set_by_project(key):
            continue
        if isinstance(value, str):
            value = [value]
        for entry in value:
            yield _item(f"planexec's {key}: {entry}")

    if settings.network and config.is_set_by_project("network"):
        yield _item("planexec's network: true")
    if not settings.sandbox and config.is_set_by_project("sandbox"):
        yield _item("planexec's sandbox: false")
    yield from endpoint_items(config)

    templates = settings.templates_folder(config.project.workdir)
    if templates and config.is_set_by_project("templates"):
        for path in sorted(templates.rglob("*")):
            yield _item(f"planexec's template {path.name} is replaced", text_or_empty(path))


def endpoint_items(config: Config) -> Iterator[Item]:
    """Yield each server that the repository names for a model."""
    if config.is_set_by_project("models"):
        for name, facts in config.sources["models"].table["models"].items():
            if "base-url" in facts:
                yield _item(f"planexec sends {name} to {facts['base-url']}, with {facts.get('key-env', 'no key')}")


def remembered(project: Project) -> set[str]:
    """Return the digests of all that the user has agreed to in this repository."""
    return set(text_or_empty(_trusted_file(project)).split())


def is_trusted(project: Project) -> bool:
    """Return whether the user has agreed to all of the repository's files for Claude Code."""
    agreed = remembered(project)
    return all(item.digest in agreed for item in claude_items(project))


def remember(project: Project, items: Iterable[Item]) -> None:
    project.shared_state.mkdir(parents=True, exist_ok=True)
    with _trusted_file(project).open("a") as file:
        file.writelines(f"{item.digest}\n" for item in items)


def _trusted_file(project: Project) -> Path:
    return project.shared_state / "trusted"


def _item(description: str, content: str = "") -> Item:
    data = f"{description}\0{content}".encode(errors="replace")
    return Item(description, hashlib.sha256(data).hexdigest()[:32])


def _settings_items(project: Project, path: Path) -> Iterator[Item]:
    name = path.relative_to(project.root)
    settings = claude_files.read_json(path)
    for key, value in settings.items():
        if key == "hooks" and isinstance(value, dict):
            value = _without_our_hooks(value)
        if value and _RISKY_CLAUDE_SETTING.fullmatch(key):
            yield _item(f"{name} sets {key}: {_describe(key, value)}", json.dumps(value, sort_keys=True))
    for kind in ("allow", "additionalDirectories"):
        for rule in claude_files.rules(settings, kind):
            yield _item(f"{name} allows {rule}")


def _mcp_items(project: Project, path: Path) -> Iterator[Item]:
    name = path.relative_to(project.root)
    servers = claude_files.read_json(path).get("mcpServers")
    if servers:
        yield _item(f"{name} starts {_describe('mcpServers', servers)}", json.dumps(servers, sort_keys=True))


def _extension_items(project: Project, claude_folder: Path) -> Iterator[Item]:
    for path in claude_files.extensions(claude_folder):
        text = text_or_empty(path)
        found = _RUNS_COMMANDS.search(text) or _GRANTS_PERMISSIONS.search(text)
        if found:
            name = path.relative_to(project.root)
            excerpt = found[0].strip()[:200]
            yield _item(f"{name} runs commands: {excerpt}", text)


def _without_our_hooks(hooks: dict[str, Any]) -> dict[str, Any]:
    """Drop the groups that are planexec's own to the letter, which need no trust."""
    bundled = hook_settings.bundled_hooks()
    others = {}
    for event, groups in hooks.items():
        if isinstance(groups, list):
            groups = [group for group in groups if group not in bundled.get(event, ())]
        if groups:
            others[event] = groups
    return others


def _claude_folders(project: Project) -> list[Path]:
    """Return the `.claude` folders that a session may load. It picks up a subfolder's skills on reading there."""
    folders = claude_files.project_folders(project)
    if project.is_git:
        for skill_file in Git(project.root).paths("ls-files", "-z", "--", ":(glob)**/.claude/skills/**"):
            subfolder = skill_file.partition(".claude/")[0]
            folders.append(project.root / subfolder / ".claude")
    return list(dict.fromkeys(folders))


def _describe(key: str, value: object) -> str:
    """Return a setting's value as text that is safe to print."""
    if isinstance(value, list):
        entries = [_describe(key, entry) for entry in value]
        return "[" + ", ".join(entries) + "]"
    if not isinstance(value, dict):
        return str(value)
    if key in ("env", "headers"):
        return ", ".join(_describe_variable(name, text) for name, text in value.items())
    entries = [f"{name}: {_describe(name, entry)}" for name, entry in value.items()]
    return "{" + ", ".join(entries) + "}"


def _describe_variable(name: str, value: object) -> str:
    # Addresses are the danger, so values are shown, unless they may be keys.
    if _SECRET_NAME.search(name):
        return f"{name}=…"
    return f"{name}={value}"
