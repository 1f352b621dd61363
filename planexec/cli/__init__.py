"""The command line: parse, call, and turn the outcome into an exit code.

Commands import what they need when they run, so that `--help` and the light ones start at once.
"""

import atexit
import gc
import sys
from typing import Annotated, Any

import typer

from planexec.cli import history, hooks, policy, running, setup, steering
from planexec.cli.exits import checked_stdout, exit_on_error
from planexec.cli.terminal import escape_task

_SECTIONS = {
    "Every day": ("run", "follow", "show", "commit", "undo", "handoff", "resume", "tell", "stop"),
    "Setting up": ("demo", "init", "doctor"),
}


class _CommandsInSections(typer.core.TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        listed = [name for names in _SECTIONS.values() for name in names]
        others = [name for name in self.commands if name not in listed]
        for title, names in {**_SECTIONS, "More": others}.items():
            with formatter.section(title):
                formatter.write_dl([(name, self.commands[name].get_short_help_str(200)) for name in names])


app = typer.Typer(
    cls=_CommandsInSections,
    help="A strong model plans, a cheap model executes, and the result is checked.",
    epilog='New here? Try `planexec demo`. In your own repository: `planexec init`, then `planexec run "<task>"`.',
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for _module in (running, steering, history, setup):
    app.registered_commands += _module.app.registered_commands
app.add_typer(hooks.app, name="hooks")
app.add_typer(policy.app, name="policy")


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"planexec {version('planexec')}")
        raise typer.Exit


@app.callback()
def _global_options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    _recover_lost_spending()


def _recover_lost_spending() -> None:
    from planexec.store import unsettled

    if unsettled.find_all():  # it is rare, and the rest is slow to load
        from planexec.workflow.lost_spending import recover_for_killed_runs

        recover_for_killed_runs()


def _keep_only(name: str) -> None:
    """Leave out the other commands, since Typer builds the options of every one."""
    for command in app.registered_commands:
        if name == (command.name or getattr(command.callback, "__name__", None)):
            app.registered_commands = [command]
            app.registered_groups = []


def main() -> None:
    arguments = sys.argv[1:]
    if arguments:
        _keep_only(arguments[0])
    if arguments and arguments[0] in ("run", "plan", "follow", "tell"):
        arguments = [escape_task(argument) for argument in arguments]

    # Most objects here are imported modules, which the collector would walk again and again, and once more at exit.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)

    with checked_stdout(), exit_on_error(as_json="--json" in arguments):
        exit_code = app(arguments, prog_name="planexec", standalone_mode=False)
        sys.exit(exit_code)
