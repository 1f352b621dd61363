"""Deletes the copies that a run made in case it would change those files, and that it turned out not to need."""

import re
import shutil
from contextlib import suppress
from pathlib import Path

from planexec.errors import Invalid
from planexec.store import locks
from planexec.store.copies.copying import delete
from planexec.store.runs import RunFolder, Runs

_OBJECT_ID = re.compile(rb"\b[0-9a-f]{40}(?:[0-9a-f]{24})?\b")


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
