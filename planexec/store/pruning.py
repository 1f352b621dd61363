"""Clears old runs, and never unmerged work."""

import shutil
import time

from planexec.changes import Version
from planexec.store import family
from planexec.store.family import Member
from planexec.store.runs import Runs
from planexec.store.state.run_state import RunState
from planexec.store.workspace.clearing import clear_shared
from planexec.store.workspace.stored import open_for_reading
from planexec.store.workspace.workspace import Workspace
from planexec.store.worktree.removal import remove_if_merged

_SECONDS_A_DAY = 86_400


def prune_runs(runs: Runs, days: float) -> tuple[list[str], dict[str, str]]:
    """Remove the runs older than `days`. Return those, and the old ones that are kept, with why.

    A run and its follow-ups go together or not at all.
    """
    removed = []
    kept = {}
    cutoff = time.time() - days * _SECONDS_A_DAY
    for members in family.group(runs.results()):
        folders = [member.folder for member in members]
        if any(folder.journal.stat().st_mtime > cutoff for folder in folders):
            continue
        reason = _reason_to_keep(members) or _remove_worktree(runs, members)
        for folder in reversed(folders):
            if reason:
                kept[folder.id] = reason
            else:
                shutil.rmtree(folder.path)
                removed.append(folder.id)
    clear_shared(runs.shared_copies)
    return removed, kept


def _reason_to_keep(members: list[Member]) -> str | None:
    for folder, result in members:
        if folder.is_running():
            return "it is running"
        if result.plan == str(folder.plan):
            return "it has the only copy of its plan"
    return None


def _remove_worktree(runs: Runs, members: list[Member]) -> str | None:
    """Remove a family's worktree and branch, if it has them, or return why they are kept."""
    first = members[0]
    if not first.result.branch:
        return None
    run_files = set()
    check_artifacts = set()
    states = [open_for_reading(member.folder) for member in members]
    for state in states:
        run_files |= state.ledger.worked_on
        check_artifacts |= state.ledger.check_artifacts
    root = runs.project.state / "worktrees" / first.folder.id
    return remove_if_merged(
        runs.project,
        first.result.branch,
        root,
        run_files=run_files,
        check_artifacts=check_artifacts,
        applied=_applied_files(states),
    )


def _applied_files(states: list[RunState]) -> set[str] | None:
    """Return the files that are still in the worktree as they were applied, or None if the work has not been."""
    as_left: dict[str, Version | None] = {}
    for state in states:
        if not state.ledger.is_undone:
            as_left |= {change.path: change.new for change in state.ledger.changes_between(0)}
        if state.ledger.is_applied:
            on_disk = Workspace(state).blobs.add_files(as_left)
            return {path for path in as_left if on_disk[path] == as_left[path]}
    return None
