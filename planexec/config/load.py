"""Checks each layer, and merges them into the settings of a run."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from planexec.config import layers
from planexec.config.layers import Layer, Table
from planexec.config.schema import File, ModelFacts, Policy, Preset, Settings, Waiver
from planexec.errors import Invalid
from planexec.names import refuse_mistyped, split_effort
from planexec.project import Project
from planexec.spelling import did_you_mean

OVERRIDABLE = [*Preset.__struct_encode_fields__, "preset", "plans-dir"]
_ROLES = ("plan", "exec", "scout", "advisor", "review")
_CHOICES = {"via": "auto, switch, handoff or stay", "permissions": "edits, auto or bypass"}


class Config(NamedTuple):
    settings: Settings
    project: Project
    sources: dict[str, Layer]
    """The layer that gave each key its value. Defaults are absent."""
    presets: dict[str, Layer]


def load(start: Path, flags: Mapping[str, Any] | None = None) -> Config:
    start = start.resolve()
    files = layers.file_layers(start)
    given = {key.replace("_", "-"): value for key, value in (flags or {}).items() if value is not None}
    overrides = [
        *layers.variable_layers(OVERRIDABLE, os.environ),
        *(Layer("flag", f"--{key}", {key: value}) for key, value in given.items()),
    ]
    overrides = [layer._replace(table=dict(map(_listed, layer.table.items()))) for layer in overrides]
    for layer in (*files, *overrides):
        check(layer)

    stack = layers.stack(files, overrides)
    sources = {key: layer for layer in stack for key in layer.table if key != "presets"}
    facts = {name: model for file in files for name, model in file.table.get("models", {}).items()}
    settings = msgspec.convert(layers.merge(stack) | {"models": facts}, Settings, strict=False)
    project_file = next((Path(file.source) for file in files if file.origin == "project"), None)
    config = Config(settings, Project(project_file.parent if project_file else start), sources, layers.presets(files))
    _refuse_unsafe(config)
    for key, spec in _model_names(settings):
        if key in sources and split_effort(spec)[0] not in settings.models:
            refuse_mistyped(spec, sources[key].source)
    return config


def check(layer: Layer) -> None:
    _refuse_unknown_keys(layer.table, File, layer.source, "")
    try:
        msgspec.convert(layer.table, File, strict=False)
    except msgspec.ValidationError as error:
        problem, _, key = str(error).partition(" - at `$.")
        key = key.rstrip("`")
        choices = _CHOICES.get(key.rpartition(".")[2])
        advice = f"Choose {choices}." if choices else "docs/configuration.md lists every key."
        raise Invalid(f"{layer.source}: bad value for {key}. {problem}.", advice) from None


def _listed(item: tuple[str, Any]) -> tuple[str, Any]:
    """A variable or an argument gives one string where a file gives a list."""
    key, value = item
    if key not in ("verify", "allow", "escalate"):
        return item
    values = [value] if isinstance(value, str) else value
    if key == "escalate":
        values = [name.strip() for text in values for name in text.split(",")]
    return key, [text for text in values if text]


def _refuse_unknown_keys(table: object, kind: type[msgspec.Struct], source: str, prefix: str) -> None:
    if not isinstance(table, dict):
        return  # the type check has the better message
    for key in table:
        if key not in kind.__struct_encode_fields__:
            raise Invalid(f"{source}: unknown key {prefix}{key}.", did_you_mean(key, kind.__struct_encode_fields__))
    for name, child, child_kind in _subtables(table, kind):
        _refuse_unknown_keys(child, child_kind, source, f"{prefix}{name}.")


def _subtables(table: Table, kind: type[msgspec.Struct]) -> Iterator[tuple[str, object, type[msgspec.Struct]]]:
    if kind is File:
        yield "policy", table.get("policy"), Policy
        for key, child_kind in (("presets", Preset), ("models", ModelFacts)):
            if isinstance(children := table.get(key), dict):
                yield from ((f"{key}.{name}", child, child_kind) for name, child in children.items())
    elif kind is Policy and isinstance(waivers := table.get("exceptions"), list):
        yield from (("exceptions", waiver, Waiver) for waiver in waivers)


def _model_names(settings: Settings) -> Iterator[tuple[str, str]]:
    yield from ((role, spec) for role in _ROLES if (spec := getattr(settings, role)) is not None)
    yield from (("escalate", spec) for spec in settings.escalate)
    if policy := settings.policy:
        paired = (name for pair in policy.pairs or () for name in pair)
        yield from (
            ("policy", name) for name in (*(policy.models or ()), *paired, *policy.monthly_usd, *policy.guidance)
        )


def _refuse_unsafe(config: Config) -> None:
    settings, project, sources, _ = config
    if settings.permissions == "bypass" and sources["permissions"].origin not in ("flag", "user"):
        raise Invalid(
            f'{sources["permissions"].source}: permissions = "bypass" is taken only from a flag or your own file.',
            "Remove it there; pass --permissions bypass if you mean it.",
        )
    source = sources.get("plans-dir")
    if (
        source
        and source.origin == "project"
        and not settings.plans_folder(project.workdir).resolve().is_relative_to(project.root)
    ):
        raise Invalid(f"{source.source}: plans-dir is outside the repository.", "Choose a folder inside it.")


def project_at(start: Path) -> Project:
    """The project as `load` would find it or, if its configuration is broken, as git does."""
    with suppress(Invalid):
        if found := layers.find_project_file(start.resolve()):
            return Project(found[0].parent)
    return Project(start)
