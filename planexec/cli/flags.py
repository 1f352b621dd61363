"""The flags that override settings. Their names and help come from the schema."""

import functools
import inspect
import typing
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import typer

from planexec.config.schema import Preset
from planexec.errors import Stop

Flags = dict[str, Any]
"""The settings that were given on the command line, by key."""

Command = Callable[..., None]

EVERY_KEY = ("preset", *Preset.__struct_fields__, "plans_dir")


class _Value(NamedTuple):
    """What a flag takes."""

    type: Any
    metavar: str


_MODEL = _Value(str, "MODEL")
_OTHER_VALUES = {
    "preset": _Value(str, "NAME"),
    "via": _Value(str, "ROUTE"),
    "check": _Value(bool, ""),
    "keep_warm": _Value(bool, ""),
    "patient": _Value(bool, ""),
    "batch_timeout": _Value(float, "SECONDS"),
    "verify": _Value(list[str], "COMMAND"),
    "evidence": _Value(bool, ""),
    "require": _Value(str, "STATUS"),
    "retries": _Value(int, "N"),
    "escalate": _Value(list[str], "A,B"),
    "budget": _Value(float, "USD"),
    "permissions": _Value(str, "MODE"),
    "allow": _Value(list[str], "RULE"),
    "sandbox": _Value(str, "MODE"),
    "network": _Value(bool, ""),
    "writable": _Value(list[str], "PATH"),
    "pass_env": _Value(list[str], "NAME"),
    "setup": _Value(str, "COMMAND"),
    "verify_timeout": _Value(float, "SECONDS"),
    "stall_timeout": _Value(float, "SECONDS"),
    "wait": _Value(bool, ""),
    "wait_hours": _Value(float, "HOURS"),
    "plans_dir": _Value(str, "FOLDER"),
}


def every_key_except(*excluded: str) -> list[str]:
    return [key for key in EVERY_KEY if key not in excluded]


def with_flags(*keys: str) -> Callable[[Command], Command]:
    """Give a command a flag for each of these settings. It receives those given as its first argument."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def wrapper(**arguments: Any) -> None:
            flags = {}
            for key in keys:
                value = arguments.pop(_parameter_name(key))
                if value is not None:
                    flags[key] = value
            command(flags, **arguments)

        # Typer builds a command's options from its signature and annotations.
        _, *parameters = inspect.signature(command).parameters.values()
        parameters.extend(_parameter(key) for key in keys)
        wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return wrapper

    return decorate


def _parameter_name(key: str) -> str:
    # The prefix keeps --plan apart from a command's own `plan` argument.
    return f"flag_{key}"


@functools.cache
def _parameter(key: str) -> inspect.Parameter:
    value = _OTHER_VALUES.get(key, _MODEL)
    name = key.replace("_", "-")
    flag = f"--{name}"
    if value.type is bool:
        flag += f"/--no-{name}"
    complete = _complete_preset if key == "preset" else None
    option = typer.Option(flag, metavar=value.metavar, help=_help(key), autocompletion=complete)
    annotation: Any = Annotated[value.type | None, option]
    return inspect.Parameter(_parameter_name(key), inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def _help(key: str) -> str:
    if key == "preset":
        return "A preset; see `planexec presets`."
    if key == "plans_dir":
        return "Where plans are saved."
    _, metadata = typing.get_args(Preset.__annotations__[key])
    return str(metadata.description)


def _complete_preset(incomplete: str) -> list[str]:
    from planexec.config import layers

    try:
        presets = layers.presets(layers.file_layers(Path.cwd()))
    except Stop:
        return []
    return [name for name in presets if name.startswith(incomplete)]
