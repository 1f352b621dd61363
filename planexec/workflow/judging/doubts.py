"""All that keeps work whose checks pass from being `verified`."""

from collections.abc import Collection

from planexec.evidence.findings import Findings
from planexec.results import Doubt, Ruling
from planexec.store.state.run_state import RunState

EDITED_MEANWHILE = Doubt("edited_meanwhile", "the tree was edited after the checks had run")


def list_doubts(
    state: RunState, findings: Findings | None, ruling: Ruling | None, taken_back: Collection[str]
) -> tuple[Doubt, ...]:
    """Return the doubts about a run. `findings` is None if nothing was tried in the copy."""
    doubts = []
    if findings is None:
        doubts.append(Doubt("evidence_off", "`evidence` is off, so no check was tried without the change"))
    else:
        doubts += [Doubt(shortfall.reason.value, str(shortfall)) for shortfall in findings.shortfalls]
    if ruling and ruling.accepted and ruling.role == "executor":
        message = "only the executor's own model accepted the changed tests; name a judge with --plan or --review"
        doubts.append(Doubt("own_judge", message))
    if state.planning.dropped_unread:
        doubts.append(Doubt("amended_unread", "an amendment that nobody read dropped a step or a check"))
    if state.ledger.worked_on.isdisjoint(state.ledger.own_files):
        doubts.append(Doubt("only_unclaimed", "every change is unclaimed, and so may be yours"))
    for number in _steps_taken_back(state, taken_back):
        doubts.append(Doubt("taken_back", f"the work of step {number} is no longer in the tree"))
    return tuple(doubts)


def _steps_taken_back(state: RunState, taken_back: Collection[str]) -> list[int]:
    """Return the steps that changed files, of whose changes the user has left none."""
    numbers = []
    for step in state.progress.done_steps:
        checkpoints = state.execution.checkpoints.get(step.name)
        if checkpoints is None:
            continue
        paths = {change.path for change in state.ledger.work_between(*checkpoints)}
        if paths and paths.issubset(taken_back):
            numbers.append(step.number)
    return numbers
