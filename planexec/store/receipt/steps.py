"""Each step's model, tries, dollars and note, and the list of all tries."""

from planexec import events
from planexec.results import AttemptSummary, Result, StepResult, add_usd
from planexec.work import WHOLE_PLAN, Attempt, Blocked, ScopedStep, StepNumber, Verdict


class StepTotals:
    def __init__(self, result: Result) -> None:
        self._result = result
        self._by_name: dict[str, StepResult] = {}
        self._by_number: dict[StepNumber, StepResult] = {}
        self._paying: StepResult | None = None
        """The step that the executor's requests are charged to."""
        self._usd_when_begun: float | None = 0.0
        self._being_discarded: list[AttemptSummary] = []

    def apply(self, event: events.Event) -> None:
        match event:
            case events.Linted():
                self._result.steps = list(event.steps)
                self._result.steps_done = list(event.ticked)
            case events.Scoped():
                self._take_steps(event.steps)
            case events.StepBegan() if event.number in self._by_number:
                self._paying = self._by_number[event.number]
                self._usd_when_begun = self._paying.usd
            case events.Spent(phase="execute" | "advisor") if self._paying:
                self._paying.usd = add_usd(self._paying.usd, event.usd)
            case events.Attempted():
                self._take_attempt(event.attempt)
            case events.Assessed():
                self._take_verdict(event.verdict)
            case events.EvidenceAsked():
                self._take_verdict(Verdict(WHOLE_PLAN, (event.problem,)))
            case events.StepDone():
                self._mark_done(event.number)
            case events.NotNeeded() if event.step in self._by_number:
                self._by_number[event.step].status = "not_needed"
                self._by_number[event.step].note = event.note
            case events.Restarted() | events.Escalated() if event.steps:
                self._discard(event.steps, event.checkpoint)
            case events.Edited(cause="rollback") if self._being_discarded:
                self._being_discarded[-1].copies = event.copies

    def _take_steps(self, steps: tuple[ScopedStep, ...]) -> None:
        """Carry each step's totals over to a changed plan, where its number may differ."""
        self._by_number = {}
        for step in steps:
            if step.state in ("ticked", "skipped"):
                continue
            totals = self._by_name.setdefault(step.name, StepResult(step.number, step.title))
            totals.number = step.number
            totals.title = step.title
            if step.state == "open":
                totals.status = "open"
            elif totals.status != "not_needed":
                totals.status = "done"
            self._by_number[step.number] = totals
        self._result.step_results = list(self._by_number.values())
        self._result.steps = [step.title for step in steps]
        self._result.steps_done = [step.number for step in steps if step.state in ("done", "ticked")]

    def _take_attempt(self, attempt: Attempt) -> None:
        self._result.attempts.append(AttemptSummary(attempt.model, step=attempt.step, checkpoints=attempt.checkpoints))
        totals = self._by_number.get(attempt.step)
        if not totals:
            return
        totals.model = attempt.model
        totals.tries += 1
        totals.note = attempt.note
        totals.checkpoints = attempt.checkpoints
        if self._paying and self._paying is not totals:
            self._move_spending_to(totals, self._paying)

    def _move_spending_to(self, reported: StepResult, expected: StepResult) -> None:
        """Charge the latest requests to the step that the executor took out of turn."""
        spent = add_usd(expected.usd, -(self._usd_when_begun or 0.0))
        expected.usd = self._usd_when_begun
        reported.usd = add_usd(reported.usd, spent)
        self._paying = reported

    def _take_verdict(self, verdict: Verdict) -> None:
        """Put the verdict on the latest try. That of the whole plan thus falls on the try that finished it."""
        if verdict.step is WHOLE_PLAN:
            self._paying = None
        totals = self._by_number.get(verdict.step)
        if totals and verdict.problems:
            is_blocked = any(isinstance(problem, Blocked) for problem in verdict.problems)
            totals.status = "blocked" if is_blocked else "failed"
        if self._result.attempts:
            latest = self._result.attempts[-1]
            latest.problems = tuple(str(problem) for problem in verdict.problems)
            latest.by_reviewer = verdict.is_the_reviewers

    def _mark_done(self, number: int) -> None:
        if number not in self._result.steps_done:
            self._result.steps_done.append(number)
        if number in self._by_number and self._by_number[number].status != "not_needed":
            self._by_number[number].status = "done"

    def _discard(self, steps: tuple[StepNumber, ...], checkpoint: int) -> None:
        self._result.steps_done = [number for number in self._result.steps_done if number not in steps]
        for step in steps:
            if step in self._by_number:
                self._by_number[step].status = "open"
        self._being_discarded = []
        for attempt in self._result.attempts:
            is_since = attempt.checkpoints is not None and attempt.checkpoints[0] >= checkpoint
            if attempt.step in steps and is_since and not attempt.discarded:
                attempt.discarded = True
                self._being_discarded.append(attempt)
