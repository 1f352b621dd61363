"""The planner: it writes the plan, mends what the lint finds, and is asked again if the plan turns out to be wrong."""

import hashlib
import re
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from planexec import events
from planexec.claude import options
from planexec.claude.context import Arguments, SessionRole, SessionTools, Tool, object_of
from planexec.claude.process import SessionGone
from planexec.claude.session import Session, Turn
from planexec.cost.prices import CHANCE_OF_REVISION
from planexec.errors import RESUME_WITH_ANSWER, Status, Stop
from planexec.plans import export
from planexec.plans.document import parse
from planexec.plans.frontmatter import read_header
from planexec.plans.lint import Lint
from planexec.project import claude_home
from planexec.prompts import Templates
from planexec.results import Question
from planexec.store.journal import Journal
from planexec.threads import in_thread
from planexec.workflow.plan_store import PlanStore
from planexec.workflow.sessions import Sessions, reading_session
from planexec.workspace.workspace import Workspace

MAX_REPAIRS = 2
_LONGEST_QUOTE = 500
_NOTHING_TO_DO = re.compile(r"^[\W_]*nothing[ _]to[ _]do[*_ ]*:", re.IGNORECASE | re.MULTILINE)


class Planner:
    def __init__(
        self,
        journal: Journal,
        plans: PlanStore,
        sessions: Sessions,
        workspace: Workspace,
        executors_tools: Sequence[Tool],
    ) -> None:
        """`executors_tools` are in the planner's session from the start, since a switch makes it the executor's."""
        self._journal = journal
        self._plans = plans
        self._sessions = sessions
        self._workspace = workspace
        self._executors_tools = executors_tools
        self._session: Session | None = None
        self._handed_in: str | None = None
        """What it last handed in from the session that is open."""

    @property
    def can_repair(self) -> bool:
        return self._journal.setup.kind != "handoff" and self._journal.planning.repairs < MAX_REPAIRS

    async def write_plan(self) -> bool:
        """Have the task planned, and say whether there is anything to do."""
        started = self._journal.setup.started
        if await self.reopen_session():
            message = self._sessions.templates.render("plan-again.md", why="resumed", task=started.task)
        else:
            checks = self._journal.setup.settings.verify
            message = self._sessions.templates.render("plan.md", task=started.task, checks=checks)
            if followed := self._journal.planning.followed:
                message = f"{self._sessions.templates.render('earlier.md', earlier=followed)}\n\n{message}"
        turn = await self._converse(message, insist=True)
        if self._plans.has_plan:
            return True
        last_words = self._handed_in or turn.text
        if _NOTHING_TO_DO.search(last_words):
            self._journal.add(events.Worked(last_words))
            return False
        said = f" It said: {last_words[:_LONGEST_QUOTE]}" if last_words else ""
        raise Stop(Status.FAILED, f"The planner gave no plan.{said}", "Try `planexec run` with a more definite task.")

    async def revise(self, feedback: str) -> str:
        """Put the user's words to the planner. Return its reply, if it leaves the plan as it is."""
        before = self._plans.plan
        turn = await self._rework(insist=False, why="feedback", feedback=feedback)
        return (turn.text or turn.notes) if self._plans.plan is before else ""

    async def repair(self, questions: Sequence[Question]) -> None:
        await self._rework(insist=True, why="questions", questions=questions)
        self._journal.add(events.SentBack(during_execution=False))

    async def reconsider(self, message: str) -> str | None:
        """Put a problem of the execution to a fresh session. Return its advice, or None if it amends the plan."""
        await self.close()
        self._journal.add(events.SessionOpened("planner", None))
        before = self._plans.plan
        how_to_amend = self._sessions.templates.render("edit-plan.md", draft=self._draft, is_unread=True)
        turn = await self._converse(f"{message}\n\n{how_to_amend}", insist=False)
        self._journal.add(events.SentBack(during_execution=True))
        if self._plans.plan is before:
            return turn.text or turn.notes
        return None

    async def reopen_session(self) -> Session | None:
        """Return the planner's conversation, unless it never began or Claude Code has lost it."""
        if self._session and self._session.context.models != self._sessions.models_for(self._session.role.model):
            await self.close()  # a session's aliases are fixed when it opens
        if not self._session and self._journal.planning.session:
            try:
                self._session = await self._open(self._journal.planning.session)
            except SessionGone:
                self._journal.add(events.SessionOpened("planner", None))
        return self._session

    def awaiting_approval(self, *, executes_too: bool) -> AbstractContextManager[None]:
        """Keep the planner's cache alive while its plan is being read, for as long as that is expected to pay."""
        if self._session is None:
            return nullcontext()
        return self._session.expected_back(1.0 if executes_too else CHANCE_OF_REVISION)

    def give_up_session(self) -> None:
        """Let go of the session, which has become the executor's."""
        self._session = None

    async def close(self) -> None:
        if self._session:
            await self._session.close()
        self._session = None

    async def _rework(self, *, insist: bool, **request: object) -> Turn:
        session = await self.reopen_session()
        body = self._plans.text_for_models
        knows_plan = session is not None and body == self._handed_in
        message = self._sessions.templates.render("plan-again.md", plan=None if knows_plan else body, **request)
        if session is None:
            message = f"{self._plans.task}\n\n{message}"
        how = self._sessions.templates.render("edit-plan.md", draft=self._draft, is_unread=not knows_plan)
        return await self._converse(f"{message}\n\n{how}", insist=insist)

    @property
    def _draft(self) -> Path:
        """Return the file in which the planner edits a plan that exists already."""
        if self._journal.planning.draft:
            return Path(self._journal.planning.draft)
        folder = self._journal.folder
        # Runs of different projects may have the same id.
        place = hashlib.sha256(ascii(folder.path).encode()).hexdigest()[:8]
        return claude_home() / "plans" / f"planexec-{folder.id}-{place}.md"

    async def _converse(self, message: str, *, insist: bool) -> Turn:
        self._journal.add(events.PhaseBegan("plan", str(self._journal.setup.models.planner)))
        render = self._sessions.templates.render
        start = self._ensure_session
        async with reading_session(start, self._journal, self._workspace, self._plans, "planning") as session:
            if self._plans.has_plan:
                session.offer_draft(self._draft, self._plans.text_for_models)
            turn = await session.send(message)
            while not session.has_heard_the_user:  # they spoke during its last response
                turn = await session.send(render("plan-again.md", why="told"))
                insist = insist and not self._plans.has_plan
            owes_a_plan = insist or session.has_changed_draft
            if owes_a_plan and not turn.handed_in and not _NOTHING_TO_DO.search(turn.text):
                turn = await session.send(render("plan-again.md", why="missing"))
        return turn

    async def _ensure_session(self) -> Session:
        """Return the session that is open, or begin a new conversation."""
        if self._session is None:
            self._session = await self._open(None)
            self._journal.add(events.SessionOpened("planner", self._session.id))
        return self._session

    async def _open(self, resume: str | None) -> Session:
        """Start a Claude Code process on the planner's model, for a new conversation or one to `resume`."""
        model = self._journal.setup.models.planner
        assert model, "only a run with a planner plans"
        # Plan mode names a file for the plan, so a fresh session that is to edit ours goes without it.
        has_own_file = not self._plans.has_plan or (resume is not None and not self._journal.execution.has_begun)
        role = SessionRole("plan", model, on_plan=self._take_plan, is_in_plan_mode=has_own_file)
        instructions = self._sessions.templates.render(
            "plan-mode.md",
            attended=self._sessions.is_attended,
            deferred=self._sessions.has_mcp_servers,
            offline=self._journal.setup.is_offline,
        )
        return await self._sessions.open(role, self._tools(instructions), resume)

    def _tools(self, instructions: str) -> SessionTools:
        built_in = options.PLANNING
        for_executor = list(self._executors_tools)
        if not self._sessions.is_attended:
            built_in = options.PLANNING_UNATTENDED
            for_executor.append(question_tool(self._journal, self._sessions.templates))
        if self._journal.execution.has_begun:
            for_executor = []
        return SessionTools(built_in, for_executor, instructions)

    async def _take_plan(self, body: str, draft: Path | None) -> None:
        self._handed_in = body
        plans = self._plans
        if _NOTHING_TO_DO.match(body) and not parse(body).steps:
            return
        if plans.has_plan and body.strip() == plans.text_for_models.strip():
            return
        text = await self._with_header(body)
        await plans.save(text, draft=draft, by_planner=True)

    async def _with_header(self, body: str) -> str:
        """Put planexec's header on a plan, unless it amends one with front matter of its own, which may hold steps."""
        plans = self._plans
        if plans.has_plan and not plans.plan.provenance and read_header(body).length:
            return body
        setup = self._journal.setup
        task = setup.started.task
        labelled = True
        if plans.has_plan:
            task = plans.task
            # An amendment keeps the words of someone else's plan, whose labels bind nobody.
            labelled = plans.plan.is_labelled
        return await in_thread(
            export.with_provenance, body, task, str(setup.models.planner), setup.project, labelled=labelled
        )


