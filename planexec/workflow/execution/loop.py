"""Takes an approved plan through its steps: attempt, judge, decide.

Every turn of the loop goes by the journal, so a run that is resumed picks up at whatever stage it had reached.
"""

from planexec import events
from planexec.errors import Status
from planexec.store.journal import Journal
from planexec.store.state.progress import History, Stage
from planexec.store.workspace.workspace import Workspace
from planexec.work import WHOLE_PLAN
from planexec.workflow.execution.decision import (
    Accept,
    AskForEvidence,
    AskPlanner,
    Escalate,
    GiveUp,
    Restart,
    Retry,
    next_action,
)
from planexec.workflow.execution.endings import gave_up, status_of_accepted_work
from planexec.workflow.execution.executor import Executor
from planexec.workflow.execution.plan_follower import PlanFollower
from planexec.workflow.execution.replanning import Replanning
from planexec.workflow.execution.restarting import find_restart_point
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
        self._follower = PlanFollower(journal, plans, workspace, executor, approval)

    async def run(self) -> Status:
        """Return once the whole plan is accepted. Any other ending raises Stop."""
        progress = self._journal.progress
        while True:
            if self._journal.stage is Stage.ROLL_BACK:
                await self._roll_back()
            await self._follower.catch_up()
            if self._needs_attempt():
                await self._attempt()
            if self._journal.stage is Stage.JUDGEMENT:
                await self._judge_attempt()

            history = progress.history(progress.current)
            match next_action(history, self._journal.setup.settings):
                case Accept() if history.step is WHOLE_PLAN:
                    return await status_of_accepted_work(self._journal, self._judge)
                case Accept():
                    await self._accept_step()
                case Retry():
                    self._journal.add(events.Retried(history.step))
                case AskForEvidence(problem):
                    self._journal.add(events.EvidenceAsked(problem))
                case Restart():
                    await self._restart()
                case Escalate(level):
                    await self._escalate(level)
                case AskPlanner():
                    await self._ask_planner(history)
                case GiveUp(reason):
                    await self._executor.pause()
                    self._journal.add(events.GaveUp(reason))
                    raise gave_up(history, reason)

    async def _roll_back(self) -> None:
        await self._executor.dismiss()  # first, so that nothing it has started writes afterwards
        await in_thread(self._workspace.roll_back, self._journal.progress.checkpoint)

    def _needs_attempt(self) -> bool:
        progress = self._journal.progress
        execution = self._journal.execution
        if self._journal.stage is Stage.ATTEMPT or execution.questions:
            return True
        # With no step and no failure left, no later try would pass the user's words on.
        is_about_to_end = progress.current is WHOLE_PLAN and not progress.history(WHOLE_PLAN).problems
        return is_about_to_end and execution.answer is not None

    async def _attempt(self) -> None:
        unit = await self._current_unit()
        level = self._journal.progress.history(unit.step).escalation_level
        attempt = await self._executor.attempt(unit, self._journal.setup.models.executor_at(level))
        self._journal.add(events.Attempted(attempt))

    async def _judge_attempt(self) -> None:
        unit = await self._current_unit()
        if self._journal.progress.attempt is None:  # the last step has just passed
            objection = await self._executor.finish(unit, self._journal.setup.models.executor)
            if objection:
                self._journal.add(events.Attempted(objection))
        verdict = await self._judge.judge(unit, self._journal.progress.attempt)
        self._journal.add(events.Assessed(verdict))

    async def _accept_step(self) -> None:
        attempt = self._journal.progress.attempt
        assert attempt and attempt.step, "a step is accepted on an attempt"
        if attempt.outcome == "not_needed":
            unit = await self._current_unit()
            self._journal.add(events.NotNeeded(attempt.step, attempt.note, unit.files))
        self._journal.add(events.StepDone(attempt.step, self._journal.ledger.checkpoint))

    async def _restart(self) -> None:
        steps, checkpoint = await find_restart_point(self._journal, self._plans)
        self._journal.add(events.Restarted(steps, checkpoint))

    async def _escalate(self, level: int) -> None:
        steps, checkpoint = await find_restart_point(self._journal, self._plans)
        model = self._journal.setup.models.executor_at(level)
        self._journal.add(events.Escalated(str(model), steps, checkpoint, level))

    async def _ask_planner(self, history: History) -> None:
        await self._executor.pause()
        await self._replanning.resolve(history)

    async def _current_unit(self) -> WorkUnit:
        return await unit_for(self._journal.progress.current, self._journal.planning, self._plans)
