"""The options and arguments that commands share. The flags that override settings are made from the schema."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from planexec.config.schema import SETTINGS
from planexec.errors import Stop

_MOST_COMPLETIONS = 50
_EVERYDAY_KEYS = ("plan", "exec", "escalate", "verify", "budget", "preset")
"""Their flags come first in the help."""

Json = Annotated[bool, typer.Option("--json", help="Print one JSON object on stdout.")]
Yes = Annotated[
    bool, typer.Option("--yes", "-y", help="Approve the plan unread. Its checks run confined, or not at all.")
]
SkipCommands = Annotated[
    bool, typer.Option("--yes", "-y", help="Skip, unasked, the plan's checks that cannot be confined.")
]
Trust = Annotated[bool, typer.Option("--trust", help="Let this repository's own commands and settings apply.")]
Detach = Annotated[bool, typer.Option("--detach", help="Go on in the background, and print the run's id.")]
Worktree = Annotated[bool, typer.Option("--worktree", help="Work on a new branch, in a git worktree.")]
Jobs = Annotated[int, typer.Option("--jobs", "-j", min=1, max=64, metavar="N", help="How many to run at once.")]
Task = Annotated[str | None, typer.Argument(metavar="TASK", help="What to do, or - to read it from stdin.")]
TaskFile = Annotated[Path | None, typer.Option("--file", "-f", metavar="FILE", help="Read the task from a file.")]
PlanFile = Annotated[Path, typer.Argument(metavar="PLAN", help="A Markdown plan.")]
PlanFiles = Annotated[list[Path], typer.Argument(metavar="PLAN...", help="Markdown plans.")]
PlansToHandOff = Annotated[
    list[Path] | None,
    typer.Argument(metavar="PLAN...", help="Markdown plans, or - for one on stdin. Default: choose from the latest."),
]

Flags = dict[str, Any]
"""The settings that were given on the command line, by key."""

Command = Callable[..., None]

EVERY_KEY = tuple(SETTINGS)


def _complete_run_id(incomplete: str) -> list[str]:
    from planexec.store.runs import Runs

    run_ids = Runs.near(Path.cwd()).ids()
    matches = [run_id for run_id in run_ids if run_id.startswith(incomplete)]
    return matches[:_MOST_COMPLETIONS]


RunId = Annotated[
    str | None,
    typer.Argument(
        metavar="RUN", help="A run's id, or any part of it. Default: the latest.", autocompletion=_complete_run_id
    ),
]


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
        everyday = [_parameter(key) for key in _EVERYDAY_KEYS if key in keys]
        own = [parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY) for parameter in parameters]
        rest = [_parameter(key) for key in keys if key not in _EVERYDAY_KEYS]
        parameters = [*everyday, *own, *rest]
        wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return wrapper

    return decorate


def _parameter_name(key: str) -> str:
    # The prefix keeps --plan apart from a command's own `plan` argument.
    return f"flag_{key}"


@functools.cache
def _parameter(name: str) -> inspect.Parameter:
    """Return the flag of a setting."""
    setting = SETTINGS[name]
    flag = f"--{setting.key}"
    if setting.type is bool:
        flag += f"/--no-{setting.key}"
    takes: Any = str  # the configuration checks a choice, as it does a variable's
    if setting.is_list:
        takes = list[str]
    elif setting.type in (bool, int, float, float | None):
        takes = setting.type
    complete = _complete_preset if name == "preset" else None
    option = typer.Option(flag, metavar=setting.placeholder, help=setting.description, autocompletion=complete)
    annotation: Any = Annotated[takes | None, option]
    return inspect.Parameter(_parameter_name(name), inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def _complete_preset(incomplete: str) -> list[str]:
    from planexec.config import layers

    try:
        presets = layers.presets(layers.file_layers(Path.cwd()))
    except Stop:
        return []
    return [name for name in presets if name.startswith(incomplete)]


InOrder = Annotated[bool, typer.Option("--in-order", help="A plan with no depends_on builds on those before it.")]
