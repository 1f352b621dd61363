"""The commands about past runs."""

from itertools import islice
from pathlib import Path
from typing import Annotated

import typer

from planexec.cli import options
from planexec.cli.json_output import print_json, print_ok

app = typer.Typer()


@app.command()
def undo(
    run: options.RunId = None,
    force: Annotated[bool, typer.Option("--force", help="Also restore files that were edited since.")] = False,
    as_json: options.Json = False,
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
    verb = "Restored" if is_undone else "Brought back"
    files = ", ".join(restored) or "nothing, as all was already so"
    say(out, f"{verb}: {files}")
    worktree = workspace.record.worktree
    if worktree:
        say(out, f"That is in the run's worktree; the commits on {worktree.branch} are as they were.")
    say(out, (f"To take this back: `planexec undo {folder.id}`", "dim"))


@app.command()
def runs(
    limit: Annotated[int, typer.Option("--limit", "-n", min=0, metavar="N", help="How many to list; 0 for all.")] = 20,
    prune: Annotated[bool, typer.Option("--prune", help="Remove old runs, but never unmerged work.")] = False,
    older_than: Annotated[float, typer.Option(min=0, metavar="DAYS", help="What --prune counts as old.")] = 30,
    as_json: options.Json = False,
) -> None:
    """List this project's runs, newest first."""
    if prune:
        _prune_runs(older_than, as_json)
    else:
        _list_runs(limit, as_json)


def _prune_runs(older_than_days: float, as_json: bool) -> None:
    from planexec.store.pruning import prune_runs
    from planexec.store.runs import Runs
    from planexec.ui.history import show_pruned

    removed, kept = prune_runs(Runs.near(Path.cwd()), older_than_days)
    if as_json:
        print_ok(removed=removed, kept=kept)
    else:
        show_pruned(removed, kept)


def _list_runs(limit: int, as_json: bool) -> None:
    from planexec.store.runs import Runs
    from planexec.ui.history import show_runs

    history = Runs.near(Path.cwd())
    listed = list(islice(history.results(), limit or None))
    total = len(history.ids())
    if as_json:
        print_ok(runs=[result for _, result in listed], total=total)
    else:
        show_runs(listed, total)


@app.command()
def show(
    run: options.RunId = None,
    diff: Annotated[bool, typer.Option("--diff", help="Print what the run changed.")] = False,
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Write a self-contained page.")] = None,
    as_json: options.Json = False,
) -> None:
    """Show a run's receipt."""
    import msgspec

    from planexec.store.runs import Runs
    from planexec.store.workspace import Workspace
    from planexec.ui.console import out, say
    from planexec.ui.diff import show_diff
    from planexec.ui.receipt import show_receipt

    folder = Runs.near(Path.cwd()).find(run)
    workspace = Workspace.of(folder)
    patch = ""
    if diff or html:
        patch = workspace.diff()
    if html:
        from planexec.ui.page import write_page

        write_page(html, folder, workspace.record, patch)

    result = workspace.record.result
    if as_json:
        fields = msgspec.structs.asdict(result)
        if diff:
            fields["diff"] = patch
        print_json(fields)
    elif diff:
        show_diff(patch)
    elif html:
        say(out, f"Wrote {html}")
    else:
        show_receipt(out, result)


@app.command()
def stats(as_json: options.Json = False) -> None:
    """Total this project's runs by model pair and route."""
    from planexec.store.runs import Runs
    from planexec.store.statistics import summarise
    from planexec.ui.history import show_stats

    history = Runs.near(Path.cwd())
    pairs = summarise(result for _, result in history.results())
    if as_json:
        print_ok(pairs=pairs)
    else:
        show_stats(pairs)
