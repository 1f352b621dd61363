"""Opens the workspace of a run that has stopped, and first puts right whatever a kill or an upgrade has left."""

from typing import NamedTuple

from planexec import events
from planexec.store import locks
from planexec.store.journal import Journal
from planexec.store.runs import RunFolder
from planexec.store.workspace import first_layout
from planexec.store.workspace.workspace import Workspace


class Reopened(NamedTuple):
    workspace: Workspace
    finished: events.Restored | None
    """The restore that had been cut short, if there was one."""


def reopen(journal: Journal) -> Reopened:
    """Return the run's workspace. The caller holds the run's lock."""
    workspace = Workspace(journal)
    first_layout.migrate(journal, workspace.blobs)
    workspace.tracker.recover()
    unfinished = journal.ledger.unfinished_restore
    if isinstance(unfinished, events.Applied):
        Workspace(journal, project=journal.setup.origin).finish_restoring()
    else:
        workspace.finish_restoring()
    return Reopened(workspace, unfinished)


def open_for_reading(folder: RunFolder) -> Journal:
    """Return a run's journal, with its ledger complete unless the run is still going."""
    if folder.is_running():
        return Journal(folder)
    with locks.hold_run(folder.path):
        journal = Journal(folder)
        workspace = Workspace(journal)
        first_layout.migrate(journal, workspace.blobs)
        workspace.tracker.recover()
    return journal
