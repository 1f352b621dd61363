"""Clears away old runs, and the copies that no run needs. Unmerged work always stays."""

import re
import shutil
import time
from contextlib import suppress
from pathlib import Path

from planexec.changes import Version
from planexec.errors import Invalid
from planexec.store import locks
from planexec.store.runs import RunFolder, Runs
from planexec.store.state import RunState
from planexec.workspace import family
from planexec.workspace.copying import delete
from planexec.workspace.family import Member
from planexec.workspace.workspace import Workspace, open_for_reading
from planexec.workspace.worktree import remove_if_merged

_SECONDS_A_DAY = 86_400

_OBJECT_ID = re.compile(rb"\b[0-9a-f]{40}(?:[0-9a-f]{24})?\b")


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
                delete(folder.path)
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
    root = states[0].setup.project.root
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
            as_left |= {change.path: change.new for change in state.ledger.own_changes()}
        if state.ledger.is_applied:
            on_disk = Workspace(state).blobs.add_files(as_left)
            return {path for path in as_left if on_disk[path] == as_left[path]}
    return None


def clear_after(runs: Runs, ended: RunFolder, *, is_finished: bool = True) -> None:
    """Clear up after a run whose lock is held, and after any other that has stopped without doing so."""
    for folder in map(runs.open, runs.ids()):
        has_spares = _has_spare_copies(folder) or folder.earlier_output.exists()
        if has_spares and folder.id != ended.id and not folder.is_running():
            with suppress(Invalid), locks.hold_run(folder.path):
                _clear(folder)
                delete(folder.earlier_output)
    # Before this run lets go of its own, so that the next run finds the large files that it is likely to need.
    clear_shared(ended.shared_copies)
    _clear(ended)
    if is_finished:  # the latest run is the likeliest to be resumed
        delete(ended.earlier_output)


def clear_shared(shared_copies: Path) -> None:
    """Delete the shared copies to which no run has a link."""
    for file in shared_copies.glob("*"):
        with suppress(FileNotFoundError):
            if file.stat().st_nlink == 1:
                file.unlink()


def _has_spare_copies(folder: RunFolder) -> bool:
    """Say whether the run has looked at the tree, and no longer needs what it saw to recover from a kill."""
    if not (folder.snapshots / "modes.json").exists() or folder.calls_in_flight.exists():
        return False
    return folder.format() > 1  # snapshots of the whole tree name more than the journal does


def _clear(folder: RunFolder) -> None:
    """Keep only the objects that the journal names. Those are never in a pack alone."""
    if not _has_spare_copies(folder):
        return
    needed = {name.decode() for name in _OBJECT_ID.findall(folder.journal.read_bytes())}
    objects = folder.snapshots / "objects"
    shutil.rmtree(objects / "pack", ignore_errors=True)
    for file in [*objects.glob("??/*"), *objects.glob("draft-*")]:
        if file.parent.name + file.name not in needed:
            file.unlink()
    for name in ("index", "modes.json"):
        (folder.snapshots / name).unlink(missing_ok=True)
