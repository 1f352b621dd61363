"""The working tree as a run sees it. Its methods block, so a running workflow calls them in a thread."""

from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple

from planexec import events
from planexec.changes import FileChange, Version
from planexec.project import Project
from planexec.store.journal import Journal
from planexec.store.workspace import copies, merge, restore
from planexec.store.workspace.blobs import Blobs
from planexec.store.workspace.outside_edits import RememberingScanner
from planexec.store.workspace.patch import unified_diff
from planexec.store.workspace.tracker import EditTracker


class Reversal(NamedTuple):
    """What it would take to remove some changes from the tree as it is now."""

    changes: list[FileChange]
    conflicts: list[str]
    """Files in which someone has since changed the same lines."""
    obstacles: list[str]
    """Someone else's files, which stand where a file has to be put back."""

    def forced_changes(self) -> list[FileChange]:
        """Return the changes to the files that are in conflict."""
        conflicts = set(self.conflicts)
        return [change for change in self.changes if change.path in conflicts]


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
        # A worktree's ignored files are copies of the user's, and `apply` must carry any change to them.
        self.scanner = RememberingScanner(self.blobs, keeps_ignored=journal.setup.started.worktree)
        self.tracker = EditTracker(journal.folder, self.scanner, self.ledger, self.record)
        self._latest_diff: tuple[list[FileChange], str] = ([], "")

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
        """Return the changes as a unified diff. Judging asks for the same one several times, so the latest is kept."""
        compared, diff = self._latest_diff
        if compared != list(changes):
            diff = unified_diff(self.blobs, changes)
            self._latest_diff = (list(changes), diff)
        return diff

    def read_without_the_runs_edits(self, path: str) -> bytes | None:
        """Return a file as the user has it, or None if it is gone."""
        current = self.blobs.add_file(path)
        if current is None:
            return None
        history = merge.by_file(self.ledger.changes_between(0)).get(path)
        if history is None:
            return self.blobs.read(current)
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
        earlier = self.earlier_versions(checkpoint, reversal.conflicts)
        folder = self.keep_copies(reversal.changes, earlier)
        self.restore(events.Edited("rollback", tuple(reversal.changes), copies=folder))

    def plan_reversal(self, changes: Iterable[FileChange], *, force: bool = False) -> Reversal:
        """Work out how to take `changes` back. With `force`, others' edits to the same lines go too."""
        needed = []
        conflicts = []
        for path, history in merge.by_file(changes).items():
            current = self._current_version(path)
            wanted, is_clean = merge.revert(self.blobs, history, current, force=force)
            if not is_clean and path in self.ledger.byproducts:
                continue  # a build or a server has written it since, and it is no longer the run's
            if not is_clean:
                conflicts.append(path)
            if wanted != current:
                needed.append(FileChange(path, current, wanted))
        blocked = restore.obstacles(self.project.root, needed)
        possible = [change for change in needed if change.path not in blocked]
        return Reversal(possible, conflicts, sorted(set(blocked.values())))

    def earlier_versions(self, checkpoint: int, conflicts: Collection[str]) -> dict[str, Version]:
        """Return the versions since a checkpoint that may hold text of the user's which no reversal brings back."""
        overwritten = copies.overwritten_after_commands(self.blobs, self.ledger, checkpoint)
        return overwritten | copies.before_each_edit(self.ledger, checkpoint, set(conflicts))

    def keep_copies(self, changes: Iterable[FileChange], earlier: dict[str, Version] | None = None) -> str | None:
        """Save the files that `changes` will replace, and any `earlier_versions`, in a new folder. Return it."""
        versions = copies.replaced_by(changes) | (earlier or {})
        return copies.save(self.blobs, self._folder.discarded, self.ledger.checkpoint, versions)

    def restore(self, outcome: events.Restored) -> None:
        """Make the changes of `outcome` in the tree and record it, or change nothing."""
        writing = restore.Restore(self.blobs, outcome.changes)
        writing.prepare()
        self.record(events.Restoring(outcome))
        self.scanner.expect(outcome.changes)
        try:
            writing.write()
        except restore.NothingWritten:
            self.record(events.Restoring(None))
            raise
        self.record(outcome)

    def finish_restoring(self) -> bool:
        """Settle a restore during which planexec was killed. Say whether it was made; if not, none of it is left."""
        outcome = self.ledger.unfinished_restore
        if outcome is None or not self.project.root.is_dir():
            return False
        writing = restore.Restore(self.blobs, outcome.changes)
        if not outcome.changes or writing.was_finished():
            self.record(outcome)
            return True
        writing.back_out()
        self.record(events.Restoring(None))
        return False

    def _current_version(self, path: str) -> Version | None:
        try:
            return self.blobs.add_file(path)
        except OSError as error:
            raise restore.NothingWritten(path, str(error.strerror)) from None
