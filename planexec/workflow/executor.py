"""The executor: has a model attempt one unit of work, up to its report, and gives it its tools and the tree."""

import os
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from planexec import events
from planexec.checks.runner import CommandRunner
from planexec.claude import options
from planexec.claude.context import Arguments, SessionRole, SessionTools, Tool, object_of
from planexec.claude.session import Turn
from planexec.errors import RESUME_WITH_ANSWER, Status, Stop
from planexec.plans.tree import checksum
from planexec.policy.protection import Protection
from planexec.prompts import Templates
from planexec.results import Model
from planexec.sandbox.confinement import Confinement
from planexec.store.journal import Journal
from planexec.threads import in_thread
from planexec.user import User
from planexec.work import WHOLE_PLAN, Attempt, Outcome
from planexec.workflow.diffs import diff_of_all_work
from planexec.workflow.executor_session import ExecutorSession, ResponseId
from planexec.workflow.messages import Messages
from planexec.workflow.plan_size import text_for
from planexec.workflow.plan_store import PlanStore
from planexec.workflow.sessions import Sessions
from planexec.workflow.steps import WorkUnit, unit_for
from planexec.workspace.workspace import Workspace

_MOST_STRAY_REPORTS = 3
"""Beyond one for each step, after which a model that keeps reporting the wrong step has had its try."""

_LONGEST_NOTE = 2_000
_MOST_DIGITS = 9

MAX_ADVISOR_CALLS = 3


class Report(Struct, frozen=True):
    step: int | None
    """None if what it gave is no number."""
    outcome: Outcome
    note: str

    @classmethod
    def of(cls, arguments: Arguments) -> "Report":
        note = str(arguments.get("note", "")).strip()
        return cls(_step_number(arguments["step"]), arguments["outcome"], note[:_LONGEST_NOTE])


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
        await self._require_answer()
        self._journal.add(events.PhaseBegan("execute", str(model)))
        if unit.step is not None:
            self._journal.add(events.StepBegan(unit.step))
        turn = await self._session.start_on(unit, model)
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
                objection = await self._objection_to(report, unit)
                if objection is None:
                    return report
                if not strays_left:
                    break
                strays_left -= 1
                turn = await self._session.send(unit, objection)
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

    async def _objection_to(self, report: Report, unit: WorkUnit) -> str | None:
        if not self._may_report(report.step, unit):
            return self._messages.wrong_step(unit)
        if report.outcome == "for_person":
            step = await unit_for(report.step, self._journal.planning, self._plans)
            if step.files or any(other.check for other in self._plans.steps_to_do if other.number == report.step):
                return self._messages.not_for_a_person(step)
        return None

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

    async def _require_answer(self) -> None:
        """Make sure that the user has answered the executor, if it has asked a question."""
        questions = self._journal.execution.questions
        if not questions:
            return
        if not self._journal.words.unheard:
            answers = await self._user.answer(questions)
            if not answers:
                raise Stop(Status.UNDERSPECIFIED, "The executor's question is still open.", RESUME_WITH_ANSWER)
            self._journal.add(events.Told("; ".join(answers)))
        self._journal.add(events.Asked(()))


def _step_number(given: object) -> int | None:
    """Read a step's number, which a model may give as 2, "2" or 2.0."""
    digits = str(given).strip().removesuffix(".0")
    if digits.isdecimal() and len(digits) <= _MOST_DIGITS:
        return int(digits)
    return None


def report_tool(templates: Templates) -> Tool:
    schema = object_of(
        step={"type": ["integer", "string"]},
        outcome={"enum": ["done", "not_needed", "for_person", "blocked"]},
        note={"type": "string"},
    )
    schema["required"].remove("note")
    return Tool("report", templates.render("report-tool.md"), schema)


