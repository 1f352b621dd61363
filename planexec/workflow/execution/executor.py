"""The executor: has a model attempt one unit of work, up to its report."""

from planexec import events
from planexec.claude.session import Turn
from planexec.errors import RESUME_WITH_ANSWER, Status, Stop
from planexec.results import Model
from planexec.store.journal import Journal
from planexec.user import User
from planexec.work import WHOLE_PLAN, Attempt
from planexec.workflow.execution.executor_session import ExecutorSession, ResponseId
from planexec.workflow.execution.messages import Messages
from planexec.workflow.execution.report import Report
from planexec.workflow.execution.units import WorkUnit, unit_for
from planexec.workflow.shared.plan_store import PlanStore

_MOST_STRAY_REPORTS = 3
"""Beyond one for each step, after which a model that keeps reporting the wrong step has had its try."""


class Executor:
    def __init__(
        self, journal: Journal, plans: PlanStore, session: ExecutorSession, messages: Messages, user: User
    ) -> None:
        self._journal = journal
        self._plans = plans
        self._session = session
        self._messages = messages
        self._user = user
        self._last_to_report: str | None = None
        """The session that made the latest report."""

    @property
    def unfinished_response(self) -> ResponseId | None:
        """Return the model's latest response, if it has calls queued behind the report that is waiting."""
        return self._session.unfinished_response

    async def attempt(self, unit: WorkUnit, model: Model) -> Attempt:
        answer = await self._pending_answer()
        self._journal.add(events.PhaseBegan("execute", str(model)))
        if unit.step is not None:
            self._journal.add(events.StepBegan(unit.step))
        turn = await self._session.start_on(unit, model, answer)
        if unit.is_whole_plan:
            report = await self._until_turn_ends(unit, turn)
        else:
            report = await self._until_reported(unit, turn)
        attempt = self._attempt_of(report, model)
        self._last_to_report = self._session.id
        return attempt

    async def finish(self, whole_plan: WorkUnit, model: Model) -> Attempt | None:
        """Let the model that reported the last step say its last words. Return an attempt if it is blocked."""
        if not self._session.is_waiting:
            return None
        if not self._session.can_go_on_with(model):
            await self._session.close()  # a stronger model is not paid for last words
            return None
        self._journal.add(events.PhaseBegan("execute", str(model)))
        try:
            turn = await self._session.send(whole_plan, self._messages.all_reported())
            report = await self._until_turn_ends(whole_plan, turn)
        except Stop as stop:
            if stop.status is not Status.OVER_BUDGET:
                raise
            await self._session.close()
            return None  # the work is paid for, and its checks cost nothing
        await self._session.end_turn()
        if report.outcome == "blocked":
            return self._attempt_of(report, model)
        return None

    async def dismiss(self) -> None:
        """Close the model's session, with whatever it has left running."""
        await self._session.close()

    async def pause(self) -> None:
        """End the model's turn, since the answer to its report may be long in coming."""
        await self._session.end_turn()

    async def _until_reported(self, unit: WorkUnit, turn: Turn) -> Report:
        was_reminded = False
        strays_left = self._most_strays()
        while True:
            if turn.call is not None:
                report = Report.of(turn.call)
                if self._may_report(report.step, unit):
                    return report
                if not strays_left:
                    break
                strays_left -= 1
                turn = await self._session.send(unit, self._messages.wrong_step(unit))
            elif not was_reminded:
                was_reminded = True
                turn = await self._session.send(unit, self._messages.reminder(unit))
            else:
                break
        return Report(unit.step, "unreported", "")

    async def _until_turn_ends(self, whole_plan: WorkUnit, turn: Turn) -> Report:
        """Wait for the model to stop. With every step done, a report can only block the run or excuse files."""
        for _ in range(self._most_strays()):
            if turn.call is None:
                break
            report = Report.of(turn.call)
            if report.outcome == "blocked":
                return Report(WHOLE_PLAN, "blocked", report.note)
            if report.outcome == "not_needed":
                await self._excuse(report)
            turn = await self._session.send(whole_plan, self._messages.noted())
        return Report(WHOLE_PLAN, "done", "")

    async def _excuse(self, report: Report) -> None:
        if report.step not in self._journal.progress.done:
            return
        step = await unit_for(report.step, self._journal.planning, self._plans)
        targets = (await self._plans.files()).targets
        of_no_step = [target.path for target in targets if target.required and target.step is None]
        self._journal.add(events.NotNeeded(report.step, report.note, (*step.files, *of_no_step)))

    def _most_strays(self) -> int:
        return _MOST_STRAY_REPORTS + len(self._journal.progress.done)

    def _may_report(self, step: int | None, unit: WorkUnit) -> bool:
        """Say whether a step may be reported now: out of turn, only while nothing that has failed is in the tree."""
        if step == unit.step:
            return True
        progress = self._journal.progress
        if progress.attempt:
            return False
        return any(other.number == step for other in progress.open_steps_beside(unit.step))

    def _shares_checkpoint(self, report: Report) -> bool:
        """Say whether the step's work was done before the previous report, and so cannot be told from that step's."""
        progress = self._journal.progress
        if progress.attempt:
            return progress.attempt.shares_checkpoint
        if report.step is WHOLE_PLAN or report.outcome != "done" or self._last_to_report != self._session.id:
            return False
        return not self._journal.ledger.has_executor_edited_since(progress.checkpoint)

    def _attempt_of(self, report: Report, model: Model) -> Attempt:
        shares_checkpoint = self._shares_checkpoint(report)
        start = self._journal.progress.restart_point(report.step, shares_checkpoint=shares_checkpoint).checkpoint
        return Attempt(
            step=report.step,
            model=str(model),
            outcome=report.outcome,
            note=report.note,
            checkpoints=(start, self._journal.ledger.checkpoint),
            shares_checkpoint=shares_checkpoint,
        )

    async def _pending_answer(self) -> str:
        """Return what the user has to tell the executor. If it asked a question, there must be an answer."""
        execution = self._journal.execution
        questions = execution.questions
        if not questions:
            return execution.answer or ""
        answer = execution.answer or "; ".join(await self._user.answer(questions) or [])
        if not answer:
            raise Stop(Status.UNDERSPECIFIED, "The executor's question is still open.", RESUME_WITH_ANSWER)
        self._journal.add(events.Asked(()))
        asked = " ".join(question.question for question in questions)
        return f"{asked}\n\n{answer}"
