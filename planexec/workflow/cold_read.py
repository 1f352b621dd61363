"""The cold read: the model that would execute, with the plan and no history, says whether it can proceed."""

import os
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from planexec import events
from planexec.claude import options
from planexec.claude.context import Arguments, SessionRole, SessionTools, Tool, list_of, object_of
from planexec.claude.session import Session
from planexec.errors import Status, Stop
from planexec.plans import fitting, listing
from planexec.plans.checks import PlanCheck
from planexec.plans.document import parse
from planexec.plans.steps import Step
from planexec.results import Question
from planexec.store.journal import Journal
from planexec.store.state import Setup
from planexec.threads import in_thread
from planexec.workflow.plan_size import fit_plan_to_models, in_groups, room_of, text_with
from planexec.workflow.plan_store import PlanStore, plan_location
from planexec.workflow.planning import lint_plan, lint_questions
from planexec.workflow.sessions import Sessions, reading_session
from planexec.workspace.workspace import Workspace

_MOST_HINTS = 40
_QUESTION = object_of(step={"type": ["string", "integer"]}, question={"type": "string"})
_CHECK = object_of(command={"type": "string"}, folder={"type": "string"})


class Reading(NamedTuple):
    session: Session | None
    """The reader's, still read-only. There is none if the lint found the questions first, or the plan is in parts."""
    questions: list[Question]
    checks: tuple[events.ListedCheck, ...] = ()
    unfit: tuple[PlanCheck, ...] = ()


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
        await fit_plan_to_models(self._journal.setup, self._plans)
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
        """Have the plan read: whole, or else by one reader for each group of its open steps."""
        if self._plans.plan.in_parts:
            reading = await self._read_in_parts()
        else:
            reading = await self._read_steps(self._plans.partial_scope)
        # Only now, since the reader may have listed other steps.
        unfit = tuple(fitting.as_unfit(check, self._plans.plan) for check in reading.unfit)
        self._plans.take_listed_checks(events.ChecksListed(reading.checks, unfit))
        self._journal.add(events.Asked(tuple(reading.questions)))
        return reading

    async def _read_in_parts(self) -> Reading:
        plan = self._plans.plan
        open_numbers = {step.number for step in self._journal.progress.open_steps}
        open_steps = [step for step in plan.steps if step.number in open_numbers]
        room = room_of(self._journal.setup.models.executor, self._journal.setup).comfortable
        questions = []
        checks: list[events.ListedCheck] = []
        unfit: list[PlanCheck] = []
        for steps in in_groups(plan, open_steps, room):
            reading = await self._read_steps(steps)
            questions += reading.questions
            checks += reading.checks
            unfit += reading.unfit
            await _close(reading)
        return Reading(None, questions, tuple(checks), tuple(unfit))

    async def look_for_work(self) -> None:
        """Have a plan read whose steps are all ticked, so that the reader may list steps that are still to do."""
        reading = await self.read()
        await _close(reading)
        if reading.questions and not self._journal.progress.open_steps:
            raise did_not_pass(self._journal)

    async def _read_steps(self, steps: Sequence[Step]) -> Reading:
        render = self._sessions.templates.render
        verdicts: list[Arguments] = []

        async def take_verdict(arguments: Arguments) -> str:
            verdicts.append(arguments)
            return render("tools.md", tool=None)

        may_list = may_list_steps(self._journal, self._plans)
        schema = object_of(questions=list_of(_QUESTION))
        if may_list:
            schema["properties"]["steps"] = list_of({"type": "string"})
        if self._asks_for_checks:
            schema["properties"]["checks"] = list_of(_CHECK)
        doubtful = self._doubtful_checks(steps)
        if doubtful:
            schema["properties"]["unfit"] = list_of({"type": "integer"})
        verdict = Tool("verdict", render("tools.md", tool="verdict"), schema, take_verdict, ends_turn=True)
        prompt = await self._prompt(steps, doubtful, may_list=may_list)

        model = self._journal.setup.models.executor
        self._journal.add(events.PhaseBegan("check", str(model)))
        tools = SessionTools(options.WORKING, [verdict, *self._executors_tools])
        start = partial(self._sessions.open, SessionRole("check", model), tools)
        async with reading_session(start, self._journal, self._workspace, self._plans, "the cold read") as session:
            if not await self._sessions.ask_for(verdict, session, prompt):
                cause = f"{model.id} gave no verdict, so the plan has not passed; nothing was written."
                advice = "Try again with `planexec resume RUN`, perhaps with another --exec."
                raise Stop(Status.UNDERSPECIFIED, cause, advice)
            misquote = await self._take_steps(verdicts[-1]) if may_list else None
            if misquote is not None:
                await self._sessions.ask_for(verdict, session, render("steps-not-found.md", quote=misquote))
                misquote = await self._take_steps(verdicts[-1])

        questions = []
        for given in verdicts:
            questions += [Question(str(asked["step"]), asked["question"]) for asked in given["questions"]]
        if misquote is not None:
            questions += self._object_to(misquote)
        return Reading(session, list(dict.fromkeys(questions)), self._checks_in(verdicts), _unfit(doubtful, verdicts))

    @property
    def _asks_for_checks(self) -> bool:
        return _is_someone_elses(self._journal.setup, self._plans)

    def _doubtful_checks(self, steps: Sequence[Step]) -> list[PlanCheck]:
        """Return the labelled checks that a reader of these steps may set aside."""
        if not self._asks_for_checks:
            return []
        numbers = {None, *(step.number for step in steps or self._plans.steps_to_do)}
        checks = fitting.local_checks(self._plans.plan, self._journal.setup.origin)
        return [check for check in checks if not check.is_firm and check.step in numbers]

    def _checks_in(self, verdicts: Sequence[Arguments]) -> tuple[events.ListedCheck, ...]:
        if not self._asks_for_checks:
            return ()
        workdir = self._journal.setup.project.workdir
        checks = []
        for verdict in verdicts:
            for check in verdict.get("checks", ()):
                folder = os.path.relpath(workdir / check["folder"], workdir)
                checks.append(events.ListedCheck(check["command"].strip(), folder))
        return tuple(checks)

    async def _prompt(self, steps: Sequence[Step], doubtful: Sequence[PlanCheck], *, may_list: bool) -> str:
        plan = self._plans.plan
        text = text_with(self._plans, steps)
        unresolved = (await self._plans.files()).lint.unresolved
        if text.is_excerpt:
            unresolved = [path for path in unresolved if path in text.plan]
        return self._sessions.templates.render(
            "cold-read.md",
            **text._asdict(),
            location=plan_location(self._journal),
            hints=unresolved[:_MOST_HINTS],
            scope=steps,
            may_list=may_list,
            found=[step for step in plan.steps if not step.ticked],
            asks_for_checks=self._asks_for_checks,
            doubtful=doubtful,
        )

    async def _take_steps(self, verdict: Arguments) -> str | None:
        """Go by the steps that a verdict lists, if it lists any. Return a quote that is not in the plan."""
        plan = self._plans.plan
        try:
            lines = await in_thread(listing.find_lines, verdict.get("steps") or (), plan)
        except listing.NotInPlan as error:
            return error.quote
        if lines:
            listed = await in_thread(parse, plan.text, lines)
            if listing.has_other_work(listed, plan):
                await self._plans.take_listed_steps(listed)
        return None

    def _object_to(self, misquote: str) -> list[Question]:
        """Set aside a list that is not in the plan. With no other work to do, only the author can settle that."""
        remark = f"the cold reader listed a step that is not in the plan, so its list was not taken: {misquote}"
        if self._journal.progress.open_steps:
            self._journal.note("steps-not-listed", remark)
            return []
        return [Question("", f"Every step is ticked, but {remark}")]


