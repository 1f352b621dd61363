"""Plain copies of whatever planexec takes out of the tree, in case some of it was the user's."""

import tempfile
from collections.abc import Collection, Iterable

from planexec.changes import FileChange, Version
from planexec.store.ledger import Ledger
from planexec.store.state import RunState
from planexec.workspace import writer
from planexec.workspace.blobs import Blobs

_EARLIER = ".earlier"
"""In a folder of copies, `.earlier/N/PATH` is a file as it was at checkpoint N."""


def keep_copies(state: RunState, blobs: Blobs, versions: dict[str, Version]) -> str | None:
    """Write the versions into a new folder of the run's, and return that folder."""
    if not versions:
        return None
    state.folder.discarded.mkdir(exist_ok=True)
    folder = tempfile.mkdtemp(dir=state.folder.discarded, prefix=f"{state.ledger.checkpoint}-")
    for path, version in versions.items():
        writer.write_file(f"{folder}/{path}", version.mode, blobs.pieces(version))
    return folder


def earlier_versions(blobs: Blobs, ledger: Ledger, checkpoint: int, conflicts: Collection[str]) -> dict[str, Version]:
    """Return the versions since a checkpoint that may hold text of the user's which no reversal brings back."""
    overwritten = _overwritten_after_commands(blobs, ledger, checkpoint)
    return overwritten | _before_each_edit(ledger, checkpoint, set(conflicts))


def versions_replaced_by(changes: Iterable[FileChange]) -> dict[str, Version]:
    return {change.path: change.old for change in changes if change.old}


def _before_each_edit(ledger: Ledger, start: int, paths: Collection[str]) -> dict[str, Version]:
    """Return these files as the run found them, at first and after each save by someone else."""
    found = {}
    left_as: dict[str, Version | None] = {}
    for checkpoint, edit in enumerate(ledger.edits[start:], start):
        for change in edit.changes:
            if change.path in paths and change.old and change.old != left_as.get(change.path):
                found[f"{_EARLIER}/{checkpoint}/{change.path}"] = change.old
            left_as[change.path] = change.new
    return found


def _overwritten_after_commands(blobs: Blobs, ledger: Ledger, start: int) -> dict[str, Version]:
    """Return the files to which a command added lines that the run has since removed.

    A save during a command cannot be told from the command's own work, and no later version has those lines.
    """
    final = {change.path: change.new for change in ledger.own_changes(start, with_unclaimed=True)}
    found = {}
    for checkpoint, edit in enumerate(ledger.edits[start:], start + 1):
        if edit.cause != "command":
            continue
        for change in ledger.own_changes(checkpoint - 1, checkpoint, with_unclaimed=True):
            if change.new in (None, final[change.path]):
                continue
            added = _lines(blobs, change.new) - _lines(blobs, change.old)
            if change.new and added - _lines(blobs, final[change.path]):
                found[f"{_EARLIER}/{checkpoint}/{change.path}"] = change.new
    return found


def _lines(blobs: Blobs, version: Version | None) -> set[bytes]:
    return set(blobs.read(version).splitlines())
