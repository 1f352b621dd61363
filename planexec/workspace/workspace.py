"""The working tree as a run sees it. Its methods block, so a running workflow calls them in a thread."""

import os
from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple

from planexec import events
from planexec.changes import FileChange, LineCount, Version
from planexec.errors import Invalid
from planexec.results import Coverage, Result
from planexec.store import locks
from planexec.store.journal import Journal
from planexec.store.runs import RunFolder
from planexec.store.state import RunState
from planexec.workspace import discards, merge, old_snapshots, restore
from planexec.workspace.attribution import data_replaced_by
from planexec.workspace.blobs import Blobs
from planexec.workspace.diff import count_lines, unified_diff
from planexec.workspace.last_calls import record_last_calls
from planexec.workspace.tracker import EditTracker


def _refuse_to_record(event: events.Event) -> None:
    raise AssertionError(f"a workspace that is open for reading was to record {event}")


class Workspace:
    def __init__(self, state: RunState, record: restore.Record = _refuse_to_record) -> None:
        """`record` adds to the run's journal."""
        self.project = state.setup.project
        self.ledger = state.ledger
        self.blobs = Blobs.of_run(self.project, state.folder)
        self._state = state
        self.record = record
        is_alone = state.setup.started.worktree or _is_in_ci()
        self.tracker = EditTracker(state.folder, self.blobs, self.ledger, self.record, is_alone=is_alone)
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
        """Return the changes to ignored files that were there before, as far as they are still on disk.

        What a check did to untracked data is treated in the same way.
        """
        latest = [history[-1] for history in merge.by_file(self.ledger.side_effects()).values()]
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
            self._restore(events.Edited("putback", changes))
        started_at = self._state.setup.started.at
        for change in changes:
            # A build must not take old output for newer than the run's edits.
            os.utime(self.project.root / change.path, (started_at, started_at), follow_symlinks=False)
        return [change.path for change in changes]

    def keep_copies_of_replaced_data(self, changes: list[FileChange]) -> tuple[list[str], str | None]:
        """Copy the uncommitted data that some changes took away. Return its paths, and the folder of the copies."""
        first_changes = [history[0] for history in merge.by_file(changes).values()]
        lost = data_replaced_by(first_changes, self.ledger, self.project)
        self.blobs.copy_borrowed(change.old for change in lost)
        versions = discards.versions_replaced_by(lost)
        return list(versions), discards.keep_copies(self._state, self.blobs, versions)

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
            self._restore(events.Edited("ticks", (FileChange(path, old, new),)))

    def roll_back(self, checkpoint: int) -> None:
        """Take back the work done since a checkpoint. Unclaimed changes stay, and a copy is kept of all that goes."""
        reversal = restore.plan_reversal(self.blobs, self.ledger.work_between(checkpoint))
        replaced = discards.versions_replaced_by(reversal.changes)
        earlier = discards.earlier_versions(self.blobs, self.ledger, checkpoint, reversal.conflicts)
        folder = discards.keep_copies(self._state, self.blobs, replaced | earlier)
        self._restore(events.Edited("rollback", reversal.changes, copies=folder))

    def _restore(self, edited: events.Edited) -> None:
        with self.tracker.writing(edited.changes):
            restore.write_to_tree(self.blobs, edited, self.record)

    def _is_spent_log(self, path: str) -> bool:
        """Say whether SQLite has removed this from beside its database. An old one would take later rows away."""
        database, _, ending = path.rpartition("-")
        return ending in ("wal", "shm", "journal") and (self.project.root / database).is_file()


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


class Recovered(NamedTuple):
    workspace: Workspace
    killed_restore: events.TreeWrite | None
    """The restore during which planexec was killed, if there was one and it was made all the same."""


def reopen_workspace(journal: Journal) -> Recovered:
    """Return a stopped run's workspace, put right after any kill or upgrade. The caller holds the run's lock."""
    workspace = _with_complete_ledger(journal)
    unfinished = journal.ledger.unfinished_restore
    if unfinished is None:
        return Recovered(workspace, None)
    blobs = users_tree(journal) if isinstance(unfinished, events.Applied) else workspace.blobs
    was_made = restore.settle_after_kill(blobs, unfinished, journal.add)
    return Recovered(workspace, unfinished if was_made else None)


def users_tree(state: RunState) -> Blobs:
    """Return a run's versions of files beside the user's own tree, wherever the run has worked."""
    return Blobs.of_run(state.setup.origin, state.folder)


def open_for_reading(folder: RunFolder) -> RunState:
    """Return a run's state, with its ledger complete unless the run is still going."""
    if folder.is_running():
        return RunState(folder)
    with locks.hold_run(folder.path):
        journal = Journal(folder)
        _with_complete_ledger(journal)
    return journal


def open_after_kill(folder: RunFolder) -> RunState:
    """Return the state of a run that was killed, with the files on its receipt that its end would have recorded."""
    state = open_for_reading(folder)
    workspace = Workspace(state)
    result = state.result
    result.changed = [change.path for change in workspace.all_changes()]
    result.unclaimed = [change.path for change in workspace.unclaimed()]
    result.error = "It was killed."
    if not result.undone:
        result.error += f" Continue with `planexec resume {result.run}`."
    return state


def _with_complete_ledger(journal: Journal) -> Workspace:
    workspace = Workspace(journal, journal.add)
    old_snapshots.migrate(journal, workspace.blobs)
    record_last_calls(journal, workspace.blobs)
    return workspace
