"""The commands for a run that is going in another terminal."""

from pathlib import Path
from typing import Annotated

import typer

from planexec.cli import options
from planexec.cli.exits import print_ok
from planexec.cli.terminal import read_task

app = typer.Typer()


@app.command()
def tell(
    message: Annotated[str, typer.Argument(metavar="MESSAGE", help="What to say, or - to read it from stdin.")],
    run: Annotated[str | None, typer.Option(metavar="RUN", help="Which run, if several are going.")] = None,
    as_json: options.Json = False,
) -> None:
    """Tell the model of a run something. It outranks the plan."""
    from planexec.store import inbox
    from planexec.store.runs import Runs

    folder = inbox.find_going(Runs.near(Path.cwd()), run)
    inbox.tell(folder, read_task(message, None))
    if as_json:
        print_ok(run=folder.id)
    else:
        print(f"Run {folder.id} will pass that on with its next request.")


@app.command()
def stop(
    run: Annotated[str | None, typer.Argument(metavar="RUN", help="Which run, if several are going.")] = None,
    as_json: options.Json = False,
) -> None:
    """Stop a run, and those started with it, as Ctrl-C does."""
    from planexec.store import inbox
    from planexec.store.runs import Runs

    runs = Runs.near(Path.cwd())
    folder = inbox.find_going(runs, run)
    stopped = inbox.stop(folder, runs)
    if as_json:
        print_ok(run=folder.id, stopped=stopped)
    else:
        for name in stopped:
            print(f"Stopped. Continue with `planexec resume {name}`.")
