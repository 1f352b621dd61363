"""What executors are told. The words are in `templates/`; this gathers the facts."""

from collections.abc import Sequence

from planexec.prompts import Templates
from planexec.results import Model, Question
from planexec.store.journal import Journal
from planexec.store.state.progress import History
from planexec.work import CheckFailed
from planexec.workflow.execution.units import WorkUnit
from planexec.workflow.shared.diffs import LONGEST_DIFF, Diffs
from planexec.workflow.shared.plan_store import PlanStore
from planexec.workflow.shared.team_policy import TeamPolicy

_LONGEST_DIFF_BETWEEN_STEPS = 4_000
"""A fresh session is there to save tokens, and can read whichever files it needs."""
_MOST_NOTES = 30
_MOST_STEPS_LISTED = 200


class Messages:
    def __init__(
        self, journal: Journal, plans: PlanStore, templates: Templates, diffs: Diffs, policy: TeamPolicy
    ) -> None:
        self._journal = journal
        self._plans = plans
        self._render = templates.render
        self._diffs = diffs
        self._policy = policy

    def briefing(self, model: Model) -> str:
        rules = self._policy.rules
        return self._render(
            "briefing.md",
            checks=self._journal.planning.final_checks,
            advisor=self._journal.setup.models.advisor,
            guidance=rules.guidance(rules.identify(model)),
        )

    def after_crossing(self, unit: WorkUnit, model: Model, known_plan: str | None, *, is_briefed: bool) -> str:
        """Return the first message to the session that planned, or that read the plan cold."""
        return self._opening(
            unit,
            briefing=None if is_briefed else self.briefing(model),
            plan=None if known_plan == self._plans.plan.text else self._plans.text_for_models,
            replaces=True,
        )

    async def to_fresh_session(self, unit: WorkUnit, model: Model, *, note: str = "", answer: str = "") -> str:
        progress = self._journal.progress
        is_mid_step = self._journal.ledger.has_executor_edited_since(progress.checkpoint) and progress.attempt
        needs_it_all = unit.is_whole_plan or note or is_mid_step
        diff = await self._diffs.of_all_work(LONGEST_DIFF if needs_it_all else _LONGEST_DIFF_BETWEEN_STEPS)
        plan = self._plans.text_for_models
        return self._opening(unit, briefing=self.briefing(model), plan=plan, diff=diff, note=note, answer=answer)

    def to_resumed_session(self, unit: WorkUnit, model: Model, *, answer: str) -> str:
        return self._opening(unit, briefing=self.briefing(model), answer=answer, interrupted=True)

    def retry(self, unit: WorkUnit) -> str:
        history = self._journal.progress.history(unit.step)
        return self._render("retry.md", problems=self.problems(history)) + "\n" + self._next(unit, why="retry")

    def next_step(self, unit: WorkUnit) -> str:
        return self._next(unit, why="accepted")

    def reminder(self, unit: WorkUnit) -> str:
        return self._next(unit, why="unreported")

    def wrong_step(self, unit: WorkUnit) -> str:
        return self._next(unit, why="wrong-step")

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
        progress = self._journal.progress
        return self._render(
            "reconsider.md",
            task=self._plans.task,
            plan=self._plans.text_for_models,
            diff=await self._diffs.of_all_work(),
            done=[step for step in progress.steps if step.number in progress.done],
            step=next((step for step in progress.steps if step.number == history.step), None),
            problems=self.problems(history),
        )

    def problems(self, history: History) -> list[str]:
        """Describe what is wrong with a unit, and any advice on it."""
        described = []
        for problem in history.problems:
            if not (isinstance(problem, CheckFailed) and problem.check.preexisting):
                described.append(self._render("problem.md", problem=problem))
        if history.advice:
            described.append(self._render("advice.md", advice=history.advice))
        return described

    def _next(self, unit: WorkUnit, *, why: str) -> str:
        return self._render("next.md", why=why, unit=unit)

    def _opening(self, unit: WorkUnit, **parts: object) -> str:
        progress = self._journal.progress
        history = progress.history(unit.step)
        problems = []
        for unsolved in progress.unsolved():
            problems += self.problems(unsolved)
        steps = progress.open_steps
        if history.escalation_level:
            steps = [
                step for step in steps if progress.history(step.number).escalation_level == history.escalation_level
            ]
        done = [step for step in progress.steps if step.number in progress.done]
        notes = [(step.number, self._journal.execution.notes.get(step.name)) for step in done]
        approved = self._journal.planning.step_checks
        checks = {step.number: step.check for step in self._plans.steps_to_do if step.check in approved}
        absent = dict.fromkeys(("briefing", "plan", "replaces", "diff", "note", "answer", "interrupted"))
        return self._render(
            "execute.md",
            **(absent | parts),
            task=self._plans.task,
            problems=problems,
            was_discarded=bool(problems) and progress.attempt is None and not unit.is_whole_plan,
            done=[step.number for step in done],
            notes=[(number, note) for number, note in notes if note][-_MOST_NOTES:],
            scope=steps[:_MOST_STEPS_LISTED],
            more_steps=max(0, len(steps) - _MOST_STEPS_LISTED),
            checked=checks,
        )
