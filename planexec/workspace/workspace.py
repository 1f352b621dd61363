"""The working tree as a run sees it. Its methods block, so a running workflow calls them in a thread."""

import os
from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple

from planexec import events
from planexec.changes import FileChange, LineCount, Version
from planexec.disk import Disk
from planexec.errors import Invalid
from planexec.project import Project
from planexec.results import Coverage, Result
from planexec.store import locks
from planexec.store.journal import Journal
from planexec.store.runs import RunFolder
from planexec.store.state import RunState
from planexec.workspace import merge, old_snapshots, restore, tracker
from planexec.workspace.blobs import Blobs
from planexec.workspace.diff import count_lines, unified_diff
from planexec.workspace.restore import (
    before_each_edit,
    overwritten_after_commands,
    versions_replaced_by,
    write_plain_copies,
)
from planexec.workspace.tracker import EditTracker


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


def _refuse_to_record(event: events.Event) -> None:
    raise AssertionError(f"a workspace that is open for reading was to record {event}")


class Workspace:
    def __init__(
        self,
        state: RunState,
        record: Callable[[events.Event], None] = _refuse_to_record,
        project: Project | None = None,
    ) -> None:
        """`record` adds to the run's journal, and `project` stands in for the tree that the run works in."""
        self.project = project or state.setup.project
        self.ledger = state.ledger
        self.blobs = Blobs.of_run(self.project, state.folder)
        self._folder = state.folder
        self.record = record
        is_alone = state.setup.started.worktree or _is_in_ci()
        self.tracker = EditTracker(state.folder, self.blobs, self.ledger, self.record, is_alone=is_alone)
        self._started_at = state.setup.started.at
        self._latest_counts: tuple[list[FileChange], dict[str, LineCount]] = ([], {})

    def changes(self, start: int = 0, end: int | None = None, *, with_unclaimed: bool = False) -> list[FileChange]:
        """Return what the run changed between two checkpoints, apart from ticking the plan."""
        return merge.net_changes(self.blobs, self.ledger.work_between(start, end, with_unclaimed=with_unclaimed))

    def all_changes(self, *, with_unclaimed: bool = False) -> list[FileChange]:
        """Return all that the run has changed."""
        return merge.net_changes(self.blobs, self.ledger.own_changes(with_unclaimed=with_unclaimed))

    def work_on_the_plan(self, *, with_unclaimed: bool = False) -> list[FileChange]:
        """Return the work of this run, and of the unfinished one that it carries on."""
        inherited = self.ledger.inherited(with_unclaimed=with_unclaimed)
        changes = self.ledger.work_between(0, with_unclaimed=with_unclaimed)
        return merge.net_changes(self.blobs, [*inherited, *changes])

    def unclaimed(self) -> list[FileChange]:
        """Return the unclaimed changes that are still on disk, those of a run that this one carries on included."""
        return self.still_on_disk(self.ledger.all_unclaimed())

    def still_on_disk(self, changes: Iterable[FileChange]) -> list[FileChange]:
        """Return what is left of some changes, one for each file."""
        standing = merge.as_they_stand(self.blobs, merge.net_changes(self.blobs, changes))
        return [change for change in standing if change.old != change.new]

    def changes_to_ignored_files(self) -> list[FileChange]:
        """Return the changes to ignored files that were there before, as far as they are still on disk."""
        changes = [change for change in self.ledger.everything_since(0) if change.path in self.ledger.byproducts]
        latest = [history[-1] for history in merge.by_file(changes).values()]
        latest = [change for change in latest if change.old and change.path not in self.ledger.unsaved]
        on_disk = self.blobs.add_files(change.path for change in latest)
        return [change for change in latest if on_disk[change.path] == change.new]

    def put_back_missing(self) -> list[str]:
        """Put back the ignored files that went missing during a command, and return them."""
        missing = [change.reversed() for change in self.changes_to_ignored_files() if change.new is None]
        missing = [change for change in missing if not self._is_spent_log(change.path)]
        blocked = restore.obstacles(self.project.root, missing)
        changes = tuple(change for change in missing if change.path not in blocked)
        if changes:
            self.restore(events.Edited("putback", changes))
        for change in changes:
            # A build must not take old output for newer than the run's edits.
            os.utime(self.project.root / change.path, (self._started_at, self._started_at), follow_symlinks=False)
        return [change.path for change in changes]

    def record_as_passed(self) -> None:
        """Write down the run's files as they are, which is how `commit` will take them."""
        paths = self.ledger.own_files | {change.path for change in self.ledger.work_between(0, with_unclaimed=True)}
        self.record(events.TreePassed(self.blobs.add_files(sorted(paths))))

    def diff(self, changes: Collection[FileChange]) -> str:
        return unified_diff(self.blobs, changes)

    def compared(self, coverage: Coverage, changes: list[FileChange]) -> events.Compared:
        """Return the event that puts changes on the receipt. Judging asks several times, so the counts are kept."""
        counted, counts = self._latest_counts
        if counted != changes:
            counts = count_lines(self.blobs, changes)
            self._latest_counts = (changes, counts)
        total = sum(count.added + count.removed for count in counts.values())
        return events.Compared(coverage, total, counts)

    def read_without_the_runs_edits(self, path: str) -> bytes | None:
        """Return a file as the user has it for certain, or None if it is gone."""
        current = self.blobs.add_file(path)
        if current is None:
            return None
        history = merge.by_file(self.ledger.everything_since(0)).get(path)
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
        """Take back the work done since a checkpoint. Unclaimed changes stay, and a copy is kept of all that goes."""
        reversal = self.plan_reversal(self.ledger.work_between(checkpoint))
        earlier = self.earlier_versions(checkpoint, reversal.conflicts)
        folder = self.keep_copies(reversal.changes, earlier)
        self.restore(events.Edited("rollback", tuple(reversal.changes), copies=folder))

    def plan_reversal(self, changes: Iterable[FileChange], *, force: bool = False, adds_work: bool = False) -> Reversal:
        """Work out how to take `changes` back. With `force`, others' edits to the same lines go too.

        Where that `adds_work` to the tree, lines that someone has added at the same place are a conflict too.
        """
        disk = self.blobs.look_at_disk()
        needed = []
        conflicts = []
        for path, history in merge.by_file(changes).items():
            current = self._current_version(path, disk)
            wanted, is_clean = merge.revert(self.blobs, history, current, force=force)
            if not is_clean or (adds_work and merge.has_rival(self.blobs, history[-1].reversed(), current)):
                conflicts.append(path)
            if wanted != current:
                needed.append(FileChange(path, current, wanted))
        blocked = restore.obstacles(self.project.root, needed)
        possible = [change for change in needed if change.path not in blocked]
        return Reversal(possible, conflicts, sorted(set(blocked.values())))

    def earlier_versions(self, checkpoint: int, conflicts: Collection[str]) -> dict[str, Version]:
        """Return the versions since a checkpoint that may hold text of the user's which no reversal brings back."""
        overwritten = overwritten_after_commands(self.blobs, self.ledger, checkpoint)
        return overwritten | before_each_edit(self.ledger, checkpoint, set(conflicts))

    def keep_copies(self, changes: Iterable[FileChange], earlier: dict[str, Version] | None = None) -> str | None:
        """Save the files that `changes` will replace, and any `earlier_versions`, in a new folder. Return it."""
        versions = versions_replaced_by(changes) | (earlier or {})
        return write_plain_copies(self.blobs, self._folder.discarded, self.ledger.checkpoint, versions)

    def restore(self, outcome: events.Restored) -> None:
        """Make the changes of `outcome` in the tree and record it, or change nothing."""
        writing = restore.Restore(self.blobs, outcome.changes)
        writing.prepare()
        self.record(events.Restoring(outcome))
        try:
            with self.tracker.writing(outcome.changes):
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

    def _is_spent_log(self, path: str) -> bool:
        """Say whether SQLite has removed this from beside its database. An old one would take later rows away."""
        database, _, ending = path.rpartition("-")
        return ending in ("wal", "shm", "journal") and (self.project.root / database).is_file()

    def _current_version(self, path: str, disk: Disk) -> Version | None:
        try:
            return self.blobs.add_file(path, disk)
        except OSError as error:
            raise restore.NothingWritten(path, str(error.strerror)) from None


