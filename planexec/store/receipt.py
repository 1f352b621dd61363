"""Adds a run's events up into its `Result`."""

from planexec import events
from planexec.config.schema import Settings
from planexec.errors import Status
from planexec.results import AttemptSummary, Check, Finding, Obstacle, Phase, Result, StepResult, Usage, add_usd
from planexec.work import WHOLE_PLAN, Attempt, Blocked, ScopedStep, StepNumber, Verdict

_LONGEST_TASK = 500

_ORDER = ("plan", "check", "execute", "advisor", "verify", "judge", "review")
_EXECUTION = ("check", "execute")
_MAY_FOLLOW_A_KILL = events.TreeWrite | events.Restoring | events.Configured
"""A later command can add these, and the time until then is not the run's."""


class Receipt:
    def __init__(self) -> None:
        self.result = Result(status=Status.INTERRUPTED, planner_alone_usd=0.0, execution_usd=0.0)
        self.phases = PhaseTotals(self.result)
        self._steps = StepTotals(self.result)
        self.findings: dict[str, list[Finding]] = {"lint": [], "notes": [], "review": []}
        self._settings = Settings()
        self._rules_for_denied: list[str] = []

    def apply(self, event: events.Event) -> None:
        self.phases.apply(event)
        self._steps.apply(event)
        self._update_findings(event)
        self._update_sandbox(event)
        self._update_evidence(event)
        result = self.result
        match event:
            case events.Started():
                result.run = event.run
                result.task = event.task[:_LONGEST_TASK]
                result.started = event.at
                result.parent = event.parent
            case events.Resumed():
                result.status = Status.INTERRUPTED
                result.error = None
                result.resets_at = None
            case events.Ready():
                result.planner = str(event.cast.planner) if event.cast.planner else None
                result.executor = str(event.cast.executor)
                result.payer = event.payer
            case events.WorktreeMade():
                result.branch = event.branch
            case events.PlanSaved():
                result.plan = event.path
            case events.Quoted():
                result.forecast_usd = event.quote.of(event.quote.route).total_usd
            case events.Approved():
                result.via = event.via
                self._keep_checks({*event.commands, *event.step_checks})
            case events.Rerouted():
                result.via = event.via
            case events.Asked():
                result.questions = list(event.questions)
            case events.Stuck():
                result.questions = [event.question]
            case events.Advised() | events.Scoped() | events.StepDone():
                result.questions = []
            case events.Denied() if event.call not in result.denials:
                result.denials.append(event.call)
            case events.NotNeeded():
                result.excused |= dict.fromkeys(event.paths, event.note)
            case events.Worked():
                result.summary = event.summary
            case events.Compared():
                self._take_comparison(event)
            case events.Checked(baseline=False):
                self._take_check(event.check)
            case events.Undone():
                result.undone = event.undone
            case events.Applied():
                result.applied = event.applied
            case events.Ended():
                result.status = event.result.status
                result.error = event.result.error
                result.resets_at = event.result.resets_at
                result.checks = list(event.result.checks)

    def _update_evidence(self, event: events.Event) -> None:
        match event:
            case events.Weighed():
                self.result.evidence = event.evidence
                self.result.doubts = list(event.doubts)
                self.result.changed_tests = event.changed_tests
            case events.Attempted() | events.Resumed() | events.Restarted() | events.Escalated():
                # What was weighed may no longer be what is in the tree.
                self.result.evidence = None
                self.result.doubts = []
                self.result.changed_tests = None

    def _update_sandbox(self, event: events.Event) -> None:
        result = self.result
        match event:
            case events.SandboxChosen():
                result.sandbox = event.mechanism
                result.sandbox_note = event.note
                return
            case events.Started() | events.Configured():
                self._settings = event.settings
                result.blocked = [obstacle for obstacle in result.blocked if not self._is_admitted(obstacle)]
            case events.Obstructed(obstacle) if obstacle not in result.blocked:
                result.blocked.append(obstacle)
            case events.Released(command):
                result.blocked = [obstacle for obstacle in result.blocked if obstacle.command not in command]
            case events.Denied():
                self._rules_for_denied += event.rules
            case _:
                return

        result.would_admit = {}
        for obstacle in result.blocked:
            self._admit(obstacle.key, obstacle.values)
        self._admit("allow", tuple(rule for rule in self._rules_for_denied if rule not in self._settings.allow))

    def _is_admitted(self, obstacle: Obstacle) -> bool:
        if obstacle.key == "network":
            return self._settings.network
        if obstacle.key and obstacle.values:
            return set(obstacle.values).issubset(getattr(self._settings, obstacle.key))
        return False

    def _admit(self, key: str | None, values: tuple[str, ...]) -> None:
        """Add to the setting that would let something run. What it holds already stays, as a list replaces whole."""
        would_admit = self.result.would_admit
        if key == "network":
            would_admit[key] = True
        elif key and values:
            so_far = would_admit.get(key)
            if not isinstance(so_far, list):
                so_far = list(getattr(self._settings, key))
            would_admit[key] = list(dict.fromkeys([*so_far, *values]))

    def _keep_checks(self, commands: set[str]) -> None:
        self.result.checks = [check for check in self.result.checks if check.command in commands]

    def _take_check(self, check: Check) -> None:
        others = [earlier for earlier in self.result.checks if earlier.command != check.command]
        self.result.checks = [*others, check]

    def _take_comparison(self, compared: events.Compared) -> None:
        self.result.changed = list(compared.coverage.changed)
        self.result.ignored = list(compared.coverage.ignored)
        self.result.untouched = list(compared.coverage.untouched)
        self.result.unplanned = list(compared.coverage.unplanned)
        self.result.unclaimed = list(compared.coverage.unclaimed)
        self.result.diff_lines = compared.diff_lines

    def _update_findings(self, event: events.Event) -> None:
        notes = self.findings["notes"]
        match event:
            case events.Linted():
                self.findings["lint"] = list(event.findings)
            case events.Reviewed():
                self.findings["review"] = list(event.findings)
            case events.Noted() if event.finding not in notes:
                notes.append(event.finding)
            case events.NoteWithdrawn():
                self.findings["notes"] = [note for note in notes if note.code != event.code]
            case _:
                return
        self.result.findings = [*self.findings["lint"], *self.findings["notes"], *self.findings["review"]]


