"""Checks each layer of the configuration on its own, so that an error can name its place, and merges them."""

import math
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from planexec.config import layers
from planexec.config.layers import Layer, Table
from planexec.config.schema import SETTINGS, File, ModelFacts, Policy, Preset, Settings, Waiver
from planexec.errors import Invalid
from planexec.names import refuse_mistyped, split_effort
from planexec.project import Project
from planexec.spelling import did_you_mean

_LIST_KEYS = [setting.key for setting in SETTINGS.values() if setting.is_list]
_COMMA_SEPARATED_KEYS = ("escalate", "pass-env")
_BOOLEANS = {"true": True, "1": True, "false": False, "0": False}
_ROLES = ("plan", "exec", "scout", "advisor", "review")

Schema = type[msgspec.Struct]

_SEE_REFERENCE = "docs/configuration.md lists every key."
_ADVICE_BY_KEY = {
    "via": "Choose auto, switch, handoff or stay.",
    "permissions": "Choose edits, auto or bypass.",
    "sandbox": 'Choose true, false or "required".',
    "budget": 'Give an amount in USD, or "none".',
    "allow": "Write a list of rules, each a tool's name with or without a pattern: `WebSearch`, `Bash(make *)`.",
}
_PERMISSION_RULE = re.compile(r"[\w.*-]+(?:\(.+\))?", re.DOTALL)  # Edit, mcp__docs__* or Bash(make *)


class Config(NamedTuple):
    settings: Settings
    project: Project
    sources: dict[str, Layer]
    """The layer that gave each key its value. Defaults are absent."""
    presets: dict[str, Layer]

    def is_set_by_project(self, key: str) -> bool:
        return key in self.sources and self.sources[key].origin == "project"


def load(start: Path, flags: Mapping[str, Any] | None = None) -> Config:
    """Find, check and merge the configuration that applies in the folder `start`."""
    start = start.resolve()
    files = layers.file_layers(start)
    overrides = _override_layers(flags or {})
    for layer in files + overrides:
        check(layer)

    stack = layers.stack(files, overrides)
    config = Config(
        settings=msgspec.convert(layers.merge(stack), Settings, strict=False),
        project=Project(_workdir(files, start)),
        sources=_sources(stack),
        presets=layers.presets(files),
    )
    _refuse_bypass_from_others(config)
    _refuse_notify_from_project(config)
    _refuse_plans_outside_repository(config)
    _refuse_mistyped_models(config)
    return config


def project_at(start: Path) -> Project:
    """Return the project as `load` would find it or, if its configuration is broken, as git does."""
    try:
        project_file = layers.find_project_file(start.resolve())
    except Invalid:
        project_file = None
    if project_file:
        return Project(project_file.path.parent)
    return Project(start)


def _override_layers(flags: Mapping[str, Any]) -> list[Layer]:
    """Return a layer for each variable that is set, then one for each flag that was given."""
    overrides = layers.variable_layers([setting.key for setting in SETTINGS.values()], os.environ)
    for name, value in flags.items():
        if value is not None:
            key = name.replace("_", "-")
            overrides.append(Layer("flag", f"--{key}", {key: value}))

    for layer in overrides:
        for key in _LIST_KEYS:
            if key in layer.table:
                layer.table[key] = _as_list(key, layer.table[key])
        mode = layer.table.get("sandbox")
        if isinstance(mode, str):  # it may be a word too, so msgspec does not convert it
            layer.table["sandbox"] = _BOOLEANS.get(mode.lower(), mode)
        if isinstance(layer.table.get("budget"), str):  # likewise
            with suppress(ValueError):
                layer.table["budget"] = float(layer.table["budget"])
    return overrides


def _as_list(key: str, value: str | list[str]) -> list[str]:
    """Turn a variable's or a flag's value into the list that a file would give."""
    if isinstance(value, str):
        value = [value]
    if key in _COMMA_SEPARATED_KEYS:
        names = ",".join(value).split(",")
        value = [name.strip() for name in names]
    return [entry for entry in value if entry]


def _workdir(files: list[Layer], start: Path) -> Path:
    for file in files:
        if file.origin == "project":
            return Path(file.source).parent
    return start


def _sources(stack: list[Layer]) -> dict[str, Layer]:
    sources = {}
    for layer in stack:
        for key in layer.table:
            if key != "presets":
                sources[key] = layer
    return sources


def _refuse_bypass_from_others(config: Config) -> None:
    if config.settings.permissions != "bypass":
        return
    layer = config.sources["permissions"]
    if layer.origin not in ("flag", "user"):
        raise Invalid(
            f'{layer.source}: permissions = "bypass" is taken only from a flag or your own file.',
            "Remove it there; pass --permissions bypass if you mean it.",
        )


