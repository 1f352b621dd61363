"""Reports on past runs: `runs` and `stats`."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from planexec.cost.money import dollars
from planexec.errors import Status
from planexec.results import Result
from planexec.spelling import by_reason, list_some
from planexec.ui.console import Part, err, out, say
from planexec.ui.formats import model_pair, plural
from planexec.ui.messages import styled_status
from planexec.ui.table import Column, show_table

if TYPE_CHECKING:
    from planexec import committing
    from planexec.store.runs import RunFolder
    from planexec.store.statistics import PairStats
    from planexec.store.workspace.undo import UndoResult

_MOST_FILES_ASKED_ABOUT = 200
_RUN_COLUMNS = (
    Column("run"),
    Column("status"),
    Column("USD", align="right"),
    Column("models", wraps=True),
)
_STATS_COLUMNS = (
    Column("models", wraps=True),
    Column("via"),
    Column("runs", align="right"),
    Column("verified", align="right"),
    Column("passed", align="right"),
    Column("1st try", align="right"),
    Column("escalated", align="right"),
    Column("$/verified", align="right"),
    Column("forecast", align="right"),
)


def show_runs(listed: Sequence[tuple["RunFolder", Result]], total: int) -> None:
    if not listed:
        say(out, 'No runs yet. Start one with `planexec run "<task>"`.')
        return
    rows = [_run_row(folder, result) for folder, result in listed]
    show_table(out, _RUN_COLUMNS, rows)
    unlisted = total - len(listed)
    if unlisted > 0:
        say(out, (f"{unlisted} more: --limit 0 lists them all.", "dim"))


def _run_row(folder: "RunFolder", result: Result) -> list[Part]:
    # A journal with no end reads as interrupted, so only the lock can tell that the run is still going.
    if result.status is Status.INTERRUPTED and folder.is_running():
        status: Part = ("running", "cyan")
    elif result.undone:
        status = ("undone", "dim")
    else:
        status = styled_status(result.status)
    return [folder.id, status, dollars(result.usd), model_pair(result.planner, result.executor)]


def show_pruned(removed: Sequence[str], kept: Mapping[str, str]) -> None:
    say(out, f"Removed {plural(len(removed), 'run')}.")
    for run, reason in kept.items():
        say(out, f"Kept {run}: {reason}.")


def show_stats(pairs: Sequence["PairStats"]) -> None:
    if not pairs:
        say(out, "No run has reached execution yet.")
        return
    show_table(out, _STATS_COLUMNS, map(_stats_row, pairs))


def _stats_row(pair: "PairStats") -> list[str]:
    cost = "-"
    if pair.verified:
        cost = dollars(pair.usd_per_verified)
    forecast_error = "-"
    if pair.forecast_error is not None:
        forecast_error = f"±{pair.forecast_error:.0%}"
    return [
        model_pair(pair.planner, pair.executor),
        pair.via,
        str(pair.runs),
        str(pair.verified),
        str(pair.passed),
        f"{pair.first_try:.0%}",
        str(pair.escalations),
        cost,
        forecast_error,
    ]


def show_restored(run: str, verb: str, outcome: "UndoResult") -> None:
    """Say what `undo` or `apply` has done, and how to take it back."""
    written = [change.path for change in outcome.changes if change.new]
    removed = [change.path for change in outcome.changes if not change.new]
    if written or not removed:
        say(out, f"{verb}: {', '.join(written) or 'nothing, as all was already so'}")
    if removed:
        say(out, f"Removed: {', '.join(removed)}")
    if outcome.left:
        say(out, f"Left, since they may be yours: {list_some(outcome.left)}")
        say(out, (f"To take those back too: `planexec undo {run} --all`", "dim"))
    if outcome.copies:
        say(out, f"Copies of what this replaced are in {outcome.copies}")
    if outcome.in_worktree:
        say(out, f"That is in the run's worktree; the commits on {outcome.in_worktree} are as they were.")
    say(out, (f"To take this back: `planexec undo {run}`", "dim"))


def show_committed(outcome: "committing.CommitResult") -> None:
    """Say what `commit` has made, and what it has left out."""
    if outcome.hook_output.strip():
        say(out, (outcome.hook_output.strip(), "dim"))
    say(out, f"Committed on {outcome.branch}:")
    for commit in outcome.commits:
        say(out, (commit.id[:8], "yellow"), f" {commit.subject} ", (f"({plural(len(commit.paths), 'file')})", "dim"))
    for reason, paths in by_reason(outcome.left_out).items():
        say(out, f"Left out ({reason}): {list_some(paths)}")
    if outcome.run_status not in (Status.VERIFIED, Status.PASSED):
        say(out, "No check has passed this work: the run ended as ", styled_status(outcome.run_status), ".")
    elif outcome.commit_status == "edited":
        say(out, "This is not just what passed the checks, so its status is ", ("edited", "bold yellow"), ".")
    say(out, (f"For a pull request's body: `planexec show {outcome.runs[-1]} --markdown`", "dim"))


def ask_about_files(question: str, reasons: Mapping[str, str]) -> bool:
    """List some files under the reason for doubting each, and ask what becomes of them."""
    import anyio

    from planexec.ui.keyboard import choose

    for reason, paths in by_reason(reasons).items():
        say(err, (f"{reason.capitalize()}:", "yellow"))
        say(err, f"  {list_some(paths, most=_MOST_FILES_ASKED_ABOUT)}")
    say(err, (question, "bold"))
    return anyio.run(choose, "yes", "no") == "y"
