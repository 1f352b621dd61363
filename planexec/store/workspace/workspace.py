"""The working tree as a run sees it. Its methods block, so a running workflow calls them in a thread."""

import tempfile
from collections.abc import Callable, Collection, Iterable
from pathlib import Path
from typing import NamedTuple

from planexec import events
from planexec.changes import FileChange, Version
from planexec.errors import Status, Stop
from planexec.project import Project
from planexec.store.journal import Journal
from planexec.store.workspace import merge, restore
from planexec.store.workspace.blobs import Blobs
from planexec.store.workspace.patch import unified_diff
from planexec.store.workspace.tracker import EditTracker


class Reversal(NamedTuple):
    """What it would take to remove some changes from the tree as it is now."""

    changes: list[FileChange]
    conflicts: list[str]
    """Files in which someone has since changed the same lines."""
    obstacles: list[str]
    """Someone else's files, which stand where a file has to be put back."""


class Workspace:
    def __init__(
        self, journal: Journal, record: Callable[[events.Event], None] | None = None, project: Project | None = None
    ) -> None:
        """`record` stands in for `journal.add`, and `project` for the tree that the run works in."""
        self.project = project or journal.setup.project
        self.ledger = journal.ledger
        self.blobs = Blobs(self.project, journal.folder.snapshots)
        self._folder = journal.folder
        self.record = record or journal.add
        self.tracker = EditTracker(journal.folder, self.blobs, self.ledger, self.record)

    def changes(self, start: int = 0, end: int | None = None) -> list[FileChange]:
        """Return what the run changed between two checkpoints, apart from ticking the plan."""
        return merge.net_changes(self.blobs, self.ledger.work_between(start, end))

    def all_changes(self) -> list[FileChange]:
        """Return all that the run has changed."""
        return merge.net_changes(self.blobs, self.ledger.changes_between(0))

    def work_on_the_plan(self) -> list[FileChange]:
        """Return what executors have changed, in this run and in the unfinished one that it carries on."""
        changes = [*self.ledger.inherited, *self.ledger.work_between(0)]
        return merge.net_changes(self.blobs, [change for change in changes if change.path in self.ledger.worked_on])

    def diff(self, changes: Collection[FileChange]) -> str:
        return unified_diff(self.blobs, changes)

    def read_without_the_runs_edits(self, path: str) -> bytes | None:
        """Return a file as the user has it, or None if it is gone."""
        current = self.blobs.add_file(path)
        if current is None:
            return None
        history = merge.by_file(self.ledger.changes_between(0)).get(path, [])
        return self.blobs.read(merge.revert(self.blobs, history, current).version or current)

    def tick_plan(self, path: str, tick: Callable[[bytes], bytes]) -> None:
        """Rewrite the plan's file with `tick`, as one of the run's changes."""
        old = self.blobs.add_file(path)
        if old is None or old.is_link:
            return
        new = Version(old.mode, self.blobs.add(tick(self.blobs.read(old))))
        if new != old:
            self.restore(events.Edited("ticks", (FileChange(path, old, new),)))

    def roll_back(self, checkpoint: int) -> None:
        """Take back the work done since a checkpoint. The user's edits stay, and a copy is kept of all that goes."""
        reversal = self.plan_reversal(self.ledger.work_between(checkpoint))
        copies = self.keep_copies(reversal.changes)
        self.restore(events.Edited("rollback", tuple(reversal.changes), copies=copies))

    def plan_reversal(self, changes: Iterable[FileChange], *, force: bool = False) -> Reversal:
        """Work out how to take `changes` back. With `force`, later edits to the same lines go too."""
        needed = []
        conflicts = []
        for path, history in merge.by_file(changes).items():
            current = self.blobs.add_file(path)
            starting_from = current
            is_at_odds = not merge.revert(self.blobs, history[-1:], current).is_clean
            if is_at_odds and path in self.ledger.byproducts:
                continue  # a build or a server has written it since, and it is no longer the run's
            if is_at_odds:
                conflicts.append(path)
            if is_at_odds and force:
                starting_from = history[-1].new
            wanted = merge.revert(self.blobs, history, starting_from).version
            if wanted != current:
                needed.append(FileChange(path, current, wanted))
        blocked = restore.obstacles(self.project.root, needed)
        possible = [change for change in needed if change.path not in blocked]
        return Reversal(possible, conflicts, sorted(set(blocked.values())))

    def keep_copies(self, changes: Iterable[FileChange]) -> str | None:
        """Save the files that `changes` will replace as plain files in a new folder, and return the folder."""
        replaced = {change.path: change.old for change in changes if change.old}
        if not replaced:
            return None
        self._folder.discarded.mkdir(exist_ok=True)
        folder = Path(tempfile.mkdtemp(dir=self._folder.discarded, prefix=f"{self.ledger.checkpoint}-"))
        for path, version in replaced.items():
            restore.write_file(folder / path, version, self.blobs.read(version))
        return str(folder)

    def restore(self, outcome: events.Restored) -> None:
        """Make the changes of `outcome` in the tree and record it, or change nothing."""
        for change in outcome.changes:
            self.blobs.read(change.new)  # find a damaged copy before anything is touched
        self.record(events.Restoring(outcome))
        try:
            restore.apply_all(self.blobs, outcome.changes)
        except OSError as error:
            self.record(events.Restoring(None))
            cause = f"No file was changed, because {error.filename} could not be replaced: {error.strerror}."
            raise Stop(Status.FAILED, cause, "Mend that, and run the command again.") from None
        self.record(outcome)

    def finish_restoring(self) -> bool:
        """Finish a restore that a kill cut short, and say whether there was one."""
        outcome = self.ledger.unfinished_restore
        if outcome is None or not self.project.root.is_dir():
            return False
        restore.apply_remaining(self.blobs, outcome.changes)
        self.record(outcome)
        return True
