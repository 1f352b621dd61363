"""The commands about the team's policy, and the hooks that carry it into interactive Claude Code."""

from datetime import date, datetime
from pathlib import Path
from typing import Annotated

import typer

from planexec.cli import options as o
from planexec.cli.exits import print_ok
from planexec.errors import Invalid

hooks_app = typer.Typer(help="The same policy inside interactive Claude Code.", no_args_is_help=True)
policy_app = typer.Typer(help="Exceptions to the policy, and its log.", no_args_is_help=True)

ForUser = Annotated[bool, typer.Option("--user/--project", help="Your own settings, or the project's shared ones.")]


@hooks_app.command()
def install(user: ForUser = False, as_json: o.Json = False) -> None:
    """Register the hooks in Claude Code's settings."""
    _set_hooks(user, as_json, installed=True)


@hooks_app.command()
def uninstall(user: ForUser = False, as_json: o.Json = False) -> None:
    """Remove the hooks, and nothing else."""
    _set_hooks(user, as_json, installed=False)


def _set_hooks(user: bool, as_json: bool, *, installed: bool) -> None:
    import shutil

    from planexec.config import hook_settings
    from planexec.project import Project
    from planexec.ui.console import out, say

    path = hook_settings.settings_file(Project(Path.cwd()), user=user)
    changed = hook_settings.set_installed(path, installed)
    if as_json:
        print_ok(file=str(path), installed=installed, changed=changed)
        return
    say(out, f"The hooks are {'now' if changed else 'already'} {'in' if installed else 'out of'} {path}.")
    if installed and not shutil.which("planexec-hook"):
        say(out, ("warning", "yellow"), ": planexec-hook is not on PATH. Install with `uv tool install .` in a clone.")


@hooks_app.command("try")
def try_task(
    task: Annotated[str, typer.Argument(help="The task that a subagent would be given.")],
    agent: Annotated[
        str, typer.Option(metavar="TYPE", help="The subagent's type, such as Explore.")
    ] = "general-purpose",
    model: Annotated[str, typer.Option(metavar="MODEL", help="The model that it would otherwise get.")] = "opus",
    as_json: o.Json = False,
) -> None:
    """Show where the subagent hook would send a task, and why."""
    from planexec.config.load import load
    from planexec.hook.subagent import decide
    from planexec.policy.difficulty import assess
    from planexec.ui.console import out, say

    load(Path.cwd())  # the hook would fail open on a broken configuration; a person should hear of it
    routing, (is_easy, why) = decide({"subagent_type": agent, "prompt": task}, Path.cwd(), model), assess(task)
    if as_json:
        print_ok(model=routing.alias, refused=routing.refused, reason=routing.reason, easy=is_easy, scoring=why)
        return
    outcome = "Refused" if routing.refused else f"Sent to {routing.alias}" if routing.alias else f"Left on {model}"
    say(out, (outcome, "bold"), f": {routing.reason}.")
    if not routing.reason.startswith(why):
        say(out, (f"By its text it is {'easy' if is_easy else 'not plainly easy'}: {why}.", "dim"))


@policy_app.command()
def allow(
    model: Annotated[str, typer.Argument(help="An alias or a model id.")],
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why.")],
    until: Annotated[datetime, typer.Option(formats=["%Y-%m-%d"], metavar="YYYY-MM-DD", help="Its last day.")],
    by: Annotated[str | None, typer.Option(metavar="NAME", help="Who approved it. Default: your git name.")] = None,
    as_json: o.Json = False,
) -> None:
    """Add a dated exception to the policy, for the team to commit."""
    import getpass

    from planexec.config.editing import add_waiver
    from planexec.config.schema import Waiver
    from planexec.names import refuse_mistyped, split_effort
    from planexec.store.git import Git
    from planexec.ui.console import out, say

    refuse_mistyped(model, "MODEL")
    if until.date() < date.today() or not reason.strip():
        raise Invalid("An exception needs a reason, and a last day that has not passed.", "See --reason and --until.")
    approver = by or Git(Path.cwd()).ask("config", "user.name") or getpass.getuser()
    waiver = Waiver(model=split_effort(model)[0], reason=reason, until=until.date(), approved_by=approver)
    path = add_waiver(Path.cwd(), waiver)
    if as_json:
        print_ok(file=str(path), exception=waiver)
    else:
        say(out, f"{waiver.model} is allowed through {waiver.until}, approved by {approver}. Commit {path.name}.")


@policy_app.command()
def log(
    denied: Annotated[bool, typer.Option("--denied", help="Only refusals.")] = False,
    at: Annotated[
        datetime | None,
        typer.Option(
            formats=["%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%M:%S"],
            metavar="'YYYY-MM-DD HH:MM'",
            help="Each session's model then.",
        ),
    ] = None,
    limit: Annotated[int, typer.Option("--limit", "-n", min=1, metavar="N", help="How many entries.")] = 30,
    as_json: o.Json = False,
) -> None:
    """Why was it denied, and which model was running then?"""
    from planexec.config.load import project_at
    from planexec.store import audit
    from planexec.ui.tables import show_audit

    entries = [entry for entry in audit.read(project_at(Path.cwd())) if not denied or entry.event == "deny"]
    entries = (audit.running_at(entries, at.timestamp()) if at else entries)[-limit:]
    print_ok(entries=entries) if as_json else show_audit(entries)
