"""What the user's git hooks make of the run's files, as a formatter does, becomes part of the run's work.

Otherwise it would pass for the user's own edit to the run's lines, and hold up the next `commit` or `undo`.
"""

from collections.abc import Iterable

from msgspec.structs import replace

from planexec import events
from planexec.changes import FileChange
from planexec.store.journal import Journal
from planexec.store.workspace.blobs import Blobs


class HookWatch:
    def __init__(self, journal: Journal, paths: Iterable[str]) -> None:
        """Look at the files before any hook runs. `journal` is the last of the family's."""
        self._journal = journal
        self._blobs = Blobs.of_run(journal.setup.origin, journal.folder)
        self._before = self._blobs.add_files(sorted(paths))

    def record_rewrites(self) -> list[str]:
        """Put what has changed since in the run's ledger, and return those paths."""
        after = self._blobs.add_files(self._before)
        changes = [FileChange(path, old, after[path]) for path, old in self._before.items() if after[path] != old]
        applied = self._journal.ledger.last_apply
        if changes and applied:
            self._journal.add(replace(applied, changes=(*applied.changes, *changes)))
        elif changes:
            self._journal.add(events.Edited("hook", tuple(changes)))
        return [change.path for change in changes]
