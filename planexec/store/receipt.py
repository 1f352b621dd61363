"""Adds events up into the receipt."""

from planexec import events as e
from planexec.errors import Status
from planexec.results import Finding, Phase, Result, Usage, add_usd

_ORDER = ("plan", "check", "execute", "advisor", "verify", "review")
_EXECUTION = ("check", "execute")


class Receipt:
    """Holds totals only, so that a long run takes no more memory than a short one."""

    def __init__(self) -> None:
        self.result = Result(status=Status.INTERRUPTED, planner_alone_usd=0.0, execution_usd=0.0)
        self.known_usd = 0.0
        self._phases: dict[tuple[str, str | None], Phase] = {}
        self._latest: dict[str, Phase] = {}
        self._running: Phase | None = None
        self._clock = 0.0
        self._findings: dict[str, tuple[Finding, ...]] = {"lint": (), "notes": (), "review": ()}

    @property
    def lint_findings(self) -> tuple[Finding, ...]:
        return self._findings["lint"]

    def apply(self, event: e.Event) -> None:
        self._keep_time(event)
        result = self.result
        match event:
            case e.Spent():
                self._add(event)
            case e.Started():
                result.run, result.task, result.started = event.run, event.task[:500], event.at
            case e.Resumed():
                result.status, result.error = Status.INTERRUPTED, None
            case e.Ready(cast, payer):
                result.planner = str(cast.planner) if cast.planner else None
                result.executor, result.payer = str(cast.executor), payer
            case e.PhaseBegan(name, model):
                self._running = self._phase(name, model)
            case e.WorktreeMade():
                result.branch = event.branch
            case e.PlanSaved(path):
                result.plan = path
            case e.Linted(findings, steps, ticked):
                result.steps, result.steps_done = list(steps), list(ticked)
                self._find("lint", findings)
            case e.Noted(finding) if finding not in self._findings["notes"]:
                self._find("notes", (*self._findings["notes"], finding))
            case e.Reviewed(findings):
                self._find("review", findings)
            case e.Quoted(quote):
                result.forecast_usd = quote.of(quote.route).total_usd
            case e.Approved(via):
                result.via = via
            case e.Asked(questions):
                result.questions = list(questions)
            case e.Denied(call) if call not in result.denials:
                result.denials.append(call)
            case e.StepDone(number) if number not in result.steps_done:
                result.steps_done.append(number)
            case e.Excused(path, reason):
                result.excused[path] = reason
            case e.Worked(summary):
                result.summary = summary
            case e.Compared(coverage, diff_lines):
                result.changed, result.diff_lines = list(coverage.changed), diff_lines
                result.untouched, result.unplanned = list(coverage.untouched), list(coverage.unplanned)
            case e.Checked(check, baseline=False):
                result.checks = [*(old for old in result.checks if old.command != check.command), check]
            case e.Judged(attempt):
                result.attempts.append(attempt)
            case e.Undone(undone):
                result.undone = undone
            case e.Ended(ended):
                result.status, result.error, self._running = ended.status, ended.error, None

    def _keep_time(self, event: e.Event) -> None:
        # The time between a stop and whatever follows it is not the run's.
        if not isinstance(event, e.Started | e.Resumed | e.Undone | e.Ended | e.Snapshotted) and self._clock:
            elapsed = max(0.0, event.at - self._clock)
            self.result.seconds += elapsed
            if self._running:
                self._running.seconds += elapsed
        self._clock = 0.0 if isinstance(event, e.Ended) else event.at

    def _find(self, source: str, findings: tuple[Finding, ...]) -> None:
        self._findings[source] = findings
        self.result.findings = [finding for found in self._findings.values() for finding in found]

    def _phase(self, name: str, model: str | None) -> Phase | None:
        if model is None and name != "verify":
            return None  # preflight and approval cost nothing, and have no line
        if (name, model) not in self._phases:
            self._phases[name, model] = Phase(name)
            self.result.phases = sorted(self._phases.values(), key=lambda phase: _ORDER.index(phase.phase))
        self._latest[name] = self._phases[name, model]
        return self._latest[name]

    def _add(self, spent: e.Spent) -> None:
        result, phase = self.result, self._latest.get(spent.phase) or self._phase(spent.phase, spent.model)
        assert phase
        line = next((u for u in phase.usage if (u.model, u.speaker) == (spent.model, spent.speaker)), None)
        if not line:
            phase.usage.append(line := Usage(spent.model, spent.speaker))
        if spent.model not in phase.models:
            phase.models.append(spent.model)
        line.requests += spent.requests
        line.tokens += spent.tokens
        line.recached += spent.recached
        line.usd, phase.usd, result.usd = (add_usd(total, spent.usd) for total in (line.usd, phase.usd, result.usd))
        result.planner_alone_usd = add_usd(result.planner_alone_usd, spent.planner_usd)
        if spent.phase in _EXECUTION:
            result.execution_usd = add_usd(result.execution_usd, spent.usd)
        self.known_usd += spent.usd or 0.0
