"""Opens the workspace of a run that has stopped, and first puts right whatever a kill or an upgrade has left."""

from typing import NamedTuple

from planexec import events
from planexec.store import locks
from planexec.store.journal import Journal
from planexec.store.runs import RunFolder
from planexec.store.state import RunState
from planexec.workspace import old_snapshots, tracker
from planexec.workspace.workspace import Workspace


class Reopened(NamedTuple):
    workspace: Workspace
    finished: events.Restored | None
    """The restore during which planexec was killed, if there was one and it was made all the same."""


def reopen(journal: Journal) -> Reopened:
    """Return the run's workspace. The caller holds the run's lock."""
    workspace = _with_complete_ledger(journal)
    unfinished = journal.ledger.unfinished_restore
    written_to = workspace
    if isinstance(unfinished, events.Applied):
        written_to = Workspace(journal, journal.add, project=journal.setup.origin)
    if written_to.finish_restoring():
        return Reopened(workspace, unfinished)
    return Reopened(workspace, None)


def open_for_reading(folder: RunFolder) -> RunState:
    """Return a run's state, with its ledger complete unless the run is still going."""
    if folder.is_running():
        return RunState(folder)
    with locks.hold_run(folder.path):
        journal = Journal(folder)
        _with_complete_ledger(journal)
    return journal


def _with_complete_ledger(journal: Journal) -> Workspace:
    workspace = Workspace(journal, journal.add)
    old_snapshots.migrate(journal, workspace.blobs)
    tracker.record_last_calls(journal, workspace.blobs)
    return workspace