async def lint_plan(journal: Journal, plans: PlanStore) -> Lint:
    """Lint the plan as it now stands on disk, and put the findings on the receipt."""
    await plans.take_up_edit()
    report = (await plans.files()).lint
    steps = journal.progress.steps
    titles = tuple(step.title for step in steps)
    finished = tuple(step.number for step in steps if step.state in ("done", "ticked"))
    journal.add(events.Linted(tuple(report.findings), titles, finished))
    return report


async def lint_and_repair(journal: Journal, plans: PlanStore, planner: Planner) -> None:
    """Lint the plan, and send labels that the files contradict back to the planner if it wrote them."""
    while True:
        report = await lint_plan(journal, plans)
        is_the_planners = journal.planning.saved is not None and journal.planning.saved.by_planner
        if not (report.errors and is_the_planners and planner.can_repair):
            return
        await planner.repair([Question("", finding.message) for finding in report.errors])


async def lint_questions(plans: PlanStore, *, strict: bool) -> list[Question]:
    """Return what the lint holds against a plan, in the form that a cold reader would put it."""
    report = (await plans.files()).lint
    findings = report.findings if strict else report.errors
    questions = []
    for finding in findings:
        step = plans.plan.step_at(finding.line or 0)
        questions.append(Question(str(step.number) if step else "", finding.message))
    return questions


def question_tool(journal: Journal, templates: Templates) -> Tool:
    """Return what stands in for AskUserQuestion when nobody is there, at a twentieth of the tokens.

    The planner has no use for either. The executor that inherits its session can still stop the run with a question.
    """

    async def ask(arguments: Arguments) -> str:
        question = Question("", str(arguments["question"]))
        journal.add(events.Asked((question,)))
        raise Stop(Status.UNDERSPECIFIED, "The executor has stopped to ask a question.", RESUME_WITH_ANSWER)

    return Tool("ask_user", templates.render("question-tool.md"), object_of(question={"type": "string"}), ask)
