"""Deletes the copies that a run made in case it would change those files, and that it turned out not to need."""

import re
import shutil
from contextlib import suppress
from pathlib import Path

from planexec.errors import Invalid
from planexec.store import locks
from planexec.store.runs import RunFolder, Runs

_OBJECT_ID = re.compile(rb"\b[0-9a-f]{40}(?:[0-9a-f]{24})?\b")


def clear_after(runs: Runs, ended: RunFolder) -> None:
    """Clear up after a run whose lock is held, and after any other that has stopped without doing so."""
    for folder in map(runs.open, runs.ids()):
        if folder.id != ended.id and _has_spare_copies(folder):
            with suppress(Invalid), locks.hold_run(folder.path):
                _clear(folder)
    # Before this run lets go of its own, so that the next run finds the large files that it is likely to need.
    clear_shared(ended.shared_copies)
    if _has_spare_copies(ended):
        _clear(ended)


def clear_shared(shared_copies: Path) -> None:
    """Delete the shared copies to which no run has a link."""
    for file in shared_copies.glob("*"):
        with suppress(FileNotFoundError):
            if file.stat().st_nlink == 1:
                file.unlink()


def _has_spare_copies(folder: RunFolder) -> bool:
    """Say whether the run has looked at the tree, and no longer needs what it saw to recover from a kill."""
    return (folder.snapshots / "modes.json").exists() and not folder.calls_in_flight.exists()


def _clear(folder: RunFolder) -> None:
    """Keep only the objects that the journal names. Those are never in a pack alone."""
    if folder.format() < 2:
        return  # its snapshots of the whole tree name more
    needed = {name.decode() for name in _OBJECT_ID.findall(folder.journal.read_bytes())}
    objects = folder.snapshots / "objects"
    shutil.rmtree(objects / "pack", ignore_errors=True)
    for file in [*objects.glob("??/*"), *objects.glob("draft-*")]:
        if file.parent.name + file.name not in needed:
            file.unlink()
    for name in ("index", "modes.json"):
        (folder.snapshots / name).unlink(missing_ok=True)
