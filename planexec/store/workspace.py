"""What a run has done to its working tree."""

from collections.abc import Callable, Collection
from functools import cached_property
from os import fsdecode
from typing import Literal

from planexec import events as e
from planexec.project import Project
from planexec.store.record import Record
from planexec.store.runs import RunFolder
from planexec.store.snapshots import ABSENT, Change, Snapshot, Snapshots, is_within


class Workspace:
    def __init__(self, folder: RunFolder, record: Record, emit: Callable[[e.Event], None]) -> None:
        self._folder, self.record, self.emit = folder, record, emit
        self.project = Project((record.worktree or record.started).workdir)

    @classmethod
    def of(cls, folder: RunFolder) -> "Workspace":
        """Of a run that this process is not conducting."""
        record = folder.record()

        def emit(event: e.Event) -> None:
            folder.append(event)
            record.apply(event)

        return cls(folder, record, emit)

    def move_to(self, worktree: e.WorktreeMade) -> None:
        self.emit(worktree)
        self.project = Project(worktree.workdir)

    @cached_property
    def snapshots(self) -> Snapshots:
        return Snapshots(self.project, self._folder.snapshots)

    @property
    def before(self) -> Snapshot:
        return self.snapshots.load(self.record.snapshots["before"])

    @property
    def after(self) -> Snapshot:
        return self.snapshots.load(self.record.snapshots.get("after") or self.record.snapshots["before"])

    def changes(self) -> list[Change]:
        """From the start of execution to the latest snapshot."""
        return self.snapshots.changes(self.before, self.after) if self.record.executing else []

    def work(self, planned: Collection[str] = ()) -> list[Change]:
        """The changes, less what the checks wrote."""
        litter = self.record.litter

        def is_litter(change: Change) -> bool:
            is_output = change.old.mode == ABSENT and change.path not in planned
            return change.path in litter and (is_output or change.new.blob == litter[change.path])

        return [change for change in self.changes() if not is_litter(change)]

    def written_beyond_the_snapshot(self, paths: Collection[str]) -> list[str]:
        """Of files that are ignored or in another repository, only the time of their last change can be known."""
        unheld, began = set(map(fsdecode, self.after.unheld)), self.record.execution_began
        return [path for path in dict.fromkeys(paths) if is_within(path, unheld) and self._changed_at(path) > began]

    def patch(self, changes: Collection[Change]) -> str:
        return self.snapshots.patch(self.before, changes) if changes else ""

    def diff(self) -> str:
        """What the run changed."""
        if not self.record.tree_settled and not self._folder.is_running():
            self.settle()
        return self.patch(self.work(self.record.result.changed))

    def settle(self) -> None:
        """A run that was killed took no last snapshot. Its work is whatever changed before its processes ended."""
        if not self.record.executing or self.record.tree_settled or not self.project.root.is_dir():
            return
        stamps = (self._folder.journal, self._folder.last_active)
        ended, now = max(path.stat().st_ctime for path in stamps if path.exists()), self.snapshots.take()
        ours = [change for change in self.snapshots.changes(self.after, now) if self._changed_at(change.path) <= ended]
        self.adopt("after", now, ours)

    def leave_out_the_users_edits(self, now: Snapshot) -> None:
        """What changed while the run was stopped is the user's, so the baseline takes it in."""
        ours, theirs = {change.path for change in self.changes()}, self.snapshots.changes(self.after, now)
        if shared := tuple(change.path for change in theirs if change.path in ours):
            self.emit(e.Intervened(shared))
        self.adopt("before", now, [change for change in theirs if change.path not in ours])
        self.emit(e.Snapshotted("after", now.id))

    def adopt(self, moment: Literal["before", "after"], source: Snapshot, changes: Collection[Change]) -> None:
        base = self.before if moment == "before" else self.after
        self.emit(e.Snapshotted(moment, self.snapshots.graft(base, source, changes).id))

    def _changed_at(self, path: str) -> float:
        try:
            return (self.project.root / path).lstat().st_ctime
        except OSError:
            return 0.0