def may_list_steps(journal: Journal, plans: PlanStore) -> bool:
    """Say whether a reader is asked for the steps, which it is only where planexec may have misread them."""
    # The user has chosen by the numbers that the steps have now.
    if not _is_someone_elses(journal.setup, plans) or journal.setup.started.steps is not None:
        return False
    if not journal.progress.open_steps:
        return True
    return not plans.plan.has_sure_steps and not plans.plan.in_parts


def _is_someone_elses(setup: Setup, plans: PlanStore) -> bool:
    return setup.was_given_a_plan and not plans.plan.is_labelled


def _unfit(doubtful: Sequence[PlanCheck], verdicts: Sequence[Arguments]) -> tuple[PlanCheck, ...]:
    """Return the checks whose numbers, as the prompt gives them, are in a verdict's `unfit`."""
    unfit = []
    for number, check in enumerate(doubtful, 1):
        if any(number in verdict.get("unfit", ()) for verdict in verdicts):
            unfit.append(check)
    return tuple(unfit)


async def _close(reading: Reading) -> None:
    if reading.session:
        await reading.session.close()


def did_not_pass(journal: Journal) -> Stop:
    assert journal.planning.saved, "only a plan is checked"
    path = journal.planning.saved.path
    command = f"planexec check {path}" if journal.setup.kind == "check" else "planexec resume RUN"
    cause = "The plan did not pass its check, and nothing was written."
    return Stop(Status.UNDERSPECIFIED, cause, f"Settle the questions in {path}, then `{command}`.")
