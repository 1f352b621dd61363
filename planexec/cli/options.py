"""Options that commands share, declared once. The flags for preset keys are made from the schema."""

import functools
import inspect
import typing
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer

from planexec.config.schema import Preset
from planexec.errors import Stop

DASH_GUARD = "\0"
"""Put before a task that starts with a dash, to get it past the parser. No real argument can hold it."""


def _presets(incomplete: str) -> list[str]:
    from planexec.config import layers

    with suppress(Stop):
        return [name for name in layers.presets(layers.file_layers(Path.cwd())) if name.startswith(incomplete)]
    return []


def _run_ids(incomplete: str) -> list[str]:
    from planexec.store.runs import Runs

    return [run for run in Runs.near(Path.cwd()).ids() if run.startswith(incomplete)][:50]


Json = Annotated[bool, typer.Option("--json", help="Print one JSON object on stdout.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Approve the plan unread (but not the commands in it).")]
SkipCommands = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask about the plan's commands; skip them.")]
Trust = Annotated[bool, typer.Option("--trust", help="Let this repository's own commands and settings apply.")]
Worktree = Annotated[bool, typer.Option("--worktree", help="Work on a new branch, in a git worktree.")]
Jobs = Annotated[int, typer.Option("--jobs", "-j", min=1, max=64, metavar="N", help="How many to run at once.")]
Task = Annotated[str | None, typer.Argument(metavar="TASK", help="What to do, or - to read it from stdin.")]
TaskFile = Annotated[Path | None, typer.Option("--file", "-f", metavar="FILE", help="Read the task from a file.")]
PlanFile = Annotated[Path, typer.Argument(metavar="PLAN", help="A Markdown plan.")]
PlanFiles = Annotated[list[Path], typer.Argument(metavar="PLAN...", help="Markdown plans.")]
RunId = Annotated[
    str | None,
    typer.Argument(metavar="RUN", help="A run's id, or any part of it. Default: the latest.", autocompletion=_run_ids),
]

Flags = dict[str, Any]
EVERY_KEY = ("preset", *Preset.__struct_fields__, "plans_dir")
_KINDS: dict[str, tuple[Any, str]] = {
    "via": (str, "ROUTE"),
    "check": (bool, ""),
    "verify": (list[str], "COMMAND"),
    "retries": (int, "N"),
    "escalate": (list[str], "A,B"),
    "budget": (float, "USD"),
    "permissions": (str, "MODE"),
    "allow": (list[str], "RULE"),
    "setup": (str, "COMMAND"),
    "verify_timeout": (float, "SECONDS"),
    "stall_timeout": (float, "SECONDS"),
}


@functools.cache
def _parameter(key: str) -> inspect.Parameter:
    flag = "--" + key.replace("_", "-")
    kind, metavar = _KINDS.get(key, (str, "MODEL"))
    if key == "preset":
        option = typer.Option(flag, metavar="NAME", help="A preset; see `planexec presets`.", autocompletion=_presets)
    elif key == "plans_dir":
        option = typer.Option(flag, metavar="FOLDER", help="Where plans are saved.")
    else:
        description = typing.get_args(Preset.__annotations__[key])[1].description
        option = typer.Option(f"{flag}/--no-{key}" if kind is bool else flag, metavar=metavar, help=description)
    annotation = Annotated[kind | None, option]  # type: ignore[valid-type]
    return inspect.Parameter(f"flag_{key}", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def with_flags(*keys: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command a flag for each of these settings. It receives those given as its first argument."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(command)
        def wrapper(**arguments: Any) -> None:
            flags = {key: arguments.pop(f"flag_{key}") for key in keys}
            command({key: value for key, value in flags.items() if value is not None}, **arguments)

        parameters = [*list(inspect.signature(command).parameters.values())[1:], *map(_parameter, keys)]
        wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return wrapper

    return decorate
