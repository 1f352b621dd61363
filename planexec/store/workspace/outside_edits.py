"""Remembers the changes to the tree that the run did not make, whichever caller's scan came upon them."""

from collections.abc import Iterable
from typing import NamedTuple

from planexec.changes import FileChange, Version
from planexec.store.workspace.blobs import Blobs
from planexec.store.workspace.scanner import Scanner


class OutsideEdit(NamedTuple):
    path: str
    during_check: bool
    """A check was running, and so may have made it."""


class RememberingScanner(Scanner):
    def __init__(self, blobs: Blobs, *, keeps_ignored: bool) -> None:
        super().__init__(blobs, keeps_ignored=keeps_ignored)
        self.outside_edits: list[OutsideEdit] = []
        self.is_check_running = False
        self._expected: dict[str, Version | None] = {}

    def expect(self, changes: Iterable[FileChange]) -> None:
        """Note that planexec itself is about to make these changes."""
        for change in changes:
            self._expected[change.path] = change.new

    def catch_up(self) -> list[str]:
        changed = super().catch_up()
        for path in changed:
            is_ours = path in self._expected and self._expected.pop(path) == self.blobs.add_file(path)
            if not is_ours:
                self.outside_edits.append(OutsideEdit(path, self.is_check_running))
        return changed
