"""The run, from start to finish.

    plan → approve → switch or handoff → for each step: attempt → check ─┬→ judge the whole → receipt
              ↑                                            ↑             │          │
              │                                            └ try again ──┘          │
              └───────────── the plan itself is wrong: back to the planner ─────────┘

The run goes by its stage, so one that is resumed passes over what is already done.
"""

from planexec import events
from planexec.errors import Status
from planexec.plans.listing import may_hide_work
from planexec.store.journal import Journal
from planexec.store.state.progress import Stage
from planexec.user import User
from planexec.workflow.crossing.cold_read import ColdReader, may_list_steps
from planexec.workflow.crossing.crossing import Crossing
from planexec.workflow.execution.advisor import advisor_tool
from planexec.workflow.execution.endings import refuse_unreachable_requirement
from planexec.workflow.execution.executor import Executor
from planexec.workflow.execution.executor_session import ExecutorSession, Handover
from planexec.workflow.execution.loop import StepLoop
from planexec.workflow.execution.messages import Messages
from planexec.workflow.execution.replanning import Replanning
from planexec.workflow.execution.report import report_tool
from planexec.workflow.execution.write_access import TreeAccess
from planexec.workflow.judging import baseline
from planexec.workflow.judging.judge import Judge
from planexec.workflow.planning.approval import Approval
from planexec.workflow.planning.linting import lint_and_repair
from planexec.workflow.planning.planner import Planner
from planexec.workflow.preflight.earlier_run import continue_earlier_run
from planexec.workflow.preflight.following import take_over_from_parent
from planexec.workflow.preflight.opening import Opened, preflight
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

    async with preflight(journal, plans, run_group) as opened:
        return await _Phases(journal, plans, opened, run_group.user).run()


class _Phases:
    def __init__(self, journal: Journal, plans: PlanStore, opened: Opened, user: User) -> None:
        self._journal = journal
        self._plans = plans
        self._opened = opened
        self._user = user
        self._tools = [report_tool(opened.sessions.templates)]
        if journal.setup.models.advisor:
            self._tools.append(advisor_tool(journal, plans, opened.sessions, opened.workspace))
        self._messages = Messages(journal, plans, opened.sessions.templates, opened.workspace, opened.policy)
        self._planner = Planner(journal, plans, opened.sessions, opened.workspace, self._tools)
        self._reader = ColdReader(journal, plans, opened.sessions, opened.workspace, self._tools)
        self._approval = Approval(journal, plans, self._planner, opened.models, user)
        self._handover: Handover | None = None

    async def run(self) -> Status:
        if self._journal.setup.kind == "check":
            return await self._reader.check_only()

        async with baseline.taking_meanwhile(self._journal, self._opened.checks) as background:
            early_end = await self._reach_execution()
            if early_end:
                background.cancel()
                return early_end
        await baseline.complete(self._journal, self._opened.checks)
        return await self._execute()

    async def _reach_execution(self) -> Status | None:
        """Do all that comes before the steps. Return a status if the run ends there."""
        if self._journal.execution.has_begun:
            await self._approval.renew()
        if self._journal.stage is Stage.PLANNING and not await self._planner.write_plan():
            return Status.NOTHING_TO_DO
        while self._journal.stage is Stage.APPROVAL:
            early_end = await self._have_approved()
            if early_end:
                return early_end
            await self._cross_over()
        return None

    async def _have_approved(self) -> Status | None:
        journal = self._journal
        plans = self._plans
        await lint_and_repair(journal, plans, self._planner)
        if journal.setup.kind == "plan":
            return Status.PLANNED
        await fit_plan_to_models(journal.setup, plans)
        if _is_all_ticked(journal) and await _may_hide_work(journal, plans):
            await self._reader.look_for_work()
        if not await self._approval.obtain():
            return Status.PLANNED
        if _is_all_ticked(journal):
            return _nothing_to_do(journal)
        await fit_plan_to_models(
            journal.setup, plans
        )  # again, since approval may have changed the plan or the executor
        return None

    async def _cross_over(self) -> None:
        """Begin the execution, unless the plan comes back changed, to be approved again."""
        journal = self._journal
        plans = self._plans
        relies_on_plans_checks = not journal.setup.settings.verify
        if journal.setup.worktree and journal.setup.kind == "handoff" and relies_on_plans_checks:
            needed = [check for check in journal.planning.final_checks if check not in plans.plan.dispensable_checks]
            await baseline.require_able_to_start(journal, self._opened.checks, needed)

        policy = self._opened.policy
        crossing = Crossing(journal, plans, self._planner, self._reader, policy, self._messages, self._user)
        self._handover = await crossing.cross_over()
        if self._handover:
            journal.add(events.ExecutionBegan())
            await self._approval.obtain()  # of the checks that the cold reader has brought, if any

    async def _execute(self) -> Status:
        journal = self._journal
        plans = self._plans
        _, _, workspace, checks, sessions = self._opened
        access = TreeAccess(journal, plans, workspace, checks.runner)
        session = ExecutorSession(journal, plans, sessions, self._messages, access, self._tools, self._handover)
        executor = Executor(journal, plans, session, self._messages, self._user)
        judge = Judge(journal, plans, workspace, checks, sessions)
        replanning = Replanning(journal, plans, self._planner, self._messages, self._user)

        await judge.keep_earlier_output()
        return await StepLoop(journal, plans, workspace, executor, judge, replanning, self._approval).run()


def _is_all_ticked(journal: Journal) -> bool:
    """Say whether the plan's author has left no step to do. An unfinished run's work still has to pass its checks."""
    return not (journal.progress.open_steps or journal.execution.continued or journal.execution.has_begun)


async def _may_hide_work(journal: Journal, plans: PlanStore) -> bool:
    return may_list_steps(journal, plans) and await in_thread(may_hide_work, plans.plan)


def _nothing_to_do(journal: Journal) -> Status:
    journal.note("all-ticked", "every step to be done is already ticked", "info")
    return Status.NOTHING_TO_DO