def _refuse_notify_from_project(config: Config) -> None:
    if config.is_set_by_project("notify"):
        source = config.sources["notify"].source
        raise Invalid(f"{source}: notify is taken only from your own file.", f"Move it to {layers.user_file()}.")


def _refuse_plans_outside_repository(config: Config) -> None:
    if not config.is_set_by_project("plans-dir"):
        return
    folder = config.settings.plans_folder(config.project.workdir).resolve()
    if not folder.is_relative_to(config.project.root):
        source = config.sources["plans-dir"].source
        raise Invalid(f"{source}: plans-dir is outside the repository.", "Choose a folder inside it.")


def _refuse_mistyped_models(config: Config) -> None:
    for key, spec in _named_models(config.settings):
        name, _ = split_effort(spec)
        is_described_by_user = name in config.settings.models
        if key in config.sources and not is_described_by_user:
            refuse_mistyped(spec, config.sources[key].source)


def _named_models(settings: Settings) -> Iterator[tuple[str, str]]:
    """Yield each key that names a model, with that name."""
    for role in _ROLES:
        spec = getattr(settings, role)
        if spec is not None:
            yield role, spec
    for spec in settings.escalate:
        yield "escalate", spec
    if settings.policy:
        for spec in _models_in_policy(settings.policy):
            yield "policy", spec


def _models_in_policy(policy: Policy) -> list[str]:
    names = list(policy.models or ())
    for pair in policy.pairs or ():
        names.extend(pair)
    names.extend(policy.monthly_usd)
    names.extend(policy.guidance)
    return names


def check(layer: Layer) -> None:
    """Raise Invalid for an unknown key or a bad value."""
    _refuse_unknown_keys(layer, layer.table, File, prefix="")
    try:
        file = msgspec.convert(layer.table, File, strict=False)
    except msgspec.ValidationError as error:
        # For example: Expected `int`, got `str` - at `$.retries`
        problem, _, key = str(error).partition(" - at `$.")
        raise _bad_value(layer, key.rstrip("`"), problem) from None

    _refuse_infinity(layer, msgspec.to_builtins(file), prefix="")
    _refuse_malformed_rules(layer, "allow", file.allow)
    for name, preset in file.presets.items():
        _refuse_malformed_rules(layer, f"presets.{name}.allow", preset.allow)


def _bad_value(layer: Layer, key: str, problem: str) -> Invalid:
    last_part = key.rpartition(".")[2]
    advice = _ADVICE_BY_KEY.get(last_part, _SEE_REFERENCE)
    return Invalid(f"{layer.source}: bad value for {key}. {problem}.", advice)


def _refuse_unknown_keys(layer: Layer, table: object, schema: Schema, prefix: str) -> None:
    if not isinstance(table, dict):
        return  # the type check has the better message
    known_keys = schema.__struct_encode_fields__
    for key in table:
        if key not in known_keys:
            raise Invalid(f"{layer.source}: unknown key {prefix}{key}.", did_you_mean(key, known_keys))
    for name, subtable, subschema in _subtables(table, schema):
        _refuse_unknown_keys(layer, subtable, subschema, f"{prefix}{name}.")


def _subtables(table: Table, schema: Schema) -> Iterator[tuple[str, object, Schema]]:
    """Yield the name, the content and the schema of each table inside this one."""
    if schema is File:
        yield "policy", table.get("policy"), Policy
        yield from _named_subtables(table, "presets", Preset)
        yield from _named_subtables(table, "models", ModelFacts)
    if schema is Policy and isinstance(table.get("exceptions"), list):
        for waiver in table["exceptions"]:
            yield "exceptions", waiver, Waiver


def _named_subtables(table: Table, key: str, schema: Schema) -> Iterator[tuple[str, object, Schema]]:
    subtables = table.get(key)
    if isinstance(subtables, dict):
        for name, subtable in subtables.items():
            yield f"{key}.{name}", subtable, schema


def _refuse_infinity(layer: Layer, table: Table, prefix: str) -> None:
    # TOML and Python have `inf`, but JSON does not, so a run's journal could not record it.
    for key, value in table.items():
        if isinstance(value, dict):
            _refuse_infinity(layer, value, f"{prefix}{key}.")
        elif isinstance(value, float) and math.isinf(value):
            raise _bad_value(layer, f"{prefix}{key}", "Expected a finite number")


def _refuse_malformed_rules(layer: Layer, key: str, rules: tuple[str, ...]) -> None:
    for rule in rules:
        if not _PERMISSION_RULE.fullmatch(rule.strip()):
            raise _bad_value(layer, key, f"{rule!r} is not a permission rule")
