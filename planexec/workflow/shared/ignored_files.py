"""The user's files that git ignores, of which a run keeps no copy, and how confined commands are kept from them."""

import threading
from collections.abc import Collection, Iterable

import anyio

from planexec.paths import is_within
from planexec.sandbox import ignored
from planexec.spelling import list_some
from planexec.store.journal import Journal
from planexec.store.workspace.scanner import MAX_IGNORED_BYTES
from planexec.store.workspace.workspace import Workspace


class IgnoredFiles:
    def __init__(self, journal: Journal, workspace: Workspace) -> None:
        self._journal = journal
        self._workspace = workspace
        self._lock = threading.Lock()
        self._selected_from: frozenset[str] = frozenset()
        self._read_only: list[str] = []
        self._copied: set[str] = set()

    def read_only(self) -> list[str]:
        """Return the paths that a confined command must not write, as of the last scan. Call it inside `in_thread`."""
        ledger = self._journal.ledger
        unguarded = self._select(ledger.created | ledger.unsaved | ledger.check_artifacts)
        if unguarded:
            message = f"too many ignored files to guard or to copy; a command could change {list_some(unguarded)}"
            anyio.from_thread.run_sync(self._journal.note, "unguarded", message)
        return self._read_only

    def _select(self, made: Collection[str]) -> list[str]:
        """Choose anew if the ignored files have changed. Return any that are then neither read-only nor copied."""
        with self._lock:
            unsaved = self._workspace.tracker.unsaved_paths().difference(made)
            if unsaved == self._selected_from:
                return []
            self._selected_from = unsaved
            users = [path for path in unsaved if not is_within(path, made)]
            # A build must be able to replace its old output, so that is copied instead of guarded.
            self._keep_copies(filter(ignored.is_usual_output, users))
            selection = ignored.select(self._workspace.project, [path for path in users if path not in self._copied])
            self._read_only = selection.read_only
            return self._keep_copies(selection.left_over)

    def _keep_copies(self, paths: Iterable[str]) -> list[str]:
        """Have the workspace keep these files, so that `undo` can bring them back. Return those that it cannot."""
        room = MAX_IGNORED_BYTES
        files = []
        others = []
        for path in sorted(set(paths) - self._copied):
            place = self._workspace.project.root / path
            if place.is_file() and place.stat().st_size <= room:
                room -= place.stat().st_size
                files.append(path)
            else:
                others.append(path)
        if files:
            self._workspace.tracker.watch(files)
            self._copied.update(files)
        return others
