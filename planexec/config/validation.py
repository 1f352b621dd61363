"""Checks one layer of the configuration on its own, so that an error can name the file, variable or flag."""

import math
import re
from collections.abc import Iterator

import msgspec

from planexec.config.layers import Layer, Table
from planexec.config.schema import File, ModelFacts, Policy, Preset, Waiver
from planexec.errors import Invalid
from planexec.spelling import did_you_mean

Schema = type[msgspec.Struct]

_SEE_REFERENCE = "docs/configuration.md lists every key."
_ADVICE_BY_KEY = {
    "via": "Choose auto, switch, handoff or stay.",
    "permissions": "Choose edits, auto or bypass.",
    "sandbox": 'Choose true, false or "required".',
    "allow": "Write a list of rules, each a tool's name with or without a pattern: `WebSearch`, `Bash(make *)`.",
}
_PERMISSION_RULE = re.compile(r"[\w.*-]+(?:\(.+\))?", re.DOTALL)  # Edit, mcp__docs__* or Bash(make *)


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
