"""The commands about past runs."""

from itertools import islice
from pathlib import Path
from typing import Annotated

import typer

from planexec.cli import options as o
from planexec.cli.exits import print_json, print_ok

app = typer.Typer()


@app.command()
def undo(
    run: o.RunId = None,
    force: Annotated[bool, typer.Option("--force", help="Also restore files that were edited since.")] = False,
    as_json: o.Json = False,
) -> None:
    """Take a run's changes back. Run it again to bring them back."""
    from planexec.store import locks
    from planexec.store.runs import Runs
    from planexec.store.undo import undo
    from planexec.store.workspace import Workspace
    from planexec.ui.console import out, say

    folder = Runs.near(Path.cwd()).find(run)
    with locks.hold_run(folder.path):
        workspace = Workspace.of(folder)
        with locks.hold_tree(workspace.project, "an undo"):
            restored = undo(workspace, force=force)
    is_undone = workspace.record.result.undone
    if as_json:
        print_ok(run=folder.id, undone=is_undone, changed=restored)
        return
    say(
        out, f"{'Restored' if is_undone else 'Brought back'}: {', '.join(restored) or 'nothing, as all was already so'}"
    )
    if worktree := workspace.record.worktree:
        say(out, f"That is in the run's worktree; the commits on {worktree.branch} are as they were.")
    say(out, (f"To take this back: `planexec undo {folder.id}`", "dim"))


@app.command()
def runs(
    limit: Annotated[int, typer.Option("--limit", "-n", min=0, metavar="N", help="How many to list; 0 for all.")] = 20,
    prune: Annotated[bool, typer.Option("--prune", help="Remove old runs, but never unmerged work.")] = False,
    older_than: Annotated[float, typer.Option(min=0, metavar="DAYS", help="What --prune counts as old.")] = 30,
    as_json: o.Json = False,
) -> None:
    """List this project's runs, newest first."""
    from planexec.store.runs import Runs
    from planexec.ui import tables

    history = Runs.near(Path.cwd())
    if prune:
        from planexec.store.pruning import prune_runs

        removed, kept = prune_runs(history, older_than)
        print_ok(removed=removed, kept=kept) if as_json else tables.show_pruned(removed, kept)
        return
    listed = list(islice(history.results(), limit or None))
    if as_json:
        print_ok(runs=[result for _, result in listed], total=len(history.ids()))
    else:
        tables.show_runs(listed, len(history.ids()))


@app.command()
def show(
    run: o.RunId = None,
    diff: Annotated[bool, typer.Option("--diff", help="Print what the run changed.")] = False,
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Write a self-contained page.")] = None,
    as_json: o.Json = False,
) -> None:
    """Show a run's receipt."""
    import msgspec

    from planexec.store.runs import Runs
    from planexec.store.workspace import Workspace
    from planexec.ui import console as ui
    from planexec.ui import tables
    from planexec.ui.receipt import show_receipt

    folder = Runs.near(Path.cwd()).find(run)
    workspace = Workspace.of(folder)
    patch = workspace.diff() if diff or html else ""
    if html:
        from planexec.ui.page import write_page

        write_page(html, folder, workspace.record, patch)
    if as_json:
        print_json(msgspec.structs.asdict(workspace.record.result) | ({"diff": patch} if diff else {}))
    elif diff:
        tables.show_diff(patch)
    elif html:
        ui.say(ui.out, f"Wrote {html}")
    else:
        show_receipt(ui.out, workspace.record.result)


@app.command()
def stats(as_json: o.Json = False) -> None:
    """Total this project's runs by model pair and route."""
    from planexec.store.runs import Runs
    from planexec.store.statistics import summarise
    from planexec.ui import tables

    pairs = summarise(result for _, result in Runs.near(Path.cwd()).results())
    print_ok(pairs=pairs) if as_json else tables.show_stats(pairs)
