"""The commands about past runs."""

from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from planexec.cli import options
from planexec.cli.exits import print_json, print_ok, show_next
from planexec.errors import Invalid, Status, Stop
from planexec.spelling import list_some

if TYPE_CHECKING:
    from planexec.store.runs import RunFolder, Runs
    from planexec.workspace.attribution import Ask

app = typer.Typer()

TakeAll = Annotated[
    bool | None, typer.Option("--all/--no-all", help="Whether to take what may be your own changes too. Default: ask.")
]


@app.command()
def undo(
    run: options.RunId = None,
    force: Annotated[bool, typer.Option("--force", help="Also restore lines that were edited since.")] = False,
    take_all: TakeAll = None,
    as_json: options.Json = False,
) -> None:
    """Take a run's changes back. Run it again to bring them back."""
    from planexec.store.runs import Runs
    from planexec.ui.reports import show_restored
    from planexec.workspace.undo import undo

    folder = Runs.near(Path.cwd()).find(run)
    outcome = undo(folder, force=force, take_all=take_all, ask=_asker("Take these back too?", as_json))
    if as_json:
        is_undone = not outcome.is_present
        print_ok(run=folder.id, undone=is_undone, changed=outcome.paths, copies=outcome.copies, unclaimed=outcome.left)
    else:
        show_restored(folder.id, "Brought back" if outcome.is_present else "Restored", outcome)


def _asker(question: str, as_json: bool) -> "Ask | None":
    """Return what puts a question about some files to the person at the terminal, if there is one."""
    from planexec.cli.terminal import can_ask
    from planexec.ui.reports import ask_about_files

    if as_json or not can_ask():
        return None
    return partial(ask_about_files, question)


@app.command()
def apply(run: options.RunId = None, as_json: options.Json = False) -> None:
    """Bring a worktree run's changes into your working tree."""
    from planexec.store.runs import Runs
    from planexec.ui.reports import show_restored
    from planexec.workspace.undo import apply

    folder = Runs.near(Path.cwd()).find(run)
    outcome = apply(folder)
    last_run = outcome.applied_run or folder.id
    if as_json:
        print_ok(run=last_run, changed=outcome.paths)
    else:
        show_restored(last_run, "Applied", outcome)


@app.command()
def commit(
    run: options.RunId = None,
    branch: Annotated[str | None, typer.Option(metavar="NAME", help="Commit on a new branch, and stay on it.")] = None,
    per_step: Annotated[bool, typer.Option("--per-step", help="Make a commit for each step.")] = False,
    message: Annotated[
        str | None, typer.Option("--message", "-m", metavar="TEXT", help="Use this message, not the plan's.")
    ] = None,
    take_all: TakeAll = None,
    as_json: options.Json = False,
) -> None:
    """Commit the changes of a run and its follow-ups, and nothing else."""
    from planexec.cli.terminal import can_ask

    if can_ask() and not as_json and take_all is None:
        _confirm_if_unfinished(run)
    commit_run(run, as_json, branch=branch, per_step=per_step, message=message, take_all=take_all)


def _confirm_if_unfinished(run: str | None) -> None:
    from planexec.store.runs import Runs
    from planexec.ui.reports import confirm
    from planexec.workspace.family import standing

    history = Runs.near(Path.cwd())
    last = standing(history, history.find(run))[-1]
    result = last.result()
    if result.exit_code and not result.undone and not last.is_running():
        question = f"Run {last.id} ended as {result.status}, so its work may be half done. Commit it all the same?"
        if not confirm(question):
            raise Stop(Status.INTERRUPTED, "Nothing was committed.", f"`planexec resume {last.id}` carries it on.")


def commit_run(run: str | None, as_json: bool = False, **choices: Any) -> None:
    from planexec import committing
    from planexec.store.runs import Runs
    from planexec.ui.reports import show_committed

    history = Runs.near(Path.cwd())
    folder = history.find(run)
    ask = _asker("Commit these too, as they are on disk?", as_json)
    outcome = committing.commit(history, folder, ask=ask, **choices)
    if as_json:
        print_ok(run=folder.id, **outcome._asdict())
    else:
        show_committed(outcome)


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
    from planexec.store.runs import Runs
    from planexec.ui.reports import show_pruned
    from planexec.workspace.pruning import prune_runs

    removed, kept = prune_runs(Runs.near(Path.cwd()), older_than_days)
    if as_json:
        print_ok(removed=removed, kept=kept)
    else:
        show_pruned(removed, kept)


