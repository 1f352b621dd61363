"""Takes an approved plan through its steps: attempt, judge, decide.

Every turn of the loop goes by the journal, so a run that is resumed picks up at whatever stage it had reached.
"""

from planexec import events
from planexec.errors import Status, Stop
from planexec.store.journal import Journal
from planexec.store.state.progress import History, Stage
from planexec.store.workspace.workspace import Workspace
from planexec.work import WHOLE_PLAN
from planexec.workflow.execution.decision import Accept, AskPlanner, Escalate, GiveUp, Restart, Retry, next_action
from planexec.workflow.execution.endings import gave_up, status_of_accepted_work
from planexec.workflow.execution.executor import Executor
from planexec.workflow.execution.replanning import Replanning
from planexec.workflow.execution.ticking import tick_steps
from planexec.workflow.execution.units import WorkUnit, unit_for
from planexec.workflow.judging.judge import Judge
from planexec.workflow.planning.approval import Approval
from planexec.workflow.shared.plan_store import PlanStore
from planexec.workflow.shared.threads import in_thread


class StepLoop:
    def __init__(
        self,
        journal: Journal,
        plans: PlanStore,
        workspace: Workspace,
        executor: Executor,
        judge: Judge,
        replanning: Replanning,
        approval: Approval,
    ) -> None:
        self._journal = journal
        self._plans = plans
        self._workspace = workspace
        self._executor = executor
        self._judge = judge
        self._replanning = replanning
        self._approval = approval

    async def run(self) -> Status:
        """Return once the whole plan is accepted. Any other ending raises Stop."""
        progress = self._journal.progress
        while True:
            if progress.stage is Stage.ROLL_BACK:
                await in_thread(self._workspace.roll_back, progress.checkpoint)
            await self._follow_the_plan()
            if progress.stage is Stage.ATTEMPT or self._journal.execution.questions:
                await self._attempt()
            if progress.stage is Stage.JUDGEMENT:
                await self._judge_attempt()

            history = progress.history(progress.current)
            match next_action(history, self._journal.setup.settings):
                case Accept() if history.step is WHOLE_PLAN:
                    return await status_of_accepted_work(self._journal, self._judge)
                case Accept():
                    await self._accept_step()
                case Retry():
                    self._journal.add(events.Retried(history.step))
                case Restart():
                    self._journal.add(events.Restarted(*progress.current_restart_point()))
                case Escalate(level):
                    self._escalate(level)
                case AskPlanner():
                    await self._ask_planner(history)
                case GiveUp(reason):
                    await self._executor.pause()
                    self._journal.add(events.GaveUp(reason))
                    raise gave_up(history, reason)

    async def _follow_the_plan(self) -> None:
        """Take up an edit or an amendment, and tick what has passed."""
        await self._plans.take_up_edit(self._workspace)
        if not self._journal.planning.is_approved:
            await self._executor.pause()
            if not await self._approval.obtain():
                advice = f"Read {self._plans.path}, then `planexec resume RUN` (with --yes where nobody can approve)."
                raise Stop(
                    Status.UNDERSPECIFIED, "The planner has amended the plan, which is not approved yet.", advice
                )
        await self._judge.prepare()
        await tick_steps(self._journal, self._plans, self._workspace, has_passed=False)

    async def _attempt(self) -> None:
        unit = await self._current_unit()
        level = self._journal.progress.history(unit.step).escalation_level
        attempt = await self._executor.attempt(unit, self._journal.setup.models.executor_at(level))
        self._journal.add(events.Attempted(attempt))

    async def _judge_attempt(self) -> None:
        unit = await self._current_unit()
        attempt = self._journal.progress.attempt
        if attempt is None:  # the last step has just passed
            await self._executor.finish(unit, self._journal.setup.models.executor)
        self._journal.add(events.Assessed(await self._judge.judge(unit, attempt)))

    async def _accept_step(self) -> None:
        attempt = self._journal.progress.attempt
        assert attempt and attempt.step, "a step is accepted on an attempt"
        if attempt.outcome == "not_needed":
            unit = await self._current_unit()
            self._journal.add(events.NotNeeded(attempt.step, attempt.note, unit.files))
        self._journal.add(events.StepDone(attempt.step, self._journal.ledger.checkpoint))

    def _escalate(self, level: int) -> None:
        steps, checkpoint = self._journal.progress.current_restart_point()
        model = self._journal.setup.models.executor_at(level)
        self._journal.add(events.Escalated(str(model), steps, checkpoint, level))

    async def _ask_planner(self, history: History) -> None:
        await self._executor.pause()
        await self._replanning.resolve(history)

    async def _current_unit(self) -> WorkUnit:
        return await unit_for(self._journal.progress.current, self._journal, self._plans)
