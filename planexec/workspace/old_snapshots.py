"""Turns the whole-tree snapshots of a journal of format 1 into a ledger of the run's own edits."""

import os
import stat
from typing import NamedTuple

import msgspec

from planexec import events
from planexec.changes import FileChange, Version
from planexec.errors import Status
from planexec.paths import is_within
from planexec.store import old_journals
from planexec.store.git import is_submodule
from planexec.store.journal import Journal
from planexec.store.runs import RunFolder
from planexec.workspace.blobs import Blobs
from planexec.workspace.index import PrivateIndex
from planexec.workspace.scanner import TreeState
from planexec.workspace.tracker import CallsInFlight


class _Snapshot(msgspec.Struct, frozen=True):
    tree: str
    usual_mode: int
    modes: dict[bytes, int]
    """The permissions that differ from `usual_mode`."""
    unheld: list[bytes]
    """Ignored files and folders, and other repositories inside this one."""

    def with_mode(self, path: str, version: Version | None) -> Version | None:
        """Return a version that git gave, with the permissions that git does not keep."""
        if version is None or version.is_link:
            return version
        return Version(stat.S_IFREG | self.modes.get(os.fsencode(path), self.usual_mode), version.blob)


class _History(NamedTuple):
    work: list[FileChange]
    """What changed while an executor ran."""
    latest: dict[str, _Snapshot]
    """The last snapshot called "before", and the last called "after"."""
    was_killed_at: _Snapshot | None
    """The last snapshot of all, if an executor ran after it."""


def migrate(journal: Journal, blobs: Blobs) -> None:
    """Add the ledger to a journal that lacks one. Nothing that the old release stored is rewritten but its index."""
    if journal.setup.started.format > 1 or journal.ledger.edits or not journal.execution.has_begun:
        return
    blobs.borrow_from_repository()
    history = _read_history(journal.folder, blobs)
    if history is None:
        return

    undone = []
    if journal.ledger.is_undone:
        # Not the reverse of the work: `undo --force` put the later edits that it removed into the last snapshot.
        brought_back = _changes_between(blobs, history.latest["before"], history.latest["after"])
        worked_on = {change.path for change in history.work}
        undone = [change.reversed() for change in brought_back if change.path in worked_on]
    changes = [*history.work, *undone]
    blobs.copy_borrowed(change.old for change in changes)
    blobs.copy_borrowed(change.new for change in changes)
    if history.was_killed_at and blobs.project.root.is_dir():
        _leave_for_recovery(journal.folder, blobs, history.was_killed_at)
    if journal.ledger.is_undone:
        journal.add(events.Undone(True, tuple(undone)))
    journal.add(events.Edited("command", tuple(history.work)))


def carry_steps_over(journal: Journal) -> None:
    """Give the steps that a run of format 1 had finished a checkpoint, so that no restart takes their work back."""
    if journal.progress.steps or not journal.execution.has_begun:
        return
    finished = journal.progress.done
    result = journal.result
    if journal.setup.ended is Status.UNVERIFIED:
        step_count = max(1, len(result.steps))
        finished = set(range(1, step_count + 1))
    for number in sorted(finished):
        # Dated back, or a killed run would be charged with all the time since.
        journal.add(events.StepDone(number, journal.ledger.checkpoint, at=result.started))


def _read_history(folder: RunFolder, blobs: Blobs) -> _History | None:
    """Return what the snapshots say, or None if there are none."""
    work: list[FileChange] = []
    latest: dict[str, _Snapshot] = {}
    previous: _Snapshot | None = None
    executor_has_run = False
    for event in folder.stored_events():
        if isinstance(event, events.PhaseBegan) and event.phase == "execute":
            executor_has_run = True
        elif isinstance(event, old_journals.Snapshotted):
            snapshot = msgspec.msgpack.decode((blobs.folder / event.snapshot).read_bytes(), type=_Snapshot)
            # Between any other two snapshots, it was the user or the checks that wrote.
            if previous and executor_has_run:
                work += _changes_between(blobs, previous, snapshot)
            latest[event.moment] = snapshot
            previous = snapshot
            executor_has_run = False
    if previous is None:
        return None
    return _History(work, latest, previous if executor_has_run else None)


def _changes_between(blobs: Blobs, old: _Snapshot, new: _Snapshot) -> list[FileChange]:
    git = blobs.git()
    in_git = {change.path: change for change in git.changes_between(old.tree, new.tree)}
    with_new_permissions = {os.fsdecode(path) for path, _ in old.modes.items() ^ new.modes.items()} - in_git.keys()
    if with_new_permissions:
        for path, version in git.files_in(old.tree).items():
            if path in with_new_permissions:
                in_git[path] = FileChange(path, version, version)

    found = []
    for path, change in in_git.items():
        if not (is_submodule(change.old) or is_submodule(change.new)):
            found.append(FileChange(path, old.with_mode(path, change.old), new.with_mode(path, change.new)))

    # A file that was ignored and no longer is was not made by the run, and undo must not remove it.
    ignored = {os.fsdecode(path) for path in old.unheld}
    return [change for change in found if change.old or not is_within(change.path, ignored)]


def _leave_for_recovery(folder: RunFolder, blobs: Blobs, last: _Snapshot) -> None:
    """Describe a run that was killed while executing as one long command, begun at its last snapshot."""
    modes = {os.fsdecode(path): stat.S_IFREG | mode for path, mode in last.modes.items()}
    PrivateIndex(blobs).reset_to(last.tree, stat.S_IFREG | last.usual_mode, modes)
    ignored = {os.fsdecode(path) for path in last.unheld}
    tree = TreeState(ignored=ignored, unwatched=ignored.copy())
    last_event_at = folder.journal.stat().st_mtime
    CallsInFlight(checkpoint=1, files={}, tree=tree).save(folder)
    os.utime(folder.calls_in_flight, (last_event_at, last_event_at))
