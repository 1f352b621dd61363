"""The planner: it writes the plan, and revises it for as long as its session is open."""

from collections.abc import Sequence

from planexec import events as e
from planexec.claude import options
from planexec.claude.brief import Duty, Equipment
from planexec.claude.process import SessionGone
from planexec.claude.session import Session
from planexec.errors import Status, Stop
from planexec.plans import export
from planexec.plans.document import parse
from planexec.plans.vocabulary import NOTHING_TO_DO
from planexec.results import Question
from planexec.workflow.consulting import advisor_tools
from planexec.workflow.read_only import expecting_no_change
from planexec.workflow.run import Run

MOST_REPAIRS = 2


class Planner:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._session: Session | None = None
        self._repairs = 0
        self._handed_in: str | None = None

    @property
    def can_repair(self) -> bool:
        return self._run.cast.planner is not None and self._repairs < MOST_REPAIRS

    async def plan(self) -> bool:
        """False when the planner finds nothing to do."""
        run = self._run
        session = await self.surviving_session()
        if session:
            message = run.say("plan-again.md", why="resumed", task=run.task)
        else:
            message = run.say("plan.md", task=run.task, checks=run.settings.verify)
        last_words = await self._converse(message)
        if run.has_plan:
            return True
        if NOTHING_TO_DO.search(last_words):
            run.emit(e.Worked(last_words))
            return False
        said = f" It said: {last_words[:500]}" if last_words else ""
        raise Stop(Status.FAILED, f"The planner gave no plan.{said}", "Try `planexec run` with a more definite task.")

    async def revise(self, feedback: str) -> None:
        await self._rework(why="feedback", feedback=feedback)

    async def repair(self, questions: Sequence[Question]) -> None:
        self._repairs += 1
        await self._rework(why="questions", questions=questions)

    async def lint_and_mend(self) -> None:
        """Labels that the files contradict go back to whoever wrote them, before anyone else reads the plan."""
        run = self._run
        run.reload_plan()
        while (errors := run.lint.errors) and self.can_repair and run.plan.body == self._handed_in:
            await self.repair([Question("", finding.message) for finding in errors])

    async def surviving_session(self) -> Session | None:
        """The planner's conversation, unless it never began or Claude Code has lost it."""
        run, cast = self._run, self._run.cast
        if self._session and not {cast.executor.id, cast.scout.id} <= self._session.gate.aliases.keys():
            await self.close()  # a session's aliases are fixed when it opens
        if not self._session and (known := run.record.sessions.get("planner")):
            try:
                self._session = await self._open(known)
            except SessionGone:
                run.emit(e.SessionOpened("planner", None))
        return self._session

    async def close(self) -> None:
        if self._session:
            await self._session.close()
        self._session = None

    async def _open(self, resume: str | None) -> Session:
        run = self._run
        assert run.cast.planner
        instructions = run.say("plan-mode.md", attended=run.user.present, deferred=run.extras.mcp_servers)
        equipment = Equipment(options.PLANNING, advisor_tools(run), instructions)
        return await run.open_session(Duty("plan", run.cast.planner, on_plan=self._take), equipment, resume)

    async def _rework(self, **request: object) -> None:
        run = self._run
        knows_it = await self.surviving_session() and run.plan.body == self._handed_in
        message = run.say("plan-again.md", plan=None if knows_it else run.plan.body, **request)
        await self._converse(message if self._session else f"{run.task}\n\n{message}")

    async def _converse(self, message: str) -> str:
        run = self._run
        run.emit(e.PhaseBegan("plan", str(run.cast.planner)))
        async with expecting_no_change(run, "planning"):
            if not (session := self._session):
                session = self._session = await self._open(None)
                run.emit(e.SessionOpened("planner", session.id))
            turn = await session.send(message)
            if not session.gate.finished and not NOTHING_TO_DO.search(turn.text):
                turn = await session.send(run.say("plan-again.md", why="missing"))
        return turn.text if run.has_plan else self._handed_in or turn.text

    def _take(self, body: str) -> None:
        run = self._run
        assert self._session
        self._handed_in = body
        is_no_plan = NOTHING_TO_DO.match(body) and not parse(body).steps
        if not is_no_plan and not (run.has_plan and body == run.plan.body):
            text = export.with_provenance(body, run.task, str(run.cast.planner), run.project)
            run.export_plan(text, self._session.gate.draft)
