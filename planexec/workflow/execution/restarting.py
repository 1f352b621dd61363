"""Which steps have to be done again when a try is taken back."""

from collections import defaultdict
from collections.abc import Iterable

from planexec.changes import FileChange
from planexec.plans.targets import Target
from planexec.store.state.progress import RestartPoint
from planexec.store.state.run_state import RunState
from planexec.workflow.shared.plan_store import PlanStore


async def find_restart_point(state: RunState, plans: PlanStore) -> RestartPoint:
    """Return the checkpoint before the unit in hand, and every step whose work lies after it."""
    point = state.progress.current_restart_point()
    ledger = state.ledger
    kept = [*ledger.inherited(), *ledger.work_between(0, point.checkpoint)]
    discarded = ledger.work_between(point.checkpoint)

    targets_by_step = defaultdict(list)
    for target in (await plans.files()).targets:
        if target.required:
            targets_by_step[target.step].append(target)

    reported_before_their_edits = []
    for step in state.progress.done_steps:
        if step.number in point.steps or step.name in state.execution.not_needed:
            continue
        targets = targets_by_step[step.number]
        if _touches(discarded, targets) and not _touches(kept, targets):
            reported_before_their_edits.append(step.number)
    return RestartPoint((*reported_before_their_edits, *point.steps), point.checkpoint)


def _touches(changes: Iterable[FileChange], targets: Iterable[Target]) -> bool:
    paths = {change.path for change in changes}
    return any(any(map(target.covers, paths)) for target in targets)