def _list_runs(limit: int, as_json: bool) -> None:
    from planexec.store.runs import Runs
    from planexec.ui.reports import show_runs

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
    full: Annotated[bool, typer.Option("--full", help="Also print tokens, steps, tries and evidence.")] = False,
    diff: Annotated[bool, typer.Option("--diff", help="Print what the run changed.")] = False,
    step: Annotated[int | None, typer.Option(metavar="N", help="With --diff: what step N changed.")] = None,
    attempt: Annotated[
        int | None,
        typer.Option("--try", metavar="N", help="With --diff: what try N changed, even if it was discarded."),
    ] = None,
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Write a self-contained page.")] = None,
    markdown: Annotated[bool, typer.Option("--markdown", help="Print a pull request's body.")] = False,
    with_unclaimed: Annotated[
        bool, typer.Option("--all", help="With --diff or --html: unclaimed changes too.")
    ] = False,
    as_json: options.Json = False,
) -> None:
    """Show a run's receipt, its diff, or its progress while it is going."""
    import msgspec

    from planexec.store.runs import Runs
    from planexec.store.state import RunState
    from planexec.ui.console import err, out, say, show_diff, text
    from planexec.ui.receipt import show_full_receipt, show_receipt
    from planexec.ui.status import status_line
    from planexec.workspace.diff import make_excerpt
    from planexec.workspace.workspace import Workspace, changes_to_show, open_after_kill, open_for_reading

    if not diff and (step is not None or attempt is not None):
        raise Invalid("--step and --try choose a part of the diff.", "Add --diff.")
    if markdown and diff:
        raise Invalid("--markdown and --diff both print to stdout.", "Choose one.")
    history = Runs.near(Path.cwd())
    folder = history.find(run)
    state = open_for_reading(folder) if diff or html else RunState(folder)
    was_killed = state.setup.ended is None and not folder.is_running()
    if was_killed and state.setup.started.format > 1:  # before that, a journal had no ledger
        state = open_after_kill(folder)
    changes = []
    if diff or html:
        changes = changes_to_show(state, step=step, attempt=attempt, with_unclaimed=with_unclaimed)
    patch = Workspace(state).diff(changes) if diff else ""
    body = _pull_request_body(history, folder) if markdown else ""
    if html:
        from planexec.ui.page import write_page

        write_page(html, state, make_excerpt(Workspace(state).blobs, changes))

    result = state.result
    if as_json:
        fields = msgspec.structs.asdict(result)
        if folder.is_running():
            fields["running"] = status_line(state)
        if diff:
            fields["diff"] = patch
        if markdown:
            fields["markdown"] = body
        print_json(fields)
    elif markdown:
        out.print(text(body), end="", soft_wrap=True)
    elif diff:
        show_diff(patch)
        if result.unclaimed and not with_unclaimed:
            say(err, f"Add --all for the unclaimed changes to {list_some(result.unclaimed)}.")
        _name_related_runs(history, folder)
    elif html:
        say(out, f"Wrote {html}")
    elif folder.is_running():
        say(out, ("running", "bold cyan"), f": {status_line(state)}")
    elif full:
        show_full_receipt(out, result)
    else:
        show_receipt(out, state)
        show_next(result)


def _name_related_runs(history: "Runs", folder: "RunFolder") -> None:
    """Say on stderr where the rest of the diff is, since `commit` takes a run together with its follow-ups."""
    from planexec.ui.console import err, say
    from planexec.workspace.family import standing

    others = [member for member in standing(history, folder) if member.id != folder.id]
    if others:
        say(err, "That is one run's diff. `commit` takes a run and its follow-ups together, so see also:")
    for member in others:
        say(err, f"  `planexec show {member.id} --diff`")


def _pull_request_body(history: "Runs", folder: "RunFolder") -> str:
    from planexec.store.state import RunState
    from planexec.ui.pull_request import pull_request_body
    from planexec.workspace.family import standing

    return pull_request_body([RunState(member) for member in standing(history, folder)])


@app.command()
def stats(as_json: options.Json = False) -> None:
    """Total the runs that reached execution, by model pair and route."""
    from planexec.store.runs import Runs
    from planexec.store.statistics import summarise
    from planexec.ui.reports import show_stats

    history = Runs.near(Path.cwd())
    pairs = summarise(result for _, result in history.results())
    if as_json:
        print_ok(pairs=pairs)
    else:
        show_stats(pairs)