def _is_in_ci() -> bool:
    return os.environ.get("CI", "").lower() not in ("", "0", "false")


def changes_to_show(
    state: RunState, *, step: int | None = None, attempt: int | None = None, with_unclaimed: bool = False
) -> list[FileChange]:
    workspace = Workspace(state)
    result = state.result
    if attempt is not None:
        return workspace.changes(*_checkpoints_of_try(result, attempt), with_unclaimed=with_unclaimed)
    if step is not None:
        return workspace.changes(*_checkpoints_of_step(result, step), with_unclaimed=with_unclaimed)
    return workspace.all_changes(with_unclaimed=with_unclaimed)


def _checkpoints_of_step(result: Result, number: int) -> tuple[int, int]:
    tried = {step.number: step.checkpoints for step in result.step_results if step.checkpoints}
    if number not in tried:
        advice = f"`planexec show {result.run}` lists the steps."
        raise Invalid(f"Run {result.run} did not get to report a step {number}.", advice)
    return tried[number]


def _checkpoints_of_try(result: Result, number: int) -> tuple[int, int]:
    checkpoints = result.attempts[number - 1].checkpoints if 1 <= number <= len(result.attempts) else None
    if checkpoints is None:
        raise Invalid(
            f"Run {result.run} has no diff of a try {number}.", f"`planexec show {result.run}` lists the tries."
        )
    return checkpoints


class Reopened(NamedTuple):
    workspace: Workspace
    finished: events.Restored | None
    """The restore during which planexec was killed, if there was one and it was made all the same."""


def reopen(journal: Journal) -> Reopened:
    """Return a stopped run's workspace, put right after any kill or upgrade. The caller holds the run's lock."""
    workspace = _with_complete_ledger(journal)
    unfinished = journal.ledger.unfinished_restore
    written_to = workspace
    if isinstance(unfinished, events.Applied):
        written_to = Workspace(journal, journal.add, project=journal.setup.origin)
    if written_to.finish_restoring():
        return Reopened(workspace, unfinished)
    return Reopened(workspace, None)


def open_for_reading(folder: RunFolder) -> RunState:
    """Return a run's state, with its ledger complete unless the run is still going."""
    if folder.is_running():
        return RunState(folder)
    with locks.hold_run(folder.path):
        journal = Journal(folder)
        _with_complete_ledger(journal)
    return journal


def _with_complete_ledger(journal: Journal) -> Workspace:
    workspace = Workspace(journal, journal.add)
    old_snapshots.migrate(journal, workspace.blobs)
    tracker.record_last_calls(journal, workspace.blobs)
    return workspace
