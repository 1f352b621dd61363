"""The steps as a run goes through them: the unit in hand, the ticks in the plan, and what a restart takes back."""

from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache, partial

from msgspec import Struct

from planexec.changes import FileChange
from planexec.errors import Invalid
from planexec.files import decode
from planexec.plans import document
from planexec.plans.document import Plan
from planexec.plans.listing import parse_like
from planexec.plans.targets import Target
from planexec.plans.ticks import mark_steps
from planexec.store.git import Git
from planexec.store.progress import RestartPoint
from planexec.store.state import Planning, RunState, Setup
from planexec.threads import in_thread
from planexec.work import WHOLE_PLAN, StepNumber
from planexec.workflow.plan_store import PlanStore, steps_of
from planexec.workspace.workspace import Workspace


class WorkUnit(Struct, frozen=True):
    """One step or, once every step is done, the whole plan."""

    step: StepNumber
    title: str
    files: tuple[str, ...]
    """Those that the plan says outright are to change."""
    checks: tuple[str, ...]
    """The approved commands that can hold it back."""

    @property
    def is_whole_plan(self) -> bool:
        return self.step is WHOLE_PLAN


async def unit_for(step: StepNumber, planning: Planning, plans: PlanStore) -> WorkUnit:
    required = [target for target in (await plans.files()).targets if target.required]
    if step is None:
        files = [target.path for target in required]
        return WorkUnit(WHOLE_PLAN, plans.plan.title, tuple(files), lasting_checks(planning.checks))

    planned = steps_of(plans.plan)[step - 1]
    files = [target.path for target in required if target.step == step or not plans.plan.steps]
    checks: tuple[str, ...] = ()
    if planned.check and planned.check in planning.step_checks:
        checks = (planned.check,)
    return WorkUnit(step, planned.title, tuple(files), checks)


def lasting_checks(checks: tuple[str, ...]) -> tuple[str, ...]:
    """Return the checks to run at the end. The steps' are among them, since a later step may break an earlier one."""
    # `! pytest` after writing a test is not meant to last, where `pytest` is a check too.
    lasting = []
    for check in checks:
        negates_another = check.startswith("!") and check[1:].strip() in checks
        if not negates_another:
            lasting.append(check)
    return tuple(lasting)


async def tick_steps(state: RunState, plans: PlanStore, workspace: Workspace, *, has_passed: bool) -> None:
    """Tick the steps that are done, and take back any other tick that the run has made."""
    progress = state.progress
    done = [step.name for step in progress.done_steps if step.name not in state.execution.for_person]
    if not progress.open_steps and not has_passed:
        done = done[:-1]  # a plan that is all ticked has passed its final checks too
    for path in plans.paths_in_tree:
        await in_thread(_tick_file, state.setup, workspace, path, frozenset(done), plans.plan)


def _tick_file(setup: Setup, workspace: Workspace, path: str, done: frozenset[str], plan: Plan) -> None:
    if setup.worktree and path not in Git(workspace.project.root).tracked():
        return  # the branch could not hold the ticks
    content = workspace.read_without_the_runs_edits(path)
    if not content:
        return
    users_version = _parse(content)
    if users_version and plan.listed:
        users_version = parse_like(users_version.text, plan)
    if users_version:
        workspace.tick_plan(path, partial(mark_steps, original=users_version, done=done))


@lru_cache(maxsize=4)
def _parse(content: bytes) -> Plan | None:
    try:
        return document.parse(decode(content, "The plan"))
    except Invalid:
        return None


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
        if step.number in point.steps or step.name in state.execution.without_work:
            continue
        targets = targets_by_step[step.number]
        if _touches(discarded, targets) and not _touches(kept, targets):
            reported_before_their_edits.append(step.number)
    return RestartPoint((*reported_before_their_edits, *point.steps), point.checkpoint)


def _touches(changes: Iterable[FileChange], targets: Iterable[Target]) -> bool:
    paths = {change.path for change in changes}
    return any(any(map(target.covers, paths)) for target in targets)
