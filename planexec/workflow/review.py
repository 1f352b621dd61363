"""A second model's word on the work, in a fresh, read-only session: on the diff, or on changes to the tests."""

from planexec import events
from planexec.changes import FileChange
from planexec.checks.findings import OldTestsFail
from planexec.claude import options
from planexec.claude.context import Arguments, SessionRole, SessionTools, Tool, list_of, object_of
from planexec.errors import Status, Stop
from planexec.results import Finding, JudgeRole, Level, Model, Models, Ruling
from planexec.store.journal import Journal
from planexec.workflow.diffs import diff_of
from planexec.workflow.plan_size import steps_by_relevance, text_for
from planexec.workflow.plan_store import PlanStore
from planexec.workflow.sessions import Sessions
from planexec.workspace.workspace import Workspace

_LEVELS: dict[str, Level] = {"critical": "error", "high": "error", "medium": "info", "low": "info"}
_FINDING = object_of(severity={"enum": list(_LEVELS)}, finding={"type": "string"})

_SCHEMA = object_of(accept={"type": "boolean"}, reason={"type": "string"})
_NO_ANSWER = "The judge gave no answer."


async def review(journal: Journal, plans: PlanStore, sessions: Sessions, reviewer: Model, diff: str) -> list[Finding]:
    """Return the findings that are serious enough to send the work back."""
    render = sessions.templates.render
    findings: list[Finding] = []

    async def take_findings(arguments: Arguments) -> str:
        for found in arguments["findings"]:
            findings.append(Finding(_LEVELS[found["severity"]], f"review-{found['severity']}", None, found["finding"]))
        return render("tools.md", tool=None)

    schema = object_of(findings=list_of(_FINDING))
    tool = Tool("findings", render("tools.md", tool="findings"), schema, take_findings, ends_turn=True)
    text = text_for(reviewer, journal.setup, plans, plans.steps_to_do)
    prompt = render("review.md", **text._asdict(), diff=diff, scope=plans.partial_scope)
    journal.add(events.PhaseBegan("review", str(reviewer)))
    session = await sessions.open(SessionRole("review", reviewer), SessionTools(options.LOOKING, [tool]))
    gave_findings = await sessions.ask_for(tool, session, prompt)
    await session.close()
    if not gave_findings:
        raise Stop(Status.FAILED, f"The reviewer, {reviewer.id}, gave no findings list.", "Try `planexec resume RUN`.")
    journal.add(events.Reviewed(tuple(findings)))
    return [finding for finding in findings if finding.level == "error"]


class ChangedTestsJudge:
    """Has a model say whether the plan calls for changes to the tests, when the old tests fail on the new code."""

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
        render = self._sessions.templates.render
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
