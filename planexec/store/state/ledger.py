"""The run's own edits, in order. A checkpoint is a count of them."""

from planexec import events
from planexec.changes import FileChange


class Ledger:
    def __init__(self) -> None:
        self.edits: list[events.Edited] = []
        self.inherited: tuple[FileChange, ...] = ()
        """The work of an unfinished run that this one carries on. It is judged with this run's, but not undone."""
        self.worked_on: set[str] = set()
        """The files that an executor has changed."""
        self.created: set[str] = set()
        self.byproducts: set[str] = set()
        """Ignored files that a command made, such as a build's output."""
        self.unsaved: set[str] = set()
        self.check_artifacts: set[str] = set()
        self.last_undo: events.Undone | None = None
        self.last_apply: events.Applied | None = None
        self.unfinished_restore: events.Restored | None = None

    @property
    def checkpoint(self) -> int:
        return len(self.edits)

    @property
    def is_undone(self) -> bool:
        return self.last_undo is not None and self.last_undo.undone

    @property
    def is_applied(self) -> bool:
        return self.last_apply is not None and self.last_apply.applied

    def changes_between(self, start: int, end: int | None = None) -> list[FileChange]:
        changes: list[FileChange] = []
        for edit in self.edits[start:end]:
            changes += edit.changes
        return changes

    def work_between(self, start: int, end: int | None = None) -> list[FileChange]:
        """Return the same, without planexec's own ticks in the plan."""
        changes: list[FileChange] = []
        for edit in self.edits[start:end]:
            if edit.cause != "ticks":
                changes += edit.changes
        return changes

    def has_executor_edited_since(self, checkpoint: int) -> bool:
        for edit in self.edits[checkpoint:]:
            is_work = any(change.path not in self.byproducts for change in edit.changes)
            if edit.cause in ("edit", "command") and is_work:
                return True
        return False

    def apply(self, event: events.Event) -> None:
        if isinstance(event, events.Restored):
            self.unfinished_restore = None
        match event:
            case events.Edited():
                self._add(event)
            case events.Continued():
                self.inherited = event.changes
                self._note_work(event.changes)
            case events.ChecksLeft():
                self.check_artifacts.update(event.paths)
            case events.Restoring():
                self.unfinished_restore = event.outcome
            case events.Undone():
                self.last_undo = event
            case events.Applied():
                self.last_apply = event

    def _add(self, edit: events.Edited) -> None:
        self.edits.append(edit)
        self.byproducts.update(edit.ignored)
        self.unsaved.update(edit.unsaved)
        if edit.cause in ("edit", "command"):
            self._note_work(edit.changes)
        if edit.cause == "edit":
            self.byproducts.difference_update(change.path for change in edit.changes)

    def _note_work(self, changes: tuple[FileChange, ...]) -> None:
        for change in changes:
            if change.old is None and change.path not in self.worked_on:
                self.created.add(change.path)
            self.worked_on.add(change.path)
