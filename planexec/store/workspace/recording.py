"""Turns what was found on disk into an entry of the ledger."""

from collections.abc import Collection

from planexec import events
from planexec.changes import FileChange
from planexec.store.workspace.blobs import Blobs


def describe_edit(
    blobs: Blobs,
    cause: events.EditCause,
    changes: Collection[FileChange],
    *,
    ignored: Collection[str] = (),
    unsaved: Collection[str] = (),
) -> events.Edited | None:
    """Return the entry for these changes, once the run has its own copy of both sides. Return None for no change."""
    blobs.copy_borrowed(change.old for change in changes)
    kept = []
    lost = []
    for change in changes:
        if change.old and not blobs.has(change.old.blob):
            lost.append(change.path)  # its commit was rewritten and collected before there was reason to copy it
        elif change.old != change.new:
            kept.append(change)
    if not (kept or lost or unsaved):
        return None
    return events.Edited(cause, tuple(kept), tuple(ignored), (*unsaved, *lost))
