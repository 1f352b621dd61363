"""The run, from start to a recorded end, whatever stops it.

    plan → approve → cross over ───────→ for each step: attempt → check ─┬→ judge the whole → receipt
              ↑                                            ↑             │          │
              │                                            └ try again ──┘          │
              └───────────── the plan itself is wrong: back to the planner ─────────┘

To cross over is to switch the planner's session to the executor, or to hand the plan off to a fresh one.
The run goes by its stage, so one that is resumed passes over what is already done.
"""

import traceback
from contextlib import ExitStack, suppress

import anyio
from msgspec.structs import replace

from planexec import events
from planexec.claude.faults import RateLimited
from planexec.errors import RESUME, Status, Stop, unwrapping_groups
from planexec.files import replace_surrogates
from planexec.plans.listing import may_hide_work
from planexec.results import Result
from planexec.spelling import list_some
from planexec.store.journal import Journal
from planexec.store.progress import Stage
from planexec.store.runs import RunFolder, Runs
from planexec.threads import in_thread, on_the_loop
from planexec.user import User
from planexec.workflow import baseline, steering, worktree
from planexec.workflow.approval import Approval
from planexec.workflow.budget import LimitWaiter
from planexec.workflow.cold_read import ColdReader, may_list_steps
from planexec.workflow.crossing import Crossing
from planexec.workflow.earlier_work import continue_earlier_run, take_over_from_parent
from planexec.workflow.execution import Replanning, StepLoop, refuse_unreachable_requirement
from planexec.workflow.executor import Executor, TreeAccess, advisor_tool, report_tool
from planexec.workflow.executor_session import ExecutorSession, Handover
from planexec.workflow.judging import Judge, compare_diff_to_plan
from planexec.workflow.messages import Messages
from planexec.workflow.notifying import NotifiedUser, Notifier
from planexec.workflow.plan_size import fit_plan_to_models
from planexec.workflow.plan_store import PlanStore
from planexec.workflow.planning import Planner, lint_and_repair
from planexec.workflow.preflight import Resources, preflight
from planexec.workflow.run_group import RunGroup
from planexec.workflow.sessions import Sessions, open_sessions
from planexec.workflow.steps import tick_steps
from planexec.workspace.pruning import clear_after
from planexec.workspace.workspace import Workspace


async def run_and_record(journal: Journal, run_group: RunGroup, slots: anyio.Semaphore, locks: ExitStack) -> None:
    """Run when one of `slots` is free. Then record the end, release `locks`, and tell the user."""
    plans = PlanStore(journal)
    notifier = Notifier(journal)
    run_group = replace(run_group, user=NotifiedUser(run_group.user, notifier))
    outcome: Status | Stop = Stop(Status.INTERRUPTED, "Interrupted.", RESUME)
    try:
        await notifier.load()
        async with slots:
            outcome = await _run_through_pauses(journal, plans, run_group)
    except Exception as error:
        outcome = as_stop(error, journal.folder)
        if isinstance(error, RateLimited):
            run_group.budget.halt = error
    finally:
        with anyio.CancelScope(shield=True):
            with locks:
                await _record_end(journal, plans, outcome)
            await notifier.tell_of_end()


async def _run_through_pauses(journal: Journal, plans: PlanStore, run_group: RunGroup) -> Status:
    """Run the phases, and again after each pause: the user's, or for a limit. The journal says where to go on."""
    waiter = LimitWaiter(journal)
    callers_listeners = list(journal.listeners)
    while True:
        try:
            with unwrapping_groups(), anyio.CancelScope() as pausable:
                run_group.pausable[journal.folder.id] = pausable
                return await _run_phases(journal, plans, run_group)
            await steering.consult_user(journal, plans, run_group.user)  # their pause has cancelled the scope
        except RateLimited as limit:
            if not await waiter.sit_out(limit):
                raise
        journal.listeners[:] = callers_listeners  # the phases add their own anew


async def _run_phases(journal: Journal, plans: PlanStore, run_group: RunGroup) -> Status:
    """Return how the run ends, or raise Stop."""
    refuse_unreachable_requirement(journal.setup)
    await _load_what_was_given(journal, plans)
    if plans.has_plan and _is_all_ticked(journal) and not await _may_hide_work(journal, plans):
        return _nothing_to_do(journal)

    # The preflight tries out the models and the sandbox, so that no plan is paid for in vain.
    async with (
        preflight(journal, plans, run_group) as resources,
        open_sessions(journal, run_group, resources.budget, resources.checks.runner, resources.relay) as sessions,
    ):
        return await _Phases(journal, plans, resources, sessions, run_group.user).run()


async def _load_what_was_given(journal: Journal, plans: PlanStore) -> None:
    """Take in any plan or earlier work that the run starts from. A new `run` has neither."""
    await continue_earlier_run(journal, plans)  # if this hands an unfinished plan off again
    await plans.load()
    await take_over_from_parent(journal)  # if this is a follow-up
    await plans.take_task_as_plan()  # if it is to have no other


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


async def _record_end(journal: Journal, plans: PlanStore, outcome: Status | Stop) -> None:
    try:
        await _wrap_up(journal, plans, _status_of(outcome))
    except Exception as error:
        outcome = as_stop(error, journal.folder)
    journal.add(events.Ended(result_of(journal, outcome)))
    is_finished = _status_of(outcome).exit_code == 0
    with suppress(OSError):  # the next run tries again
        await in_thread(clear_after, Runs(journal.setup.origin), journal.folder, is_finished=is_finished)


async def _wrap_up(journal: Journal, plans: PlanStore, status: Status) -> None:
    """Leave the plan's ticks, the receipt and the branch true to the work."""
    if not (journal.execution.has_begun and plans.has_plan and journal.setup.project.root.is_dir()):
        return
    workspace = Workspace(journal, on_the_loop(journal.add))
    put_back = await in_thread(workspace.put_back_missing)
    if put_back:
        remark = f"these files went missing during a command or a check, and were put back: {list_some(put_back)}"
        journal.note("put-back", replace_surrogates(remark), "info")
    has_passed = status.exit_code == 0
    if has_passed:
        steering.note_unheard_words(journal)
    await tick_steps(journal, plans, workspace, has_passed=has_passed)
    if journal.setup.worktree and (has_passed or status is Status.FAILED):
        await worktree.commit_work(journal, workspace, plans, status)
    await compare_diff_to_plan(journal, plans, workspace)


def _status_of(outcome: Status | Stop) -> Status:
    if isinstance(outcome, Stop):
        return outcome.status
    return outcome


def as_stop(error: Exception, folder: RunFolder) -> Stop:
    if isinstance(error, Stop):
        return error
    log = folder.path / "crash.log"
    log.write_text("".join(traceback.format_exception(error)), errors="replace")
    return Stop(Status.CRASHED, f"planexec crashed: {error!r}. The traceback is in {log}.", RESUME)


def result_of(journal: Journal, outcome: Status | Stop) -> Result:
    result = journal.result
    if isinstance(outcome, Status):
        return replace(result, status=outcome, error=None)
    advice = outcome.advice_for(journal.folder.id)
    resets_at = outcome.resets_at if isinstance(outcome, RateLimited) else None
    return replace(result, status=outcome.status, error=f"{outcome.cause} {advice}".strip(), resets_at=resets_at)
