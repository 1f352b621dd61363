"""The command line: parse, call, and turn the outcome into an exit code.

Commands import what they need when they run, so that `--help` and the light ones start at once.
"""

import atexit
import gc
import io
import sys
from typing import Annotated

import typer

from planexec.cli import history, hooks, running, setup
from planexec.cli.exits import exit_on_error
from planexec.cli.options import DASH_GUARD

app = typer.Typer(
    help="A strong model plans, a cheap model executes, and the result is checked.",
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for commands in (running.app, history.app, setup.app):
    app.add_typer(commands)
app.add_typer(hooks.hooks_app, name="hooks")
app.add_typer(hooks.policy_app, name="policy")


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"planexec {version('planexec')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    pass


def _guard_task(argument: str) -> str:
    """No option has a space in its name, so "--force is ignored" can only be a task."""
    is_task = argument.startswith("-") and len(argument.partition("=")[0].split()) > 1
    return DASH_GUARD + argument if is_task else argument


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    arguments = sys.argv[1:]
    if arguments[:1] in (["run"], ["plan"]):
        arguments = list(map(_guard_task, arguments))
    # Most objects here are imported modules, which the collector would walk again and again, and once more at exit.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    with exit_on_error(as_json="--json" in arguments):
        sys.exit(app(arguments, prog_name="planexec", standalone_mode=False))
