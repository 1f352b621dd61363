"""The run, from start to finish.

    plan → approve → switch or handoff → for each step: attempt → check ─┬→ judge the whole → receipt
              ↑                                            ↑             │          │
              │                                            └ try again ──┘          │
              └───────────── the plan itself is wrong: back to the planner ─────────┘

Each phase looks at the journal first, so a resumed run passes through what is already done.
"""

from planexec import events
from planexec.errors import Status
from planexec.plans.listing import may_hide_work
from planexec.store.journal import Journal
from planexec.workflow.assembly import Phases, assemble_phases
from planexec.workflow.crossing.cold_read import may_list_steps
from planexec.workflow.execution.endings import refuse_unreachable_requirement
from planexec.workflow.planning.linting import lint_and_repair
from planexec.workflow.preflight.earlier_run import continue_earlier_run
from planexec.workflow.preflight.following import take_over_from_parent
from planexec.workflow.shared.plan_size import fit_plan_to_models
from planexec.workflow.shared.plan_store import PlanStore
from planexec.workflow.shared.run_group import RunGroup
from planexec.workflow.shared.threads import in_thread


async def run_phases(journal: Journal, plans: PlanStore, run_group: RunGroup) -> Status:
    """Return how the run ends, or raise Stop."""
    refuse_unreachable_requirement(journal.setup)
    await continue_earlier_run(journal, plans)
    await plans.load()
    await take_over_from_parent(journal, plans)
    if plans.has_plan and _is_all_ticked(journal) and not await _may_hide_work(journal, plans):
        return _nothing_to_do(journal)

    async with assemble_phases(journal, plans, run_group) as phases:
        if journal.setup.kind == "check":
            return await phases.reader.check_only()
        async with phases.baseline.taking_meanwhile() as background:
            early_end = await _get_ready(journal, plans, phases)
            if early_end:
                background.cancel()
                return early_end
        await phases.baseline.complete()
        await phases.further_trees.keep_output()
        return await phases.steps.run()


async def _get_ready(journal: Journal, plans: PlanStore, phases: Phases) -> Status | None:
    """Do all that comes before the steps. Return a status if the run ends there."""
    if not plans.has_plan and not await phases.planner.write_plan():
        return Status.NOTHING_TO_DO
    if journal.execution.has_begun:
        await phases.approval.renew()
        return None
    return await _reach_execution(journal, plans, phases)


async def _reach_execution(journal: Journal, plans: PlanStore, phases: Phases) -> Status | None:
    """Have the plan approved and taken to the executor. Return a status if the run ends before that."""
    while True:
        await lint_and_repair(journal, plans, phases.planner)
        if journal.setup.kind == "plan":
            return Status.PLANNED
        await fit_plan_to_models(journal, plans)
        if _is_all_ticked(journal) and await _may_hide_work(journal, plans):
            await phases.reader.look_for_work()
        if not await phases.approval.obtain():
            return Status.PLANNED
        if _is_all_ticked(journal):
            return _nothing_to_do(journal)
        await fit_plan_to_models(journal, plans)  # again, since approval may have changed the plan or the executor
        relies_on_plans_checks = not journal.setup.settings.verify
        if journal.setup.worktree and journal.setup.kind == "handoff" and relies_on_plans_checks:
            needed = [check for check in journal.planning.final_checks if check not in plans.plan.dispensable_checks]
            await phases.baseline.require_able_to_start(needed)

        handover = await phases.crossing.cross_over()
        if handover:  # otherwise the plan has come back changed, to be approved again
            phases.executor_session.take_over(handover)
            journal.add(events.ExecutionBegan())
            await phases.approval.obtain()  # of the checks that the cold reader has brought, if any
            return None


def _is_all_ticked(journal: Journal) -> bool:
    """Say whether the plan's author has left no step to do. An unfinished run's work still has to pass its checks."""
    return not (journal.progress.open_steps or journal.execution.continued or journal.execution.has_begun)


async def _may_hide_work(journal: Journal, plans: PlanStore) -> bool:
    return may_list_steps(journal, plans) and await in_thread(may_hide_work, plans.plan)


def _nothing_to_do(journal: Journal) -> Status:
    journal.note("all-ticked", "every step to be done is already ticked", "info")
    return Status.NOTHING_TO_DO
