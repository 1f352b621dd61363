"""What changed during the run's tool calls and checks, in order. A checkpoint is a count of these edits."""

from collections.abc import Iterable

from planexec import events
from planexec.changes import FileChange, Version


class Ledger:
    def __init__(self) -> None:
        self.edits: list[events.Edited] = []
        self.continued: events.Continued | None = None
        """The work of an unfinished run that this one carries on. It is judged with this run's, but not undone."""
        self.own_files: set[str] = set()
        """The files that count as the run's, those of the runs that it builds on included."""
        self.worked_on: set[str] = set()
        """The files that changed during an executor's calls, claimed or not."""
        self.created: set[str] = set()
        self.byproducts: set[str] = set()
        """Ignored files that changed during a command or a check, and are no part of the work."""
        self.built_by_commands: dict[str, Version | None] = {}
        """Those that the executor's commands changed, as they last left them."""
        self.replaced_by_checks: set[str] = set()
        """Untracked data that a check overwrote or removed."""
        self.unsaved: set[str] = set()
        self.check_artifacts: set[str] = set()
        self.passed: dict[str, Version | None] = {}
        """The files as the final checks passed on them, bar those that the run has changed since."""
        self.is_undone = False
        self.last_undo: list[FileChange] = []
        """What it took to undo the run, or to bring it back."""
        self.last_apply: events.Applied | None = None
        self.unfinished_restore: events.TreeWrite | None = None

    @property
    def checkpoint(self) -> int:
        return len(self.edits)

    @property
    def is_applied(self) -> bool:
        return self.last_apply is not None and self.last_apply.applied

    @property
    def inherited_unclaimed(self) -> tuple[FileChange, ...]:
        return self.continued.unclaimed if self.continued else ()

    def inherited(self, *, with_unclaimed: bool = False) -> list[FileChange]:
        own = self.continued.changes if self.continued else ()
        return [*self.inherited_unclaimed, *own] if with_unclaimed else list(own)

    def own_changes(self, start: int = 0, end: int | None = None, *, with_unclaimed: bool = False) -> list[FileChange]:
        """Return what the run has changed, ticks included, bar what its commands left in ignored files."""
        return self._changes_of(self.edits[start:end], with_unclaimed)

    def work_between(self, start: int, end: int | None = None, *, with_unclaimed: bool = False) -> list[FileChange]:
        """Return the run's changes between two checkpoints, without planexec's own ticks in the plan."""
        return self._changes_of((edit for edit in self.edits[start:end] if edit.cause != "ticks"), with_unclaimed)

    def unclaimed_between(self, start: int, end: int | None = None) -> list[FileChange]:
        return [change for edit in self.edits[start:end] for change in edit.unclaimed]

    def all_unclaimed(self, end: int | None = None) -> list[FileChange]:
        """Return the unclaimed changes up to a checkpoint, those of a run that this one carries on included."""
        return [*self.inherited_unclaimed, *self.unclaimed_between(0, end)]

    def everything_since(self, checkpoint: int) -> list[FileChange]:
        """Return every change that is recorded: the run's own, the unclaimed, and those to ignored files."""
        return [change for edit in self.edits[checkpoint:] for change in (*edit.changes, *edit.unclaimed)]

    def side_effects(self) -> list[FileChange]:
        """Return all that has happened to ignored files, and to the untracked data that a check replaced."""
        paths = self.byproducts | self.replaced_by_checks
        changes: list[FileChange] = []
        for edit in self.edits:
            changes += [change for change in edit.changes if change.path in self.byproducts or edit.cause == "putback"]
            changes += [change for change in (*edit.unclaimed, *edit.untracked) if change.path in paths]
        return changes

    def has_executor_edited_since(self, checkpoint: int) -> bool:
        by_executor = [edit for edit in self.edits[checkpoint:] if edit.cause in ("edit", "command")]
        return bool(self._changes_of(by_executor, with_unclaimed=True))

    def apply(self, event: events.Event) -> None:
        if isinstance(event, events.TreeWrite):
            self.unfinished_restore = None
        match event:
            case events.Edited():
                self._add(event)
            case events.Continued():
                self.continued = event
                self.own_files.update(change.path for change in event.changes)
                self._note_work(event.changes, event.unclaimed)
            case events.Followed():
                self.own_files.update(event.files)
            case events.Compared():
                # Release 0.2 marked a new ignored file even if the plan listed it, and said otherwise only here.
                self.byproducts.difference_update(event.coverage.changed)
            case events.TreePassed():
                self.passed = dict(event.files)
            case events.ChecksLeft():
                self.check_artifacts.update(event.paths)
            case events.Restoring():
                self.unfinished_restore = event.outcome
            case events.Undone():
                earlier = self.last_undo if event.undone == self.is_undone else []
                self.last_undo = [*earlier, *event.changes]
                self.is_undone = event.undone
            case events.Applied():
                self.last_apply = event

    def _changes_of(self, edits: Iterable[events.Edited], with_unclaimed: bool) -> list[FileChange]:
        changes: list[FileChange] = []
        for edit in edits:
            if edit.cause == "putback":
                continue
            changes += [change for change in edit.changes if change.path not in self.byproducts]
            if with_unclaimed:
                changes += edit.unclaimed
        return changes

    def _add(self, edit: events.Edited) -> None:
        self.edits.append(edit)
        self.unsaved.update(edit.unsaved)
        self.replaced_by_checks.update(change.path for change in edit.untracked)
        self.byproducts.update(edit.ignored)
        if edit.cause == "command":
            built = [change for change in edit.changes if change.path in self.byproducts]
            self.built_by_commands |= {change.path: change.new for change in built}
        if edit.cause == "edit":
            self.byproducts.difference_update(change.path for change in edit.changes)
        own = [change for change in edit.changes if change.path not in self.byproducts]
        for change in own:
            self.passed.pop(change.path, None)
        if edit.cause in ("edit", "command"):
            self.own_files.update(change.path for change in own)
            self._note_work(own, edit.unclaimed)
        elif edit.cause == "check":
            self.created.update(change.path for change in own if change.old is None)

    def _note_work(self, own: Iterable[FileChange], unclaimed: Iterable[FileChange]) -> None:
        for change in own:
            if change.old is None and change.path not in self.worked_on:
                self.created.add(change.path)
            self.worked_on.add(change.path)
        self.worked_on.update(change.path for change in unclaimed)
