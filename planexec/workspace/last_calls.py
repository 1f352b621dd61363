"""Writes down what changed during the calls that were running when planexec was killed."""

import os
from contextlib import suppress
from pathlib import Path

import msgspec

from planexec import events
from planexec.changes import FileChange
from planexec.files import replace_surrogates
from planexec.results import Finding
from planexec.spelling import list_some
from planexec.store import lines
from planexec.store.journal import Journal
from planexec.store.ledger import Ledger
from planexec.workspace.attribution import Listing, attribute, attribute_to_background, describe_edit
from planexec.workspace.blobs import Blobs
from planexec.workspace.discards import keep_copies, versions_replaced_by
from planexec.workspace.scanner import Scan, Scanner
from planexec.workspace.tracker import CallsInFlight


def record_last_calls(journal: Journal, blobs: Blobs) -> None:
    """Record what changed between the start of the run's last calls and the end of its processes."""
    folder = journal.folder
    root = blobs.project.root
    if not folder.calls_in_flight.exists() or not root.is_dir():
        return
    calls = lines.decode(folder.calls_in_flight.read_bytes(), msgspec.json.Decoder(CallsInFlight))
    ended = folder.wait_for_processes(running_at=folder.calls_in_flight.stat().st_mtime)
    recorded = journal.ledger.everything_since(calls.checkpoint)
    before = calls.files | {change.path: change.new for change in recorded if change.path in calls.files}
    edits = [FileChange(path, before[path], new) for path, new in blobs.add_files(before).items()]
    edits = [change for change in edits if change.old != change.new]
    scanner = Scanner(blobs, calls.tree)
    scanner.accept([*recorded, *edits])
    scan = scanner.scan() if calls.tree else Scan([], [])

    saved_since = [change for change in (*scan.changes, *edits) if _changed_at(root / change.path) > ended]
    note = _keep_versions_before(saved_since, journal, blobs)
    if note:
        journal.add(events.Noted(note, at=ended))  # dated back, since the time until now is not the run's
    users = {change.path for change in saved_since}
    by_commands = [change for change in scan.changes if change.path not in users]
    entries = [
        _attribute_last(calls, scanner, by_commands, journal.ledger),
        describe_edit(blobs, "edit", [change for change in edits if change.path not in users]),
    ]
    for edited in filter(None, entries):
        journal.add(edited)
    folder.calls_in_flight.unlink()


def _attribute_last(
    calls: CallsInFlight, scanner: Scanner, changes: list[FileChange], ledger: Ledger
) -> events.Edited | None:
    listing = calls.listing or Listing()
    is_alone = calls.listing is None
    if calls.is_only_background:
        return attribute_to_background(scanner, changes, ledger, listing, is_alone=is_alone, during_check=False)
    return attribute(scanner, Scan(changes, []), "command", ledger, listing, is_alone=is_alone).edited


def _keep_versions_before(changes: list[FileChange], journal: Journal, blobs: Blobs) -> Finding | None:
    """Copy what the files saved after the kill held before the last call, which may have overwritten them first.

    Return a note that says where the copies are.
    """
    blobs.copy_borrowed(change.old for change in changes)
    versions = {path: old for path, old in versions_replaced_by(changes).items() if blobs.has(old.blob)}
    folder = keep_copies(journal, blobs, versions)
    if folder is None:
        return None
    message = (
        f"these were saved after the run was killed, so they count as yours: {list_some(list(versions))}."
        f" {folder} has them as they were before its last call"
    )
    return Finding("info", "saved-after-kill", None, replace_surrogates(message))


def _changed_at(file: Path) -> float:
    """Return when a file last changed. One that is gone counts as the run's: bringing it back loses nothing."""
    with suppress(OSError):
        return os.lstat(file).st_ctime
    return 0.0
