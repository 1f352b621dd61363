"""Has a model say whether the plan calls for changes to the tests, when the old tests fail on the new code."""

from planexec import events
from planexec.changes import FileChange
from planexec.claude import options
from planexec.claude.context import Arguments, SessionRole, SessionTools, Tool
from planexec.evidence.findings import OldTestsFail
from planexec.results import JudgeRole, Model, Models, Ruling
from planexec.store.journal import Journal
from planexec.store.workspace.workspace import Workspace
from planexec.workflow.shared.diffs import diff_of
from planexec.workflow.shared.plan_size import steps_by_relevance, text_for
from planexec.workflow.shared.plan_store import PlanStore
from planexec.workflow.shared.sessions import Sessions
from planexec.workflow.shared.tool_schemas import object_of

_SCHEMA = object_of(accept={"type": "boolean"}, reason={"type": "string"})
_NO_ANSWER = "The judge gave no answer."


class ChangedTestsJudge:
    def __init__(self, journal: Journal, plans: PlanStore, sessions: Sessions, workspace: Workspace) -> None:
        self._journal = journal
        self._plans = plans
        self._sessions = sessions
        self._workspace = workspace
        self._rulings: dict[tuple[str, tuple[FileChange, ...]], Ruling] = {}
        """Asking again about the same plan and the same changes would only be a second chance of a yes."""

    async def rule_on(self, old_tests: OldTestsFail) -> Ruling:
        question = (self._plans.text_for_models, old_tests.changes)
        if question in self._rulings:
            return self._rulings[question]
        role, model = choose_judge(self._journal.setup.models)
        paths = tuple(change.path for change in old_tests.changes)
        answer = await self._ask(model, old_tests)
        if answer is None:
            return Ruling(paths, str(model), role, accepted=False, reason=_NO_ANSWER)
        ruling = Ruling(paths, str(model), role, accepted=answer["accept"] is True, reason=answer["reason"])
        self._rulings[question] = ruling
        return ruling

    async def _ask(self, model: Model, old_tests: OldTestsFail) -> Arguments | None:
        render = self._sessions.render_prompt
        answers: list[Arguments] = []

        async def take_ruling(arguments: Arguments) -> str:
            answers.append(arguments)
            return render("tools.md", tool=None)

        tool = Tool("ruling", render("tools.md", tool="ruling"), _SCHEMA, take_ruling, ends_turn=True)
        steps = steps_by_relevance(self._journal, self._plans, [change.path for change in old_tests.changes])
        prompt = render(
            "changed-tests.md",
            **text_for(model, self._journal.setup, self._plans, steps)._asdict(),
            scope=self._plans.partial_scope,
            diff=await diff_of(old_tests.changes, self._workspace, self._sessions.templates),
            failures=old_tests.failures,
        )
        self._journal.add(events.PhaseBegan("judge", str(model)))
        session = await self._sessions.open(SessionRole("judge", model), SessionTools(options.LOOKING, [tool]))
        await self._sessions.ask_for(tool, session, prompt)
        await session.close()
        return answers[0] if answers else None


def choose_judge(models: Models) -> tuple[JudgeRole, Model]:
    if models.planner:
        return "planner", models.planner
    if models.reviewer:
        return "reviewer", models.reviewer
    return "executor", models.executor
