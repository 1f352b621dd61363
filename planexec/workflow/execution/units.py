"""The pieces in which a plan is attempted and judged."""

from dataclasses import dataclass

from planexec.store.state.planning import Planning
from planexec.work import WHOLE_PLAN, StepNumber
from planexec.workflow.shared.plan_store import PlanStore
from planexec.workflow.shared.scope import steps_of


@dataclass(frozen=True)
class WorkUnit:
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
