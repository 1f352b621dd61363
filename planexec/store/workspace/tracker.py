"""Tells the run's edits from the user's: a change is the run's only if it came about during one of its tool calls."""

import threading
from collections.abc import Callable, Collection, Iterable

from planexec import events
from planexec.changes import FileChange, Version
from planexec.store.runs import RunFolder
from planexec.store.state.ledger import Ledger
from planexec.store.workspace.recording import describe_edit
from planexec.store.workspace.recovery import CallsInFlight
from planexec.store.workspace.scanner import Scanner


class EditTracker:
    """Subagents work side by side, so calls may overlap and may come from several threads."""

    def __init__(
        self, folder: RunFolder, scanner: Scanner, ledger: Ledger, record: Callable[[events.Event], None]
    ) -> None:
        self._folder = folder
        self._blobs = scanner.blobs
        self._ledger = ledger
        self._record = record
        self._lock = threading.RLock()
        self._scanner = scanner
        self._commands: set[str] = set()
        self._edits: dict[str, str] = {}
        self._before_edit: dict[str, Version | None] = {}

    def begin(self, call: str, path: str | None) -> None:
        """Note that a tool call is about to write the file `path` or, without one, may write anywhere."""
        with self._lock:
            if path is None:
                if not self._commands:
                    self._scanner.catch_up()
                self._commands.add(call)
            else:
                if self._commands:
                    self._record_commands()  # or what they have done to this file would pass for the user's
                self._before_edit.setdefault(path, self._blobs.add_file(path))
                self._edits[call] = path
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

    def catch_up(self) -> list[str]:
        """Take in what someone else has changed, and return those paths."""
        with self._lock:
            if not self._commands:
                return self._scanner.catch_up()
            self._record_commands()
            return []

    def watch(self, paths: Iterable[str]) -> None:
        """Look at these files around every command, even where they are ignored."""
        with self._lock:
            self.catch_up()
            self._scanner.watch(paths)

    def record_checks_changes(self, tracked: Collection[str]) -> None:
        """Count what has changed since `catch_up` as the checks' doing, and as the run's where git tracks it."""
        with self._lock:
            changes = self._scanner.scan().changes
            self._record_changes("check", [change for change in changes if change.path in tracked])
            artifacts = tuple(change.path for change in changes if change.path not in tracked)
            if artifacts:
                self._record(events.ChecksLeft(artifacts))

    def unsaved_paths(self) -> frozenset[str]:
        """Return the files and folders whose loss could not be undone."""
        with self._lock:
            return frozenset(self._scanner.state.ignored | self._scanner.state.unwatched)

    def _record_edit(self, path: str) -> None:
        change = FileChange(path, self._before_edit[path], self._blobs.add_file(path))
        if change.old != change.new:
            self._record_changes("edit", [change])
            self._scanner.accept([change])
        if path not in self._edits.values():
            del self._before_edit[path]

    def _record_commands(self) -> None:
        """Record what the commands in flight have changed so far."""
        scan = self._scanner.scan()
        self._record_changes("command", scan.changes, ignored=scan.ignored, unsaved=scan.unsaved)

    def _record_changes(
        self,
        cause: events.EditCause,
        changes: list[FileChange],
        *,
        ignored: Collection[str] = (),
        unsaved: Collection[str] = (),
    ) -> None:
        edited = describe_edit(self._blobs, cause, changes, ignored=ignored, unsaved=unsaved)
        if edited:
            self._record(edited)
        for change in changes:
            if change.path in self._before_edit:
                self._before_edit[change.path] = change.new

    def _save_calls_in_flight(self) -> None:
        if not (self._commands or self._edits):
            self._folder.calls_in_flight.unlink(missing_ok=True)
            return
        tree = self._scanner.state if self._commands else None
        CallsInFlight(self._ledger.checkpoint, self._before_edit, tree).save(self._folder)
