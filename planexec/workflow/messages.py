"""What executors are told. The words are in `templates/`; this gathers the facts."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import asdict, replace

from planexec.plans.document import GAP
from planexec.plans.sizing import BYTES_PER_TOKEN
from planexec.prompts import Templates
from planexec.results import Model, Question
from planexec.store.progress import History
from planexec.store.state import RunState
from planexec.threads import in_thread
from planexec.work import WHOLE_PLAN
from planexec.workflow.budget import TeamPolicy
from planexec.workflow.decision import is_preexisting
from planexec.workflow.diffs import diff_of_all_work
from planexec.workflow.plan_size import room_of, text_with
from planexec.workflow.plan_store import PlanStore, plan_location
from planexec.workflow.steps import WorkUnit
from planexec.workspace.workspace import Workspace

_LONGEST_DIFF_BETWEEN_STEPS = 4_000
"""A fresh session is there to save tokens, and can read whichever files it needs."""
_MOST_NOTES = 30
_MOST_UNCLAIMED = 50
_MOST_STEPS_LISTED = 200


class Background(Struct):
    """What a session has yet to be told when it starts to execute. Each field is a variable of `execute.md`."""

    briefing: str = ""
    plan: str = ""
    is_excerpt: bool = False
    replaces: bool = False
    """The session has seen an earlier version of the plan."""
    diff: str = ""
    unclaimed: Sequence[str] = ()
    note: str = ""
    interrupted: bool = False


class Messages:
    def __init__(
        self, state: RunState, plans: PlanStore, templates: Templates, workspace: Workspace, policy: TeamPolicy
    ) -> None:
        self._state = state
        self._plans = plans
        self._render = templates.render
        self._templates = templates
        self._workspace = workspace
        self._policy = policy

    def briefing(self, model: Model) -> str:
        rules = self._policy.rules
        return self._render(
            "briefing.md",
            checks=self._state.planning.final_checks,
            advisor=self._state.setup.models.advisor,
            guidance=rules.guidance(rules.identify(model)),
        )

    def after_crossing(self, unit: WorkUnit, model: Model, known_plan: str | None, *, is_briefed: bool) -> str:
        """Return the first message to the session that planned, or that read the plan cold."""
        background = Background(replaces=True)
        if not is_briefed:
            background.briefing = self.briefing(model)
        if known_plan != self._plans.plan.text:
            background = self._with_plan(background)
        return self._first_message(unit, background)

    async def to_fresh_session(self, unit: WorkUnit, model: Model, *, note: str = "") -> str:
        progress = self._state.progress
        is_mid_step = progress.attempt and self._state.ledger.has_executor_edited_since(progress.checkpoint)
        if unit.is_whole_plan or note or is_mid_step:
            diff = await diff_of_all_work(self._workspace, self._templates)
        else:
            diff = await diff_of_all_work(self._workspace, self._templates, _LONGEST_DIFF_BETWEEN_STEPS)
        unclaimed = [change.path for change in await in_thread(self._workspace.unclaimed)]
        background = Background(self.briefing(model), diff=diff, unclaimed=unclaimed[:_MOST_UNCLAIMED], note=note)
        background = self._with_plan(background)
        return f"{self.earlier_work()}\n\n{self._first_message(unit, background)}".lstrip()

    def to_parents_session(self, unit: WorkUnit, model: Model) -> str:
        background = self._with_plan(Background(self.briefing(model)))
        return f"{self._render('follow-up.md')}\n\n{self._first_message(unit, background)}"

    def earlier_work(self) -> str:
        """Return what a fresh session of a follow-up is told of the runs before it, and nothing for any other run."""
        followed = self._state.planning.followed
        if not followed:
            return ""
        longest = room_of(self._state.setup.models.executor, self._state.setup).comfortable * BYTES_PER_TOKEN
        encoded = followed.plan.encode(errors="replace")
        if len(encoded) > longest:
            start = encoded[:longest].decode(errors="ignore")
            followed = replace(followed, plan=f"{start}\n{GAP}")
        return self._render("earlier.md", earlier=followed)

    def to_resumed_session(self, unit: WorkUnit, model: Model) -> str:
        return self._first_message(unit, Background(self.briefing(model), interrupted=True))

    def retry(self, unit: WorkUnit) -> str:
        history = self._state.progress.history(unit.step)
        if not history.problems:  # it is asked again only because the user has said something
            return self._next(unit, why="told")
        problems = self._render("retry.md", problems=self._describe_problems(history))
        instruction = self._next(unit, why="retry")
        return f"{problems}\n{instruction}"

    def next_step(self, unit: WorkUnit) -> str:
        return self._with_step(self._next(unit, why="accepted"), unit)

    def reminder(self, unit: WorkUnit) -> str:
        return self._next(unit, why="unreported")

    def wrong_step(self, unit: WorkUnit) -> str:
        return self._next(unit, why="wrong-step")

    def not_for_a_person(self, unit: WorkUnit) -> str:
        return self._next(unit, why="not-for-a-person")

    def noted(self) -> str:
        return self._render("tools.md", tool=None)

    def all_reported(self) -> str:
        return self._render("next.md", why="finished", unit=None)

    def turn_is_over(self) -> str:
        return self._render("denied.md", why="stopping")

    def handover(self) -> str:
        return self._render("handover.md")

    def answers(self, questions: Sequence[Question], answers: Sequence[str]) -> str:
        return self._render("answers.md", pairs=zip(questions, answers, strict=True))

    async def to_planner(self, history: History) -> str:
        progress = self._state.progress
        return self._render(
            "reconsider.md",
            task=self._plans.task,
            plan=self._plans.text_for_models,
            diff=await diff_of_all_work(self._workspace, self._templates),
            done=progress.done_steps,
            offline=self._state.setup.is_offline,
            planless=self._plans.is_only_the_task,
            step=progress.step(history.step),
            problems=self._describe_problems(history),
        )

    def _describe_problems(self, history: History) -> list[str]:
        """Describe what is wrong with a unit, and any advice on it."""
        described = []
        for problem in history.problems:
            if not is_preexisting(problem):
                described.append(self._render("problem.md", problem=problem))
        if history.advice:
            described.append(self._render("advice.md", advice=history.advice))
        return described

    def _next(self, unit: WorkUnit, *, why: str) -> str:
        return self._render("next.md", why=why, unit=unit)

    def _with_plan(self, background: Background) -> Background:
        """Add the plan or, if it goes in parts, the text that its steps share."""
        text = text_with(self._plans, [])
        return replace(background, plan=text.plan, is_excerpt=text.is_excerpt)

    def _with_step(self, message: str, unit: WorkUnit) -> str:
        """Add the text of the unit's step, if the plan goes in parts."""
        plan = self._plans.plan
        if not plan.in_parts or unit.step is None:
            return message
        step = self._render("step.md", number=unit.step, text=plan.text_of(plan.steps[unit.step - 1]))
        return f"{message}\n\n{step}"

    def _first_message(self, unit: WorkUnit, background: Background) -> str:
        """Tell a session what is done, what has failed, and which steps are its own."""
        progress = self._state.progress
        steps = progress.open_steps_beside(unit.step)
        numbers = [step.number for step in steps]
        problems = []
        for number in [*numbers, WHOLE_PLAN]:
            problems += self._describe_problems(progress.history(number))
        approved = set(self._state.planning.step_checks)
        listed = steps[:_MOST_STEPS_LISTED]
        ahead = progress.open_steps if progress.in_parts else steps
        message = self._render(
            "execute.md",
            **asdict(background),
            task=self._plans.task,
            location=plan_location(self._state),
            problems=problems,
            was_discarded=progress.attempt is None and not unit.is_whole_plan,
            done=sorted(progress.done),
            notes=self._latest_notes(),
            scope=listed,
            more_steps=len(ahead) - len(listed),
            checked={step.number: step.check for step in self._plans.steps_to_do if step.check in approved},
        )
        return self._with_step(message, unit)

    def _latest_notes(self) -> list[tuple[int, str]]:
        notes = []
        for step in self._state.progress.done_steps:
            note = self._state.execution.notes.get(step.name)
            if note:
                notes.append((step.number, note))
        return notes[-_MOST_NOTES:]
