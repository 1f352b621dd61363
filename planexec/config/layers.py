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


class ProjectFile(NamedTuple):
    path: Path
    table: Table


def parse(path: Path, text: str) -> Table | None:
    """Return planexec's table in a file's text, if it has one."""
    is_pyproject = path.name == "pyproject.toml"
    if is_pyproject and "planexec" not in text:
        return None
    try:
        document = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise Invalid(f"{path} is not valid TOML: {error}.", "Mend it, then check with `planexec presets`.") from None
    if not is_pyproject:
        return document

    table = document.get("tool", {}).get("planexec")
    if not isinstance(table, dict | None):
        raise Invalid(f"{path}: tool.planexec must be a table.", "Write it as [tool.planexec].")
    return table


def _read(path: Path) -> Table | None:
    if not path.is_file():
        return None
    return parse(path, read_text(path))


def find_project_file(start: Path, *, having: str | None = None) -> ProjectFile | None:
    """Return the nearest configuration at or above `start`, within its repository, perhaps `having` some key."""
    repository = git_root(start)
    for folder in (start, *start.parents):
        found = _project_file_in(folder)
        if found and (having is None or having in found.table):
            return found
        if folder == repository:
            break
    return None


def _project_file_in(folder: Path) -> ProjectFile | None:
    found = None
    for path in (folder / "pyproject.toml", folder / "planexec.toml"):
        table = _read(path)
        if table is None:
            continue
        if found:
            raise Invalid(f"Both pyproject.toml and planexec.toml configure planexec in {folder}.", "Keep one.")
        found = ProjectFile(path, table)
    return found


def user_file() -> Path:
    config_home = os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config"
    return Path(config_home, "planexec", "config.toml")


def user_table() -> Table:
    return _read(user_file()) or {}


def file_layers(start: Path) -> list[Layer]:
    """Read the user's file, then the project's. A policy holds for the packages below it too."""
    layers = []
    user_table = _read(user_file())
    if user_table is not None:
        layers.append(Layer("user", str(user_file()), user_table))
    project_file = find_project_file(start)
    if project_file and "policy" not in project_file.table and (outer := find_project_file(start, having="policy")):
        layers.append(Layer("project", str(outer.path), {"policy": outer.table["policy"]}))
    if project_file:
        layers.append(Layer("project", str(project_file.path), project_file.table))
    return layers


def presets(files: list[Layer]) -> dict[str, Layer]:
    """Return every preset by name. A file's replaces an earlier one of the same name."""
    known = {}
    for name, table in BUILT_IN_PRESETS.items():
        known[name] = Layer("built-in", f"built-in preset {name}", table)
    for file in files:
        for name, table in file.table.get("presets", {}).items():
            known[name] = Layer(file.origin, f"preset {name} in {file.source}", table)
    return known


def stack(files: list[Layer], overrides: list[Layer]) -> list[Layer]:
    """Order the layers, weakest first: the files, the chosen preset, then variables and flags."""
    naming_a_preset = [layer for layer in files + overrides if "preset" in layer.table]
    if not naming_a_preset:
        return files + overrides

    strongest = naming_a_preset[-1]
    name = strongest.table["preset"]
    known = presets(files)
    if name not in known:
        raise Invalid(f"{strongest.source}: unknown preset {name!r}.", did_you_mean(name, known))
    preset = known[name]
    if strongest.origin == "project":  # it may not set, by naming one of the user's presets, what it could not itself
        preset = preset._replace(origin="project")
    return [*files, preset, *overrides]


def variable_layers(keys: list[str], environment: Mapping[str, str]) -> list[Layer]:
    """Return a layer for each of these keys that its `PLANEXEC_` variable sets."""
    layers = []
    for key in keys:
        variable = "PLANEXEC_" + key.upper().replace("-", "_")
        value = environment.get(variable)
        if value:
            layers.append(Layer("environment", variable, {key: value}))
    return layers


def merge(layers: list[Layer]) -> Table:
    """Return one table, in which each key has its value from the last layer that sets it.

    Only `models` adds up, so that the project's file does not hide what the user has said of other models. Nor does
    it take a model off its server by giving only its price or its window.
    """
    merged: Table = {}
    models: Table = {}
    for layer in layers:
        merged.update(layer.table)
        for name, facts in layer.table.get("models", {}).items():
            server = {key: value for key, value in models.get(name, {}).items() if key in ("base-url", "key-env")}
            models[name] = facts if "base-url" in facts else server | facts
    return merged | {"models": models}