def advisor_tool(journal: Journal, plans: PlanStore, sessions: Sessions, workspace: Workspace) -> Tool:
    async def advise(arguments: Arguments) -> str:
        advisor = journal.setup.models.advisor
        if advisor is None or journal.execution.advisor_calls >= MAX_ADVISOR_CALLS:
            return sessions.templates.render("denied.md", why="advice-used-up")
        diff = await diff_of_all_work(workspace, sessions.templates)
        in_hand = [step for step in plans.steps_to_do if step.number == journal.progress.current]
        text = text_for(advisor, journal.setup, plans, in_hand)
        prompt = sessions.templates.render("advise.md", **text._asdict(), question=arguments["question"], diff=diff)
        executor = journal.execution.session.model if journal.execution.session else None
        journal.add(events.PhaseBegan("advisor", str(advisor)))
        try:
            session = await sessions.open(SessionRole("advisor", advisor), SessionTools(options.LOOKING))
            turn = await session.send(prompt)
            await session.close()
        finally:
            journal.add(events.PhaseBegan("execute", executor))
        return turn.text or turn.notes

    description = sessions.templates.render("tools.md", tool="advisor")
    return Tool("advisor", description, object_of(question={"type": "string"}), advise)


class TreeAccess:
    """The `WriteAccess` of every executor of a run."""

    def __init__(self, journal: Journal, plans: PlanStore, workspace: Workspace, runner: CommandRunner) -> None:
        self._journal = journal
        self._plans = plans
        self._workspace = workspace
        self._runner = runner
        self._root = workspace.project.root
        self._plan_before: dict[str, str] = {}
        """The checksum of a plan outside the tree, as each running command found it."""
        self._protected: frozenset[str] = frozenset()
        self._protection = Protection(self._root, ())

    @property
    def checks(self) -> Sequence[str]:
        planning = self._journal.planning
        return [self.redirect(command) for command in planning.checks if command not in planning.confined_checks]

    @property
    def granted_rules(self) -> Sequence[str]:
        return self._journal.setup.granted_rules

    async def confinement(self) -> Confinement:
        return await self._runner.confinement(may_linger=True)

    def redirect(self, command: str) -> str:
        return self._runner.redirect(command)

    def is_off_limits(self, path: Path) -> bool:
        place = Path(os.path.realpath(path))
        if place.is_relative_to(self._root):
            return False
        return place.is_relative_to(self._journal.setup.origin.root) or place == self._plans.path

    async def is_required(self, path: Path) -> bool:
        in_tree = os.path.relpath(os.path.realpath(path), self._root)
        return any(target.required and target.covers(in_tree) for target in (await self._plans.files()).targets)

    async def at_risk_from_write(self, path: Path) -> str | None:
        return await in_thread(self._at_risk_from_write, path)

    async def at_risk_from_shell(self, command: str, cwd: Path) -> str | None:
        return await in_thread(lambda: self._current_protection().at_risk_from_shell(command, cwd))

    async def begin_call(self, call: str, path: Path | None) -> None:
        if path is None:
            if not self._plans.path.is_relative_to(self._root):
                self._plan_before[call] = checksum(self._plans.path)
            await in_thread(self._workspace.tracker.begin, call, None)
            return
        place = Path(os.path.realpath(path))
        if place.is_relative_to(self._root) and ".git" not in place.relative_to(self._root).parts:
            await in_thread(self._workspace.tracker.begin, call, place.relative_to(self._root).as_posix())

    async def end_call(self, call: str) -> None:
        await in_thread(self._workspace.tracker.end, call)
        if call in self._plan_before:
            self._disregard_edit_to_plan(self._plan_before.pop(call))

    async def begin_background(self) -> None:
        await in_thread(self._workspace.tracker.begin_background)

    async def end_background(self) -> None:
        await in_thread(self._workspace.tracker.end_background)

    def _disregard_edit_to_plan(self, checksum_before: str) -> None:
        """Keep a command from rewriting its own orders in a file that the workspace does not watch."""
        checksum_now = checksum(self._plans.path)
        if checksum_now != checksum_before:
            self._journal.add(events.PlanEditDisregarded(checksum_now))
            remark = f"{self._plans.path} changed while a command of the executor's ran, so that edit is not taken up"
            self._journal.note("plan-changed", remark)

    def _at_risk_from_write(self, path: Path) -> str | None:
        at_risk = self._current_protection().at_risk_from_write(path)
        if at_risk and self._workspace.tracker.has_copy_of(at_risk):
            return None  # a secret that the plan lists is kept from commands only
        return at_risk

    def _current_protection(self) -> Protection:
        """Return a guard for what the last scan found and could not save."""
        made = self._journal.ledger.created | self._journal.ledger.unsaved
        protected = frozenset(self._runner.ignored_files.at_risk())
        if protected != self._protected:
            self._protected = protected
            self._protection = Protection(self._root, protected, made - protected)
        return self._protection
