"""What a run has done to its working tree, and taking that back."""

from collections.abc import Callable, Collection
from functools import cached_property
from os import fsdecode

from planexec import events as e
from planexec.errors import Invalid, Status, Stop
from planexec.project import Project
from planexec.store.record import Record
from planexec.store.runs import RunFolder
from planexec.store.snapshots import ABSENT, Change, Snapshot, Snapshots, is_within


class Workspace:
    def __init__(self, folder: RunFolder, record: Record, emit: Callable[[e.Event], None]) -> None:
        self._folder, self.record, self._emit = folder, record, emit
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
        self._emit(worktree)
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

    def unheld_among(self, paths: Collection[str]) -> set[str]:
        unheld = set(map(fsdecode, self.after.unheld))
        return {path for path in paths if is_within(path, unheld)}

    def patch(self, changes: Collection[Change]) -> str:
        return self.snapshots.patch(self.before, changes) if changes else ""

    def diff(self) -> str:
        """What the run changed."""
        if self.record.executing and not self.record.tree_settled and not self._folder.is_running():
            self._emit(e.Snapshotted("after", self.snapshots.take().id))  # it was killed
        return self.patch(self.work(self.record.result.changed))

    def leave_out_the_users_edits(self, now: Snapshot) -> None:
        """What changed while the run was stopped is the user's, so the baseline takes it in."""
        ours = {change.path for change in self.changes()}
        theirs = [change for change in self.snapshots.changes(self.after, now) if change.path not in ours]
        self._emit(e.Snapshotted("before", self.snapshots.graft(self.before, now, theirs).id))
        self._emit(e.Snapshotted("after", now.id))

    def undo(self) -> list[str]:
        """Restore the files that the run changed; or, if it is undone already, bring its work back."""
        record, snapshots = self.record, self.snapshots
        if record.executing and not self.project.root.is_dir():
            raise Invalid(f"{self.project.root} is gone.", f"`planexec show {self._folder.id} --diff` has the changes.")
        now = snapshots.take() if record.executing else None
        if now and not record.tree_settled:
            self._emit(e.Snapshotted("after", now.id))  # it was killed
        if not (now and (paths := {change.path for change in self.changes()})):
            raise Invalid(f"Run {self._folder.id} changed no file.", "`planexec runs` lists the others.")

        expected, target = (self.before, self.after) if record.result.undone else (self.after, self.before)
        needed = [change for change in snapshots.changes(now, target, everything=True) if change.path in paths]
        touched = {change.path for change in snapshots.changes(expected, now)} | set(map(fsdecode, now.unheld))
        wanted = {change.path for change in needed}
        # A path can also stand in the way as a folder of another, or inside one.
        conflicts = {path for path in touched if is_within(path, wanted)}
        folders = {
            path
            for path in touched
            if not (self.project.root / path).is_dir() or (self.project.root / path).is_symlink()
        }
        conflicts |= {path for path in wanted if is_within(path, folders - paths)}
        conflicts |= {c.path for c in needed if c.old.mode == ABSENT and (self.project.root / c.path).is_file()}
        if blocking := sorted(conflicts - (record.litter.keys() - set(record.result.changed))):
            cause = f"Nothing was restored, because these have changed since: {', '.join(blocking)}."
            raise Stop(Status.FAILED, cause, f"`planexec show {self._folder.id} --diff` shows what the run did.")
        restored = [change for change in needed if change.path not in conflicts]
        snapshots.restore(target, restored)
        self._emit(e.Undone(not record.result.undone))
        return [change.path for change in restored]
