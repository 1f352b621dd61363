"""Cuts the ledgers of a family of runs into the parts that may each become a commit."""

from dataclasses import dataclass, field

from planexec import events
from planexec.changes import FileChange
from planexec.committing.record import Committed
from planexec.store.state.ledger import Ledger
from planexec.store.state.run_state import RunState
from planexec.work import ScopedStep


@dataclass
class Part:
    state: RunState
    changes: list[FileChange]
    steps: list[str] = field(default_factory=list)
    """The titles of the steps that it holds, when the run is cut by step."""


def parts_of(state: RunState, committed: Committed | None, *, per_step: bool, with_unclaimed: bool) -> list[Part]:
    """Return a run's work in order, less what an earlier commit took from its ledger."""
    ledger = state.ledger
    start = committed.checkpoint if committed else 0
    if state.setup.worktree:
        # Applying a family records all of its changes on the last run, so the others have none.
        if ledger.last_apply and ledger.is_applied and committed is None:
            return [Part(state, list(ledger.last_apply.changes))]
        return [Part(state, [])]

    parts = []
    if committed is None:
        parts.append(Part(state, ledger.inherited(with_unclaimed=with_unclaimed)))
    elif with_unclaimed:
        parts.append(Part(state, _left_out_of(committed, state.ledger)))
    if per_step:
        for checkpoint, titles in _steps_by_checkpoint(state).items():
            if checkpoint > start:
                changes = ledger.changes_between(start, checkpoint, with_unclaimed=with_unclaimed)
                parts.append(Part(state, changes, titles))
                start = checkpoint
    end = _before_hooks(state.ledger, start)
    parts.append(Part(state, ledger.changes_between(start, end, with_unclaimed=with_unclaimed)))
    # A formatter that refused a step's commit would refuse it again, so its changes go with that step.
    for change in ledger.changes_between(end):
        with_the_file = [part for part in parts if any(other.path == change.path for other in part.changes)]
        (with_the_file or parts)[-1].changes.append(change)
    return parts


def unclaimed_changes(ledger: Ledger, committed: Committed | None) -> list[FileChange]:
    """Return a run's unclaimed changes that no earlier commit took."""
    if committed:
        return [*_left_out_of(committed, ledger), *ledger.unclaimed_between(committed.checkpoint)]
    return [*ledger.inherited_unclaimed, *ledger.unclaimed_between(0)]


def _left_out_of(committed: Committed, ledger: Ledger) -> list[FileChange]:
    earlier = [*ledger.inherited_unclaimed, *ledger.unclaimed_between(0, committed.checkpoint)]
    return [change for change in earlier if change.path in committed.left_out]


def _before_hooks(ledger: Ledger, start: int) -> int:
    """Return the checkpoint after which only git's hooks have changed anything."""
    end = ledger.checkpoint
    while end > start and ledger.edits[end - 1].cause == "hook":
        end -= 1
    return end


def _steps_by_checkpoint(state: RunState) -> dict[int, list[str]]:
    """Return the titles of the steps that passed and were not rolled back, under the checkpoint after them."""
    steps: dict[int, ScopedStep] = {}
    passed: list[tuple[int, ScopedStep]] = []
    for event in state.folder.events():
        match event:
            case events.Scoped():
                steps = {step.number: step for step in event.steps}
            case events.StepDone() if event.number in steps:
                passed.append((event.checkpoint, steps[event.number]))
            case events.Restarted() | events.Escalated() if event.steps:
                passed = [(checkpoint, step) for checkpoint, step in passed if checkpoint <= event.checkpoint]

    titles: dict[int, list[str]] = {}
    for checkpoint, step in passed:
        if step.name not in state.execution.not_needed:
            titles.setdefault(_after_ticks(state.ledger, checkpoint), []).append(step.title)
    return titles


def _after_ticks(ledger: Ledger, checkpoint: int) -> int:
    """Move a checkpoint past the ticks that follow it: a step's box is ticked once the step has passed."""
    edits = ledger.edits
    while checkpoint < len(edits) and edits[checkpoint].cause == "ticks":
        checkpoint += 1
    return checkpoint
