"""Looks at the tree around each of the run's tool calls and checks, and writes down what changed."""

import threading
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from typing import Literal, NamedTuple

import msgspec

from planexec import events
from planexec.changes import FileChange, Version
from planexec.files import replace_bytes, replace_surrogates
from planexec.results import Finding
from planexec.spelling import list_some
from planexec.store import lines
from planexec.store.ledger import Ledger
from planexec.store.runs import RunFolder
from planexec.workspace.attribution import Listing, attribute, attribute_to_background, describe_edit
from planexec.workspace.blobs import Blobs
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
        self.seen_during_check: list[FileChange] | None = None
        """Set it to a list while a check runs that is not recorded as a call. It gets all that changes meanwhile."""
        self._folder = folder
        self._blobs = blobs
        self._ledger = ledger
        self._record = record
        self._is_alone = is_alone
        self._lock = threading.RLock()
        self._scanner = Scanner(blobs)
        self._listing = Listing()
        self._commands: set[str] = set()
        self._has_background = False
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
                if self._commands or self._has_background:
                    self.catch_up()  # or what they have done to this file would pass for the user's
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

    def begin_background(self) -> None:
        """Note that a command, which is about to end, leaves something running."""
        with self._lock:
            self._has_background = True

    def end_background(self) -> None:
        with self._lock:
            self.catch_up()
            self._has_background = False
            self._save_calls_in_flight()

    def catch_up(self) -> None:
        """Take in what has changed since the last look."""
        with self._lock:
            if self._commands:
                self._record_commands()
            else:
                self._look_between_calls()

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

    def _look_between_calls(self) -> None:
        during_check = self.seen_during_check is not None
        changes = self._scanner.catch_up()
        if self.seen_during_check is not None:
            self.seen_during_check += changes
        not_ignored = [change for change in changes if change.path not in self._scanner.state.saved]
        if self._has_background:
            self._record_background(changes, during_check=during_check)
        else:
            self._reclaim(not_ignored)
        self._note_outside(not_ignored, during_check=during_check)

        self._scanner.renew()
        self._name_what_is_too_large()
        if self._has_background:
            self._save_calls_in_flight()

    def _record_background(self, changes: list[FileChange], *, during_check: bool) -> None:
        changes = [change for change in changes if change.path not in self._before_edit]
        edited = attribute_to_background(
            self._scanner, changes, self._ledger, self._listing, is_alone=self._is_alone, during_check=during_check
        )
        self._take_changes(edited, changes)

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
        may_write_anywhere = self._commands or self._has_background
        if not (may_write_anywhere or self._edits):
            self._folder.calls_in_flight.unlink(missing_ok=True)
            return
        calls = CallsInFlight(
            checkpoint=self._ledger.checkpoint,
            files=self._before_edit,
            tree=self._scanner.state if may_write_anywhere else None,
            listing=None if self._is_alone else self._listing,
            is_only_background=self._has_background and not self._commands,
        )
        calls.save(self._folder)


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
    is_only_background: bool = False

    def save(self, folder: RunFolder) -> None:
        replace_bytes(folder.calls_in_flight, lines.encode(self))
