"""Plain copies of versions that may hold the user's text, and that are about to leave the tree."""

import tempfile
from collections.abc import Collection, Iterable
from pathlib import Path

from planexec.changes import FileChange, Version
from planexec.store.state.ledger import Ledger
from planexec.store.workspace import writer
from planexec.store.workspace.blobs import Blobs

EARLIER = ".earlier"
"""In a folder of copies, `.earlier/N/PATH` is a file as it was at checkpoint N."""


def save(blobs: Blobs, parent: Path, checkpoint: int, versions: dict[str, Version]) -> str | None:
    """Write the versions into a new folder under `parent`, and return that folder."""
    if not versions:
        return None
    parent.mkdir(exist_ok=True)
    folder = tempfile.mkdtemp(dir=parent, prefix=f"{checkpoint}-")
    for path, version in versions.items():
        writer.write_file(f"{folder}/{path}", version.mode, blobs.pieces(version))
    return folder


def replaced_by(changes: Iterable[FileChange]) -> dict[str, Version]:
    return {change.path: change.old for change in changes if change.old}


def before_each_edit(ledger: Ledger, start: int, paths: Collection[str]) -> dict[str, Version]:
    """Return these files as the run found them, at first and after each save by someone else."""
    found = {}
    left_as: dict[str, Version | None] = {}
    for checkpoint, edit in enumerate(ledger.edits[start:], start):
        for change in edit.changes:
            if change.path in paths and change.old and change.old != left_as.get(change.path):
                found[f"{EARLIER}/{checkpoint}/{change.path}"] = change.old
            left_as[change.path] = change.new
    return found


def overwritten_after_commands(blobs: Blobs, ledger: Ledger, start: int) -> dict[str, Version]:
    """Return the files to which a command added lines that the run has since removed.

    A save during a command cannot be told from the command's own work, and no later version has those lines.
    """
    final = {change.path: change.new for change in ledger.changes_between(start, with_unclaimed=True)}
    found = {}
    for checkpoint, edit in enumerate(ledger.edits[start:], start + 1):
        if edit.cause != "command":
            continue
        for change in ledger.changes_between(checkpoint - 1, checkpoint, with_unclaimed=True):
            if change.new in (None, final[change.path]):
                continue
            added = _lines(blobs, change.new) - _lines(blobs, change.old)
            if change.new and added - _lines(blobs, final[change.path]):
                found[f"{EARLIER}/{checkpoint}/{change.path}"] = change.new
    return found


def _lines(blobs: Blobs, version: Version | None) -> set[bytes]:
    return set(blobs.read(version).splitlines())
