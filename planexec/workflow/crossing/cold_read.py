"""The cold read: the model that would execute, with the plan and no history, says whether it can proceed."""

from collections.abc import Sequence
from typing import NamedTuple

from planexec import events
from planexec.claude import options
from planexec.claude.context import Arguments, SessionRole, SessionTools, Tool
from planexec.claude.session import Session
from planexec.errors import Status, Stop
from planexec.results import Question
from planexec.store.journal import Journal
from planexec.store.workspace.workspace import Workspace
from planexec.workflow.planning.linting import lint_plan, lint_questions
from planexec.workflow.shared.plan_location import plan_location
from planexec.workflow.shared.plan_store import PlanStore
from planexec.workflow.shared.sessions import Sessions
from planexec.workflow.shared.tool_schemas import list_of, object_of
from planexec.workflow.shared.unchanged_tree import expecting_no_change

_MOST_HINTS = 40
_QUESTION = object_of(step={"type": ["string", "integer"]}, question={"type": "string"})


class Reading(NamedTuple):
    session: Session | None
    """The reader's, still read-only. There is none if the lint found the questions first."""
    questions: list[Question]


class ColdReader:
    def __init__(
        self,
        journal: Journal,
        plans: PlanStore,
        sessions: Sessions,
        workspace: Workspace,
        executors_tools: Sequence[Tool],
    ) -> None:
        """`executors_tools` are in the reader's session from the start, since it may go on to execute."""
        self._journal = journal
        self._plans = plans
        self._sessions = sessions
        self._workspace = workspace
        self._executors_tools = executors_tools

    async def check_only(self) -> Status:
        """Do the whole of `planexec check`."""
        await lint_plan(self._journal, self._plans)
        reading = await self.lint()
        if not reading.questions:
            reading = await self.read()
        if reading.questions:
            raise did_not_pass(self._journal)
        return Status.OK

    async def lint(self) -> Reading:
        questions = await lint_questions(self._plans, strict=self._journal.setup.started.strict)
        if questions:
            self._journal.add(events.Asked(tuple(questions)))
        return Reading(None, questions)

    async def read(self) -> Reading:
        render = self._sessions.render_prompt
        questions: list[Question] = []

        async def take_verdict(arguments: Arguments) -> str:
            for asked in arguments["questions"]:
                questions.append(Question(str(asked["step"]), asked["question"]))
            return render("tools.md", tool=None)

        schema = object_of(questions=list_of(_QUESTION))
        verdict = Tool("verdict", render("tools.md", tool="verdict"), schema, take_verdict, ends_turn=True)
        plans = self._plans
        hints = (await plans.files()).lint.unresolved[:_MOST_HINTS]
        prompt = render(
            "cold-read.md",
            task=plans.task,
            plan=plans.text_for_models,
            location=plan_location(self._journal),
            hints=hints,
            scope=plans.partial_scope,
        )

        model = self._journal.setup.models.executor
        self._journal.add(events.PhaseBegan("check", str(model)))
        async with expecting_no_change(self._journal, self._workspace, plans, "the cold read"):
            tools = SessionTools(options.WORKING, [verdict, *self._executors_tools])
            session = await self._sessions.open(SessionRole("check", model), tools)
            gave_verdict = await self._sessions.ask_for(verdict, session, prompt)
        if not gave_verdict:
            cause = f"{model.id} gave no verdict, so the plan has not passed; nothing was written."
            advice = "Try again with `planexec resume RUN`, perhaps with another --exec."
            raise Stop(Status.UNDERSPECIFIED, cause, advice)
        self._journal.add(events.Asked(tuple(questions)))
        return Reading(session, questions)


def did_not_pass(journal: Journal) -> Stop:
    assert journal.planning.saved, "only a plan is checked"
    path = journal.planning.saved.path
    command = f"planexec check {path}" if journal.setup.kind == "check" else "planexec resume RUN"
    cause = "The plan did not pass its check, and nothing was written."
    return Stop(Status.UNDERSPECIFIED, cause, f"Settle the questions in {path}, then `{command}`.")
