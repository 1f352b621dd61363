"""The commands about the hooks that carry the team's policy into interactive Claude Code."""

from pathlib import Path
from typing import Annotated

import typer

from planexec.cli import options
from planexec.cli.exits import print_ok

app = typer.Typer(help="The same policy inside interactive Claude Code.", no_args_is_help=True)

ForUser = Annotated[bool, typer.Option("--user/--project", help="Your own settings, or the project's shared ones.")]


@app.command()
def install(user: ForUser = False, as_json: options.Json = False) -> None:
    """Register the hooks in Claude Code's settings."""
    _set_hooks(user, as_json, installed=True)


@app.command()
def uninstall(user: ForUser = False, as_json: options.Json = False) -> None:
    """Remove the hooks, and nothing else."""
    _set_hooks(user, as_json, installed=False)


def _set_hooks(user: bool, as_json: bool, *, installed: bool) -> None:
    import shutil

    from planexec.config import hook_settings
    from planexec.project import Project
    from planexec.ui.console import out, say
    from planexec.ui.wording import show_warning

    path = hook_settings.settings_file(Project(Path.cwd()), user=user)
    changed = hook_settings.set_installed(path, installed)
    if as_json:
        print_ok(file=str(path), installed=installed, changed=changed)
        return
    when = "now" if changed else "already"
    where = "in" if installed else "out of"
    say(out, f"The hooks are {when} {where} {path}.")
    if installed and not shutil.which("planexec-hook"):
        show_warning(out, "planexec-hook is not on PATH. Install with `uv tool install .` in a clone.")


@app.command("try")
def try_task(
    task: Annotated[str, typer.Argument(help="The task that a subagent would be given.")],
    agent: Annotated[
        str, typer.Option(metavar="TYPE", help="The subagent's type, such as Explore.")
    ] = "general-purpose",
    model: Annotated[str, typer.Option(metavar="MODEL", help="The model that it would otherwise get.")] = "opus",
    as_json: options.Json = False,
) -> None:
    """Show where the subagent hook would send a task, and why."""
    from planexec.config.load import load
    from planexec.hook.subagent import decide
    from planexec.policy.difficulty import assess
    from planexec.ui.console import out, say

    load(Path.cwd())  # the hook would fail open on a broken configuration; a person should hear of it
    routing = decide({"subagent_type": agent, "prompt": task}, Path.cwd(), model)
    is_easy, scoring = assess(task)
    if as_json:
        print_ok(model=routing.alias, refused=routing.refused, reason=routing.reason, easy=is_easy, scoring=scoring)
        return

    if routing.refused:
        outcome = "Refused"
    elif routing.alias:
        outcome = f"Sent to {routing.alias}"
    else:
        outcome = f"Left on {model}"
    say(out, (outcome, "bold"), f": {routing.reason}.")
    if not routing.reason.startswith(scoring):
        difficulty = "easy" if is_easy else "not plainly easy"
        say(out, (f"By its text it is {difficulty}: {scoring}.", "dim"))
