"""The phases of a run, in their order.

    plan → approve → cross over ───────→ for each step: attempt → check ─┬→ judge the whole → receipt
              ↑                                            ↑             │          │
              │                                            └ try again ──┘          │
              └───────────── the plan itself is wrong: back to the planner ─────────┘

To cross over is to switch the planner's session to the executor, or to hand the plan off to a fresh one.
The run goes by its stage, so one that is resumed passes over what is already done.
"""

from planexec import events
from planexec.errors import Status
from planexec.plans.listing import may_hide_work
from planexec.sandbox.sandbox import Sandbox
from planexec.store.journal import Journal
from planexec.store.progress import Stage
from planexec.threads import in_thread
from planexec.user import User
from planexec.workflow import baseline
from planexec.workflow.approval import Approval
from planexec.workflow.cold_read import ColdReader, may_list_steps
from planexec.workflow.crossing import Crossing
from planexec.workflow.execution import Replanning, StepLoop, refuse_unreachable_requirement
from planexec.workflow.executor import Executor, TreeAccess, advisor_tool, report_tool
from planexec.workflow.executor_session import ExecutorSession, Handover
from planexec.workflow.judging import Judge
from planexec.workflow.messages import Messages
from planexec.workflow.plan_size import fit_plan_to_models
from planexec.workflow.plan_store import PlanStore
from planexec.workflow.planning import Planner, lint_and_repair
from planexec.workflow.preflight import Resources, preflight
from planexec.workflow.run_group import RunGroup
from planexec.workflow.sessions import Sessions, open_sessions


async def run_phases(journal: Journal, plans: PlanStore, run_group: RunGroup, sandbox: Sandbox) -> Status:
    """Return how the run ends, or raise Stop."""
    refuse_unreachable_requirement(journal.setup)
    if plans.has_plan and _is_all_ticked(journal) and not await _may_hide_work(journal, plans):
        return _nothing_to_do(journal)

    # The preflight tries out the models and the sandbox, so that no plan is paid for in vain.
    async with (
        preflight(journal, plans, run_group, sandbox) as resources,
        open_sessions(journal, run_group, resources.budget, resources.checks.runner, resources.relay) as sessions,
    ):
        return await _Phases(journal, plans, resources, sessions, run_group.user).run()


class _Phases:
    def __init__(
        self, journal: Journal, plans: PlanStore, resources: Resources, sessions: Sessions, user: User
    ) -> None:
        self._journal = journal
        self._plans = plans
        self._resources = resources
        self._sessions = sessions
        self._user = user
        self._tools = [report_tool(sessions.templates)]
        if journal.setup.models.advisor:
            self._tools.append(advisor_tool(journal, plans, sessions, resources.workspace))
        self._messages = Messages(journal, plans, sessions.templates, resources.workspace, resources.policy)
        self._planner = Planner(journal, plans, sessions, resources.workspace, self._tools)
        self._reader = ColdReader(journal, plans, sessions, resources.workspace, self._tools)
        self._approval = Approval(journal, plans, self._planner, resources.models, user)
        self._handover: Handover | None = None

    async def run(self) -> Status:
        if self._journal.setup.kind == "check":
            return await self._reader.check_only()

        async with baseline.taking_meanwhile(self._journal, self._resources.checks) as background:
            early_end = await self._plan_and_cross_over()
            if early_end:
                background.cancel()
                return early_end
        await baseline.complete(self._journal, self._resources.checks)
        return await self._execute()

    async def _plan_and_cross_over(self) -> Status | None:
        """Do all that comes before the steps. Return a status if the run ends there."""
        journal = self._journal
        plans = self._plans
        if journal.execution.has_begun:
            await self._approval.renew()
        if journal.stage is Stage.PLANNING:
            has_work = await self._planner.write_plan()
            if not has_work:
                return Status.NOTHING_TO_DO

        while journal.stage is Stage.APPROVAL:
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

            self._handover = await self._cross_over()
            if self._handover:  # otherwise the plan has come back changed, to be approved again
                journal.add(events.ExecutionBegan())
                await self._approval.obtain()  # of the checks that the cold reader has brought, if any
        return None

    async def _cross_over(self) -> Handover | None:
        journal = self._journal
        plans = self._plans
        await fit_plan_to_models(journal.setup, plans)  # approval may have changed the plan or the executor
        relies_on_plans_checks = not journal.setup.settings.verify
        if journal.setup.worktree and journal.setup.kind == "handoff" and relies_on_plans_checks:
            needed = [check for check in journal.planning.final_checks if check not in plans.plan.dispensable_checks]
            await baseline.require_able_to_start(journal, self._resources.checks, needed)

        policy = self._resources.policy
        crossing = Crossing(journal, plans, self._planner, self._reader, policy, self._messages, self._user)
        return await crossing.cross_over()

    async def _execute(self) -> Status:
        journal = self._journal
        plans = self._plans
        workspace = self._resources.workspace
        checks = self._resources.checks
        sessions = self._sessions
        access = TreeAccess(journal, plans, workspace, checks.runner)
        session = ExecutorSession(journal, plans, sessions, self._messages, access, self._tools, self._handover)
        executor = Executor(journal, plans, session, self._messages, self._user)
        judge = Judge(journal, plans, workspace, checks, sessions)
        replanning = Replanning(journal, plans, self._planner, self._messages, self._user)

        await judge.keep_earlier_output()
        return await StepLoop(journal, plans, workspace, executor, judge, replanning, self._approval).run()


def _is_all_ticked(journal: Journal) -> bool:
    """Say whether the plan's author has left no step to do. An unfinished run's work still has to pass its checks."""
    return not (journal.progress.open_steps or journal.ledger.continued or journal.execution.has_begun)


async def _may_hide_work(journal: Journal, plans: PlanStore) -> bool:
    return may_list_steps(journal, plans) and await in_thread(may_hide_work, plans.plan)


def _nothing_to_do(journal: Journal) -> Status:
    journal.note("all-ticked", "every step to be done is already ticked", "info")
    return Status.NOTHING_TO_DO
