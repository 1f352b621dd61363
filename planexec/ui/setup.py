"""Reports on the set-up: `presets` and `doctor`."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypedDict

from planexec.results import Finding
from planexec.ui.console import Part, out, say
from planexec.ui.table import Column, show_table

_SETTING_COLUMNS = (Column("key"), Column("value", wraps=True), Column("source", wraps=True))
_PRESET_COLUMNS = (Column("preset"), Column("sets", wraps=True))
_DIAGNOSIS_LABELS = {"info": ("ok     ", "green"), "warning": ("warning", "yellow"), "error": ("error  ", "red")}
_DIAGNOSIS_INDENT = len("warning  ")


class SettingEntry(TypedDict):
    value: Any
    source: str


class PresetEntry(TypedDict):
    values: Mapping[str, Any]
    source: str


def show_presets(settings: Mapping[str, SettingEntry], presets: Mapping[str, PresetEntry], workdir: Path) -> None:
    setting_rows = [_setting_row(key, setting, workdir) for key, setting in settings.items()]
    show_table(out, _SETTING_COLUMNS, setting_rows)
    out.print()
    preset_rows = [_preset_row(name, preset) for name, preset in presets.items()]
    show_table(out, _PRESET_COLUMNS, preset_rows)


def _setting_row(key: str, setting: SettingEntry, workdir: Path) -> list[Part]:
    source = setting["source"].replace(f"{workdir}/", "")
    style = "dim" if setting["source"] == "default" else ""
    return [key, _format_value(setting["value"]), (source, style)]


def _preset_row(name: str, preset: PresetEntry) -> list[Part]:
    assignments = [f"{key} {_format_value(value)}" for key, value in preset["values"].items()]
    return [name, ", ".join(assignments)]


def _format_value(value: object) -> str:
    if isinstance(value, str):
        return value
    if value in (None, [], (), {}):
        return "-"
    return json.dumps(value, ensure_ascii=False)


def show_diagnosis(findings: Sequence[Finding]) -> None:
    for finding in findings:
        say(out, _DIAGNOSIS_LABELS[finding.level], f"  {finding.message}", indent=_DIAGNOSIS_INDENT)
