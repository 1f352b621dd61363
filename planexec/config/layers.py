"""Finds the configuration files and stacks their raw tables. Hooks run this on every call, so it stays light."""

import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple

from planexec.errors import Invalid
from planexec.files import read_text
from planexec.project import git_root
from planexec.spelling import did_you_mean

Table = dict[str, Any]
Origin = Literal["built-in", "user", "project", "environment", "flag"]

BUILT_IN_PRESETS: dict[str, Table] = {
    "thrifty": {"plan": "opus", "exec": "haiku", "escalate": ["sonnet", "opus"]},
    "balanced": {"plan": "opus", "exec": "sonnet", "scout": "haiku"},
    "deep": {"plan": "fable", "exec": "opus", "scout": "haiku"},
}


class Layer(NamedTuple):
    origin: Origin
    source: str
    """For people: the file, preset, variable or flag that said so."""
    table: Table


def parse(path: Path, text: str) -> Table | None:
    """planexec's table in a file's text, if it has one."""
    is_pyproject = path.name == "pyproject.toml"
    if is_pyproject and "planexec" not in text:
        return None
    try:
        document = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise Invalid(f"{path} is not valid TOML: {error}.", "Mend it, then check with `planexec presets`.") from None
    table = document.get("tool", {}).get("planexec") if is_pyproject else document
    if not isinstance(table, dict | None):
        raise Invalid(f"{path}: tool.planexec must be a table.", "Write it as [tool.planexec].")
    return table


def _read(path: Path) -> Table | None:
    return parse(path, read_text(path)) if path.is_file() else None


def find_project_file(start: Path) -> tuple[Path, Table] | None:
    """The nearest configuration at or above `start`, within its repository."""
    top = git_root(start)
    for folder in (start, *start.parents):
        candidates = (folder / "pyproject.toml", folder / "planexec.toml")
        found = [(path, table) for path in candidates if (table := _read(path)) is not None]
        if len(found) > 1:
            raise Invalid(f"Both pyproject.toml and planexec.toml configure planexec in {folder}.", "Keep one.")
        if found or folder == top:
            return found[0] if found else None
    return None


def user_file() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "planexec", "config.toml")


def file_layers(start: Path) -> list[Layer]:
    """The user's file, then the project's."""
    layers = []
    if (table := _read(user_file())) is not None:
        layers.append(Layer("user", str(user_file()), table))
    if found := find_project_file(start):
        layers.append(Layer("project", str(found[0]), found[1]))
    return layers


def presets(files: list[Layer]) -> dict[str, Layer]:
    known = {name: Layer("built-in", f"built-in preset {name}", table) for name, table in BUILT_IN_PRESETS.items()}
    for file in files:
        for name, table in file.table.get("presets", {}).items():
            known[name] = Layer(file.origin, f"preset {name} in {file.source}", table)
    return known


def stack(files: list[Layer], overrides: list[Layer]) -> list[Layer]:
    """Weakest first: the files, the chosen preset, then variables and flags."""
    chooser = next((layer for layer in reversed([*files, *overrides]) if "preset" in layer.table), None)
    if not chooser:
        return [*files, *overrides]
    name, known = chooser.table["preset"], presets(files)
    if name not in known:
        raise Invalid(f"{chooser.source}: unknown preset {name!r}.", did_you_mean(name, known))
    return [*files, known[name], *overrides]


def variable_for(key: str) -> str:
    return "PLANEXEC_" + key.upper().replace("-", "_")


def variable_layers(keys: list[str], environment: Mapping[str, str]) -> list[Layer]:
    found = ((key, environment.get(variable_for(key))) for key in keys)
    return [Layer("environment", variable_for(key), {key: value}) for key, value in found if value]


def merge(layers: list[Layer]) -> Table:
    return {key: value for layer in layers for key, value in layer.table.items()}
