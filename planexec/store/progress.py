"""Which steps are done, what has been tried on the others, and what the run has to do next."""

from enum import Enum, auto
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from planexec import events
from planexec.work import WHOLE_PLAN, Attempt, HollowTests, Problem, ScopedStep, StepNumber, StepState, Verdict

MAX_PLANNER_CALLS = 2


class Stage(Enum):
    """What a run is waiting for. From ATTEMPT on, that is about the unit in hand."""

    PLANNING = auto()
    APPROVAL = auto()
    ATTEMPT = auto()
    JUDGEMENT = auto()
    DECISION = auto()
    ROLL_BACK = auto()


class History(Struct, frozen=True):
    """What has been tried on one unit of work."""

    step: StepNumber
    problems: tuple[Problem, ...] = ()
    """From its latest verdict."""
    failures: int = 0
    """On its present model. Resuming a run that gave up sets this back to 0."""
    failed_reviews: int = 0
    escalation_level: int = 0
    advice: str | None = None
    """What the planner or the user has said about those problems."""
    can_ask_planner: bool = False
    was_given_up: bool = False
    hollow_tests: HollowTests | None = None
    """From its latest verdict."""
    was_asked_for_evidence: bool = False
    is_planless: bool = False
    """Under `--no-plan`, no planner has seen the task yet."""


class RestartPoint(NamedTuple):
    steps: tuple[StepNumber, ...]
    checkpoint: int


