"""The commands about the team's policy: its exceptions, and its log."""

from datetime import date, datetime
from pathlib import Path
from typing import Annotated

import typer

from planexec.cli import options
from planexec.cli.exits import print_ok
from planexec.errors import Invalid

app = typer.Typer(help="Exceptions to the policy, and its log.", no_args_is_help=True)


@app.command()
def allow(
    model: Annotated[str, typer.Argument(help="An alias or a model id.")],
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why.")],
    until: Annotated[datetime, typer.Option(formats=["%Y-%m-%d"], metavar="YYYY-MM-DD", help="Its last day.")],
    by: Annotated[str | None, typer.Option(metavar="NAME", help="Who approved it. Default: your git name.")] = None,
    as_json: options.Json = False,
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
    model_name, _ = split_effort(model)
    waiver = Waiver(model=model_name, reason=reason, until=until.date(), approved_by=approver)
    path = add_waiver(Path.cwd(), waiver)
    if as_json:
        print_ok(file=str(path), exception=waiver)
    else:
        say(out, f"{waiver.model} is allowed through {waiver.until}, approved by {approver}. Commit {path.name}.")


@app.command()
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
    as_json: options.Json = False,
) -> None:
    """List the switches and refusals of models on this machine."""
    from planexec.config.load import project_at
    from planexec.store import audit
    from planexec.ui.reports import show_audit

    entries = list(audit.read(project_at(Path.cwd())))
    if denied:
        entries = [entry for entry in entries if entry.event == "deny"]
    if at:
        entries = audit.running_at(entries, at.timestamp())
    latest = entries[-limit:]
    if as_json:
        print_ok(entries=latest)
    else:
        show_audit(latest)
