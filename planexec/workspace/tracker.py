"""Looks at the tree around each of the run's tool calls and checks, and writes down what changed, even after a kill."""

import os
import threading
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec

from planexec import events
from planexec.changes import FileChange, Version
from planexec.files import replace_bytes, replace_surrogates
from planexec.results import Finding
from planexec.spelling import list_some
from planexec.store import lines
from planexec.store.journal import Journal
from planexec.store.ledger import Ledger
from planexec.store.runs import RunFolder
from planexec.workspace.attribution import Listing, attribute, describe_edit
from planexec.workspace.blobs import Blobs
from planexec.workspace.discards import keep_copies, versions_replaced_by
from planexec.workspace.scanner import Scan, Scanner, TreeState

_CHECK = "check"
"""In the place of a call's id."""


class OutsideEdit(NamedTuple):
    change: FileChange
    during_check: bool
    """A check was running, and so may have made it."""

    @property
    def path(self) -> str:
        return self.change.path


class EditTracker:
    """Subagents work side by side, so calls may overlap and may come from several threads."""

    def __init__(
        self, folder: RunFolder, blobs: Blobs, ledger: Ledger, record: Callable[[events.Event], None], *, is_alone: bool
    ) -> None:
        """`is_alone` says that nobody else works in the tree."""
        self.outside_edits: list[OutsideEdit] = []
        """The changes that the run did not make, whichever caller's scan came upon them."""
        self.is_check_running = False
        self._folder = folder
        self._blobs = blobs
        self._ledger = ledger
        self._record = record
        self._is_alone = is_alone
        self._lock = threading.RLock()
        self._scanner = Scanner(blobs)
        self._listing = Listing()
        self._commands: set[str] = set()
        self._edits: dict[str, set[str]] = {}
        self._before_edit: dict[str, Version | None] = {}
        self._too_large: set[str] = set()

    def begin(self, call: str, path: str | None) -> None:
        """Note that a tool call is about to write the file `path` or, without one, may write anywhere."""
        with self._lock:
            if path is None:
                if not self._commands:
                    self.catch_up()
                self._commands.add(call)
            else:
                if self._commands:
                    self._record_commands()  # or what they have done to this file would pass for the user's
                # Where case is ignored, the file may be there, or end up, under either spelling.
                self._edits[call] = {path, self._blobs.look_at_disk().spelling(path)}
                self._before_edit = self._blobs.add_files(self._edits[call]) | self._before_edit
            self._save_calls_in_flight()

    def end(self, call: str) -> None:
        """Record what a tool call has changed."""
        with self._lock:
            if call in self._commands:
                self._record_commands()
                self._commands.remove(call)
            elif call in self._edits:
                self._record_edit(self._edits.pop(call))
            self._save_calls_in_flight()

    def begin_check(self) -> None:
        self.begin(_CHECK, None)

    def end_check(self) -> None:
        self.end(_CHECK)

    def catch_up(self) -> None:
        """Take in what has changed since the last look."""
        with self._lock:
            if self._commands:
                self._record_commands()
            else:
                changes = self._scanner.catch_up()
                self._reclaim(changes)
                self._note_outside(changes, during_check=self.is_check_running)
                self._name_what_is_too_large()

    def follow_plan(self, listing: Listing, watched: Collection[str]) -> None:
        """Count what commands do to the listed files as the run's. The `watched` are looked at even if ignored."""
        with self._lock:
            self.catch_up()
            self._listing = listing
            self._scanner.watch(watched)

    @contextmanager
    def writing(self, changes: Iterable[FileChange]) -> Iterator[None]:
        """Keep changes that planexec itself makes in the block from passing for anyone else's."""
        with self._lock:
            yield
            self._scanner.accept(changes)

    def has_copy_of(self, path: str) -> bool:
        with self._lock:
            return self._scanner.state.versions.get(path) is not None

    def unsaved_paths(self) -> frozenset[str]:
        """Return the files and folders whose loss could not be undone."""
        with self._lock:
            state = self._scanner.state
            inner_git_folders = {f"{repository}/.git" for repository in state.opened}
            return frozenset(state.ignored | state.unwatched | state.too_large | inner_git_folders)

    def _record_edit(self, paths: set[str]) -> None:
        after = self._blobs.add_files(sorted(paths))
        changes = [FileChange(path, self._before_edit[path], new) for path, new in after.items()]
        changes = [change for change in changes if change.old != change.new]
        self._take_changes(describe_edit(self._blobs, "edit", changes), changes)
        self._scanner.accept(changes)
        for path in paths.difference(*self._edits.values()):
            del self._before_edit[path]

    def _record_commands(self) -> None:
        """Record what the commands in flight have changed so far."""
        cause: Literal["command", "check"] = "check" if self._commands == {_CHECK} else "command"
        scan = self._scanner.scan()
        found = attribute(self._scanner, scan, cause, self._ledger, self._listing, is_alone=self._is_alone)
        self._take_changes(found.edited, scan.changes)
        if found.left_by_check:
            self._record(events.ChecksLeft(tuple(found.left_by_check)))
        self._note_outside(_changes_to(found.users, scan), during_check=False)
        self._note_outside(_changes_to(found.left_by_check, scan), during_check=True)
        self._name_what_is_too_large()

    def _reclaim(self, changes: list[FileChange]) -> None:
        """Record the return of work that vanished during a command, as it does with `git stash` and a later `pop`."""
        opposites = {change.reversed() for change in changes if change.path in self._ledger.own_files}
        if not opposites:
            return
        during_commands = [edit for edit in self._ledger.edits if edit.cause in ("command", "check")]
        vanished = opposites.intersection(change for edit in during_commands for change in edit.changes)
        written = {(change.path, change.new) for change in self._ledger.work_between(0)}
        returned = [change.reversed() for change in vanished if (change.path, change.old) in written]
        self._take_changes(describe_edit(self._blobs, "command", returned), returned)

    def _take_changes(self, edited: events.Edited | None, changes: list[FileChange]) -> None:
        if edited:
            unplanned = tuple(change.path for change in edited.changes if not self._listing.covers(change.path))
            self._record(msgspec.structs.replace(edited, unplanned=unplanned))
        for change in changes:
            if change.path in self._before_edit:
                self._before_edit[change.path] = change.new

    def _note_outside(self, changes: Iterable[FileChange], *, during_check: bool) -> None:
        self.outside_edits += [OutsideEdit(change, during_check) for change in changes]

    def _name_what_is_too_large(self) -> None:
        too_large = sorted(self._scanner.state.too_large - self._too_large)
        if too_large:
            self._too_large.update(too_large)
            message = f"too large to keep a copy of, so `undo` does not cover {list_some(too_large)}"
            self._record(events.Noted(Finding("warning", "too-large", None, replace_surrogates(message))))

    def _save_calls_in_flight(self) -> None:
        if not (self._commands or self._edits):
            self._folder.calls_in_flight.unlink(missing_ok=True)
            return
        tree = self._scanner.state if self._commands else None
        listing = None if self._is_alone else self._listing
        CallsInFlight(self._ledger.checkpoint, self._before_edit, tree, listing).save(self._folder)


def _changes_to(paths: Iterable[str], scan: Scan) -> list[FileChange]:
    wanted = set(paths)
    return [change for change in scan.changes if change.path in wanted]


class CallsInFlight(msgspec.Struct):
    """What the tree was like when the calls now running began. It is on disk in case planexec is killed."""

    checkpoint: int
    files: dict[str, Version | None]
    tree: TreeState | None
    listing: Listing | None = None
    """None if nobody else works in the tree."""

    def save(self, folder: RunFolder) -> None:
        replace_bytes(folder.calls_in_flight, lines.encode(self))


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
    by_commands = Scan([change for change in scan.changes if change.path not in users], [])
    listing = calls.listing or Listing()
    entries = [
        attribute(scanner, by_commands, "command", journal.ledger, listing, is_alone=calls.listing is None).edited,
        describe_edit(blobs, "edit", [change for change in edits if change.path not in users]),
    ]
    for edited in filter(None, entries):
        journal.add(edited)
    folder.calls_in_flight.unlink()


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
