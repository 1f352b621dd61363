"""Tells the run's edits from the user's: a change is the run's only if it came about during one of its tool calls."""

import json
import os
import threading
import time
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from pathlib import Path

import msgspec

from planexec import events
from planexec.changes import FileChange, Version
from planexec.files import replace_bytes
from planexec.store.runs import RunFolder
from planexec.store.state.ledger import Ledger
from planexec.store.workspace.blobs import Blobs
from planexec.store.workspace.scanner import Scan, Scanner, TreeState

_GUARD_SECONDS = 3
"""How long the guard may need to end a killed run's processes."""


class CallsInFlight(msgspec.Struct):
    """What the tree was like when the calls now running began. It is on disk in case planexec is killed."""

    checkpoint: int
    files: dict[str, Version | None]
    tree: TreeState | None

    def save(self, folder: RunFolder) -> None:
        replace_bytes(folder.calls_in_flight, json.dumps(msgspec.to_builtins(self)).encode())


class EditTracker:
    """Subagents work side by side, so calls may overlap and may come from several threads."""

    def __init__(self, folder: RunFolder, blobs: Blobs, ledger: Ledger, record: Callable[[events.Event], None]) -> None:
        self._folder = folder
        self._blobs = blobs
        self._ledger = ledger
        self._record = record
        self._lock = threading.RLock()
        self._scanner = Scanner(blobs)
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
                self._before_edit.setdefault(path, self._blobs.add_file(path))
                self._edits[call] = path
            self._save_calls_in_flight()

    def end(self, call: str) -> None:
        """Record what a tool call has changed."""
        with self._lock:
            if call in self._commands:
                self._record_scan(self._scanner.scan())
                self._commands.remove(call)
            elif call in self._edits:
                self._record_edit(self._edits.pop(call))
            self._save_calls_in_flight()

    def catch_up(self) -> list[str]:
        """Take in what someone else has changed, and return those paths."""
        with self._lock:
            return self._scanner.catch_up()

    def watch(self, paths: Iterable[str]) -> None:
        """Look at these files around every command, even where they are ignored."""
        with self._lock:
            self._scanner.catch_up()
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

    def recover(self) -> None:
        """Record what a killed run's last calls did, which is whatever changed before its processes ended."""
        if not self._folder.calls_in_flight.exists() or not self._blobs.project.root.is_dir():
            return
        calls = msgspec.convert(json.loads(self._folder.calls_in_flight.read_bytes()), CallsInFlight)
        ended = self._when_processes_ended()
        recorded = self._ledger.changes_between(calls.checkpoint)
        before = calls.files | {change.path: change.new for change in recorded if change.path in calls.files}
        found = {path: FileChange(path, old, self._blobs.add_file(path)) for path, old in before.items()}
        ignored: list[str] = []
        if calls.tree:
            scanner = Scanner(self._blobs, calls.tree)
            scanner.accept([*recorded, *found.values()])
            scan = scanner.scan()
            found |= {change.path: change for change in scan.changes}
            ignored = scan.ignored
        ours = [change for change in found.values() if self._changed_at(change.path) <= ended]
        self._record_changes("command", ours, ignored=ignored)
        self._folder.calls_in_flight.unlink()

    def _record_edit(self, path: str) -> None:
        change = FileChange(path, self._before_edit[path], self._blobs.add_file(path))
        if change.old != change.new:
            self._record_changes("edit", [change])
            self._scanner.accept([change])
        if path not in self._edits.values():
            del self._before_edit[path]

    def _record_scan(self, scan: Scan) -> None:
        self._record_changes("command", scan.changes, ignored=scan.ignored, unsaved=scan.unsaved)

    def _record_changes(
        self,
        cause: events.EditCause,
        changes: list[FileChange],
        *,
        ignored: Collection[str] = (),
        unsaved: Collection[str] = (),
    ) -> None:
        changes = [change for change in changes if change.old != change.new]
        if not (changes or unsaved):
            return
        self._blobs.copy_borrowed(change.old for change in changes)
        self._record(events.Edited(cause, tuple(changes), tuple(ignored), tuple(unsaved)))
        for change in changes:
            if change.path in self._before_edit:
                self._before_edit[change.path] = change.new

    def _save_calls_in_flight(self) -> None:
        if not (self._commands or self._edits):
            self._folder.calls_in_flight.unlink(missing_ok=True)
            return
        tree = self._scanner.state if self._commands else None
        CallsInFlight(self._ledger.checkpoint, self._before_edit, tree).save(self._folder)

    def _when_processes_ended(self) -> float:
        began = self._folder.calls_in_flight.stat().st_mtime
        deadline = time.time() + _GUARD_SECONDS
        while _modified_at(self._folder.last_active) < began and time.time() < deadline:
            time.sleep(0.05)
        return max(began, _modified_at(self._folder.last_active))

    def _changed_at(self, path: str) -> float:
        """Return when a file last changed. One that is gone counts as the run's: bringing it back loses nothing."""
        with suppress(OSError):
            return os.lstat(self._blobs.project.root / path).st_ctime
        return 0.0


def _modified_at(file: Path) -> float:
    return file.stat().st_mtime if file.exists() else 0.0
