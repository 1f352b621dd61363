"""Cuts the ledgers of a family of runs into the parts that may each become a commit."""

from dataclasses import dataclass, field

from planexec import events
from planexec.changes import FileChange
from planexec.committing.record import Committed
from planexec.errors import Invalid
from planexec.store.journal import Journal
from planexec.work import ScopedStep


@dataclass
class Part:
    journal: Journal
    changes: list[FileChange]
    steps: list[str] = field(default_factory=list)
    """The titles of the steps that it holds, when the run is cut by step."""


def runs_in_the_tree(standing: list[Journal], *, per_step: bool) -> list[Journal]:
    """Return the runs whose work is in the user's own tree, or raise Invalid with where it is instead."""
    journals = [journal for journal in standing if not journal.ledger.is_undone]
    if not journals:
        run = standing[0].folder.id
        raise Invalid(f"Run {run} was undone.", f"Bring its work back with `planexec undo {run}` first.")

    last = journals[-1]
    run = last.folder.id
    worktree = last.setup.worktree
    if worktree and not last.ledger.is_applied:
        cause = f"Run {run} worked in a worktree, and what passed is committed on {worktree.branch}."
        raise Invalid(cause, f"Merge that branch, or `planexec apply {run}` and then `planexec commit {run}`.")
    if worktree and per_step:
        raise Invalid(f"Run {run} was applied as one change, which has no steps.", "Leave out --per-step.")
    return journals


def parts_of(journal: Journal, committed: Committed | None, *, per_step: bool, with_unclaimed: bool) -> list[Part]:
    """Return a run's work in order, less what an earlier commit took from its ledger."""
    ledger = journal.ledger
    start = committed.checkpoint if committed else 0
    if journal.setup.worktree:
        # Applying a family records all of its changes on the last run, so the others have none.
        if ledger.last_apply and ledger.is_applied and committed is None:
            return [Part(journal, list(ledger.last_apply.changes))]
        return [Part(journal, [])]

    parts = []
    if committed is None:
        parts.append(Part(journal, ledger.inherited(with_unclaimed=with_unclaimed)))
    elif with_unclaimed:
        parts.append(Part(journal, _left_out_of(committed, journal)))
    if per_step:
        for checkpoint, titles in _steps_by_checkpoint(journal).items():
            if checkpoint > start:
                changes = ledger.changes_between(start, checkpoint, with_unclaimed=with_unclaimed)
                parts.append(Part(journal, changes, titles))
                start = checkpoint
    end = _before_hooks(journal, start)
    parts.append(Part(journal, ledger.changes_between(start, end, with_unclaimed=with_unclaimed)))
    # A formatter that refused a step's commit would refuse it again, so its changes go with that step.
    for change in ledger.changes_between(end):
        with_the_file = [part for part in parts if any(other.path == change.path for other in part.changes)]
        (with_the_file or parts)[-1].changes.append(change)
    return parts


def unclaimed_changes(journal: Journal, committed: Committed | None) -> list[FileChange]:
    """Return a run's unclaimed changes that no earlier commit took."""
    ledger = journal.ledger
    if committed:
        return [*_left_out_of(committed, journal), *ledger.unclaimed_between(committed.checkpoint)]
    return [*ledger.inherited_unclaimed, *ledger.unclaimed_between(0)]


def _left_out_of(committed: Committed, journal: Journal) -> list[FileChange]:
    earlier = [*journal.ledger.inherited_unclaimed, *journal.ledger.unclaimed_between(0, committed.checkpoint)]
    return [change for change in earlier if change.path in committed.left_out]


def _before_hooks(journal: Journal, start: int) -> int:
    """Return the checkpoint after which only git's hooks have changed anything."""
    end = journal.ledger.checkpoint
    while end > start and journal.ledger.edits[end - 1].cause == "hook":
        end -= 1
    return end


def _steps_by_checkpoint(journal: Journal) -> dict[int, list[str]]:
    """Return the titles of the steps that passed and were not rolled back, under the checkpoint after them."""
    steps: dict[int, ScopedStep] = {}
    passed: list[tuple[int, ScopedStep]] = []
    for event in journal.folder.events():
        match event:
            case events.Scoped():
                steps = {step.number: step for step in event.steps}
            case events.StepDone() if event.number in steps:
                passed.append((event.checkpoint, steps[event.number]))
            case events.Restarted() | events.Escalated() if event.steps:
                passed = [(checkpoint, step) for checkpoint, step in passed if checkpoint <= event.checkpoint]

    titles: dict[int, list[str]] = {}
    for checkpoint, step in passed:
        if step.name not in journal.execution.not_needed:
            titles.setdefault(_after_ticks(journal, checkpoint), []).append(step.title)
    return titles


def _after_ticks(journal: Journal, checkpoint: int) -> int:
    """Move a checkpoint past the ticks that follow it: a step's box is ticked once the step has passed."""
    edits = journal.ledger.edits
    while checkpoint < len(edits) and edits[checkpoint].cause == "ticks":
        checkpoint += 1
    return checkpoint
