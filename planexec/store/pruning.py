"""Clears old runs, and never unmerged work."""

import shutil
import time

from planexec.store.runs import RunFolder, Runs
from planexec.store.workspace.stored import open_for_reading
from planexec.store.worktree.removal import remove_if_merged

_SECONDS_A_DAY = 86_400


def prune_runs(runs: Runs, days: float) -> tuple[list[str], dict[str, str]]:
    """Remove the runs older than `days`. Return those, and the old ones that are kept, with why."""
    removed = []
    kept = {}
    cutoff = time.time() - days * _SECONDS_A_DAY
    for folder, result in runs.results():
        if folder.journal.stat().st_mtime > cutoff:
            continue
        if folder.is_running():
            kept[folder.id] = "it is running"
        elif result.plan == str(folder.plan):
            kept[folder.id] = "it has the only copy of its plan"
        elif result.branch and (reason := _remove_worktree(runs, folder)):
            kept[folder.id] = reason
        else:
            shutil.rmtree(folder.path)
            removed.append(folder.id)
    return removed, kept


def _remove_worktree(runs: Runs, folder: RunFolder) -> str | None:
    """Remove a run's worktree and branch, or return why they are kept."""
    journal = open_for_reading(folder)
    worktree = journal.setup.worktree
    assert worktree, "a run with a branch has a worktree"
    ledger = journal.ledger
    root = runs.project.state / "worktrees" / folder.id
    return remove_if_merged(
        runs.project, worktree.branch, root, run_files=ledger.worked_on, check_artifacts=ledger.check_artifacts
    )