class PhaseTotals:
    """Dollars, tokens and time for each phase. Only totals are held, however many requests a run makes."""

    def __init__(self, result: Result) -> None:
        self.known_usd = 0.0
        """What has been spent at known prices."""
        self._result = result
        self._phases: dict[tuple[str, str | None], Phase] = {}
        self._latest: dict[str, Phase] = {}
        self._running: Phase | None = None
        self._clock: float | None = None
        """When the last event came, or None while the run is stopped."""

    def apply(self, event: events.Event) -> None:
        self._keep_time(event)
        match event:
            case events.PhaseBegan() if event.model or event.phase == "verify":
                self._running = self._enter(event.phase, event.model)
            case events.PhaseBegan():
                self._running = None  # preflight and approval cost nothing, and have no line
            case events.Ended():
                self._running = None
                self._take_times(event.result)
            case events.Spent():
                self._add(event)

    def _keep_time(self, event: events.Event) -> None:
        if isinstance(event, events.Started | events.Resumed):
            self._clock = event.at
        elif isinstance(event, events.Ended):
            self._clock = None
        elif self._clock is not None and not isinstance(event, _MAY_FOLLOW_A_KILL):
            elapsed = max(0.0, event.at - self._clock)
            self._clock = event.at
            self._result.seconds += elapsed
            if self._running:
                self._running.seconds += elapsed

    def _take_times(self, ended: Result) -> None:
        """Go by the times that the run gave when it ended, whichever release took them."""
        self._result.seconds = ended.seconds
        for phase, as_ended in zip(self._result.phases, ended.phases, strict=False):
            phase.seconds = as_ended.seconds

    def _enter(self, name: str, model: str | None) -> Phase:
        if (name, model) not in self._phases:
            self._phases[name, model] = Phase(name)
            self._result.phases = sorted(self._phases.values(), key=lambda phase: _ORDER.index(phase.phase))
        self._latest[name] = self._phases[name, model]
        return self._latest[name]

    def _add(self, spent: events.Spent) -> None:
        phase = self._latest.get(spent.phase) or self._enter(spent.phase, spent.model)
        if spent.model not in phase.models:
            phase.models.append(spent.model)
        phase.usd = add_usd(phase.usd, spent.usd)

        line = _line_for(spent, phase)
        line.requests += spent.requests
        line.tokens += spent.tokens
        line.recached += spent.recached
        line.usd = add_usd(line.usd, spent.usd)

        result = self._result
        result.usd = add_usd(result.usd, spent.usd)
        result.planner_alone_usd = add_usd(result.planner_alone_usd, spent.planner_usd)
        if spent.phase in _EXECUTION:
            result.execution_usd = add_usd(result.execution_usd, spent.usd)
        self.known_usd += spent.usd or 0.0
        if spent.order or spent.live_usd is not None:
            self._add_saving(spent)

    def _add_saving(self, spent: events.Spent) -> None:
        result = self._result
        if spent.order:
            result.batched_requests += spent.requests
        saved_usd = None
        if spent.live_usd is not None and spent.usd is not None:
            saved_usd = spent.live_usd - spent.usd
        result.batching_saved_usd = add_usd(result.batching_saved_usd, saved_usd)


def _line_for(spent: events.Spent, phase: Phase) -> Usage:
    for line in phase.usage:
        if line.model == spent.model and line.speaker == spent.speaker:
            return line
    phase.usage.append(Usage(spent.model, spent.speaker))
    return phase.usage[-1]


class StepTotals:
    """Each step's model, tries, dollars and note, and the list of all tries."""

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
            case events.LeftToPerson():
                self._by_number[event.step].status = "for_person"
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
            elif totals.status not in ("not_needed", "for_person"):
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
        totals.status = "open"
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
        totals = self._by_number.get(number)
        if totals and totals.status == "for_person":
            return
        if number not in self._result.steps_done:
            self._result.steps_done.append(number)
        if totals and totals.status != "not_needed":
            totals.status = "done"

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