class Progress:
    def __init__(self) -> None:
        self.steps: tuple[ScopedStep, ...] = ()
        self.done: set[int] = set()
        self.in_parts = False
        """Executors are sent the plan a step at a time."""
        self.stage = Stage.ATTEMPT
        self.attempt: Attempt | None = None
        """The latest on the unit in hand."""
        self.checkpoint = 0
        """A restart goes back to here: no work before it belongs to a step that is open."""
        self._edit_count = 0
        self._histories: dict[StepNumber, History] = {}
        self._last_group = RestartPoint((), 0)
        """The step that passed last, with any that share its checkpoint."""
        self._is_counted = False
        """The unit in hand is being judged again after a stop, with no new attempt."""
        self._has_planner = False
        self._planner_calls = 0
        self._is_planless = False
        self._was_asked_for_evidence = False

    @property
    def steps_to_do(self) -> list[ScopedStep]:
        """Return the steps that the run answers for, whether it has done them yet or not."""
        return [step for step in self.steps if step.state in ("open", "done")]

    @property
    def open_steps(self) -> list[ScopedStep]:
        return [step for step in self.steps_to_do if step.number not in self.done]

    @property
    def done_steps(self) -> list[ScopedStep]:
        return [step for step in self.steps if step.number in self.done]

    @property
    def steps_now(self) -> tuple[ScopedStep, ...]:
        """Return the steps, each in the state that it has reached since the plan was read."""
        states: dict[int, StepState] = dict.fromkeys(self.done, "done")
        for step in self.open_steps:
            states[step.number] = "open"
        return tuple(replace(step, state=states.get(step.number, step.state)) for step in self.steps)

    @property
    def current(self) -> StepNumber:
        """Return the unit in hand: the step last attempted, else the first that is open, else the whole plan."""
        if self.attempt:
            return self.attempt.step
        return next((step.number for step in self.open_steps), WHOLE_PLAN)

    def step(self, number: StepNumber) -> ScopedStep | None:
        return next((step for step in self.steps if step.number == number), None)

    def history(self, step: StepNumber) -> History:
        history = self._histories.get(step) or History(step)
        can_ask_planner = self._has_planner and self._planner_calls < MAX_PLANNER_CALLS
        return replace(
            history,
            can_ask_planner=can_ask_planner,
            was_asked_for_evidence=self._was_asked_for_evidence,
            is_planless=self._is_planless,
        )

    def open_steps_beside(self, step: StepNumber) -> list[ScopedStep]:
        """Return the open steps that are given to a model together with `step`."""
        if self.in_parts:
            return [other for other in self.open_steps if other.number == step]
        level = self._level_of(step)
        return [other for other in self.open_steps if self._level_of(other.number) == level]

    def restart_point(self, step: StepNumber, *, shares_checkpoint: bool) -> RestartPoint:
        """Return the steps that would have to be done again with `step`, and the checkpoint before them."""
        if shares_checkpoint:
            return RestartPoint((*self._last_group.steps, step), self._last_group.checkpoint)
        return RestartPoint((step,), self.checkpoint)

    def current_restart_point(self) -> RestartPoint:
        shares_checkpoint = self.attempt is not None and self.attempt.shares_checkpoint
        return self.restart_point(self.current, shares_checkpoint=shares_checkpoint)

    def apply(self, event: events.Event) -> None:
        match event:
            case events.Started():
                self._is_planless = event.unplanned
            case events.Scoped():
                self._take_steps(event.steps)
            case events.PlanSized():
                self.in_parts = event.in_parts
            case events.Attempted():
                self._take_attempt(event.attempt)
            case events.Assessed():
                self._take_verdict(event.verdict)
            case events.StepDone():
                self._accept(event)
            case events.Retried():
                self.stage = Stage.ATTEMPT
            case events.EvidenceAsked():
                self._was_asked_for_evidence = True
                self._store(replace(self.history(WHOLE_PLAN), problems=(event.problem,)))
                self.stage = Stage.ATTEMPT
            case events.Restarted():
                self._reopen(event.steps, event.checkpoint)
            case events.Escalated() if event.steps:
                self._reopen(event.steps, event.checkpoint)
                for step in event.steps:
                    self._move_to_level(step, event.level)
            case events.Edited():
                self._take_edit(event)
            case events.Advised():
                self._take_advice(event)
            case events.GaveUp():
                self._store(replace(self.history(self.current), failures=0, failed_reviews=0, was_given_up=True))
            case events.SentBack(during_execution=True):
                self._planner_calls += 1
                self._give_the_planner_its_first_say()
            case events.Ready():
                self._has_planner = event.cast.planner is not None
            case events.Configured():
                self._reconfigure(event)
            case events.Resumed() if self.stage is Stage.DECISION:
                # The user may have mended things by hand, so the tree is judged again before anyone is paid.
                self.stage = Stage.JUDGEMENT
                self._is_counted = True

    def _level_of(self, step: StepNumber) -> int:
        history = self._histories.get(step)
        return history.escalation_level if history else 0

    def _store(self, history: History) -> None:
        self._histories[history.step] = history

    def _move_to_level(self, step: StepNumber, level: int) -> None:
        self._store(replace(self.history(step), escalation_level=level, failures=0))

    def _move_on(self) -> None:
        self.attempt = None
        self._is_counted = False
        self.stage = Stage.ATTEMPT if self.open_steps else Stage.JUDGEMENT

    def _take_steps(self, steps: tuple[ScopedStep, ...]) -> None:
        """Start afresh on a new or changed plan: what was tried before says nothing about it."""
        in_hand = self.step(self.current)
        open_names = {step.name for step in steps if step.state == "open"}
        stays_open = in_hand is not None and in_hand.name in open_names
        if self.steps and not stays_open:
            self.checkpoint = self._edit_count  # or a restart of the next step would take its work back
        self.steps = steps
        self.done = {step.number for step in steps if step.state == "done"}
        self._histories.clear()
        self._last_group = RestartPoint((), self.checkpoint)
        self._move_on()

    def _take_edit(self, edit: events.Edited) -> None:
        self._edit_count += 1
        if edit.cause == "rollback":
            self.stage = Stage.ATTEMPT

    def _take_attempt(self, attempt: Attempt) -> None:
        self.attempt = attempt
        self.stage = Stage.JUDGEMENT
        self._is_counted = False
        self._store(replace(self.history(attempt.step), advice=None, was_given_up=False))

    def _take_verdict(self, verdict: Verdict) -> None:
        self.stage = Stage.DECISION
        if self.attempt is None:
            self.checkpoint = self._edit_count  # edits that follow the last report are still the steps' work
        history = replace(self.history(verdict.step), problems=verdict.problems, hollow_tests=verdict.hollow_tests)
        is_new_failure = bool(verdict.problems) and not self._is_counted
        if is_new_failure and verdict.is_the_reviewers:
            history = replace(history, failed_reviews=history.failed_reviews + 1)
        elif is_new_failure:
            history = replace(history, failures=history.failures + 1)
        self._store(history)

    def _accept(self, done: events.StepDone) -> None:
        shares_checkpoint = self.attempt is not None and self.attempt.shares_checkpoint
        self._last_group = self.restart_point(done.number, shares_checkpoint=shares_checkpoint)
        self.checkpoint = done.checkpoint
        self.done.add(done.number)
        self._move_on()

    def _reopen(self, steps: tuple[StepNumber, ...], checkpoint: int) -> None:
        self.done.difference_update(steps)
        self.checkpoint = checkpoint
        self._last_group = RestartPoint((), checkpoint)
        self.attempt = None
        self.stage = Stage.ROLL_BACK

    def _give_the_planner_its_first_say(self) -> None:
        """Let the tries start again, if they were all made without a plan."""
        if self._is_planless:
            self._is_planless = False
            self._store(replace(self.history(self.current), failures=0))

    def _take_advice(self, advised: events.Advised) -> None:
        history = replace(self.history(self.current), advice=advised.text)
        if advised.by == "user":
            history = replace(history, failures=0)  # an answer is always worth a try
        self._store(history)

    def _reconfigure(self, configured: events.Configured) -> None:
        """Put each unit on the model that the user now asks for."""
        first_escalation = 1 if configured.settings.escalate else 0
        for step, history in list(self._histories.items()):
            is_past_the_executor = history.escalation_level > 0 or history.was_given_up
            if "exec" in configured.given:
                self._move_to_level(step, 0)
            elif "escalate" in configured.given and is_past_the_executor:
                self._move_to_level(step, first_escalation)
