"""Merges the layers of the configuration into the settings of a run."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from planexec.config import layers
from planexec.config.layers import Layer
from planexec.config.schema import SETTINGS, Policy, Settings
from planexec.config.validation import check
from planexec.errors import Invalid
from planexec.names import refuse_mistyped, split_effort
from planexec.project import Project

_LIST_KEYS = [setting.key for setting in SETTINGS.values() if setting.is_list]
_COMMA_SEPARATED_KEYS = ("escalate", "pass-env")
_BOOLEANS = {"true": True, "1": True, "false": False, "0": False}
_ROLES = ("plan", "exec", "scout", "advisor", "review")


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
