"""Dollars, tokens and time for each phase. Only totals are held, however many requests a run makes."""

from planexec import events
from planexec.results import Phase, Result, Usage, add_usd

_ORDER = ("plan", "check", "execute", "advisor", "verify", "judge", "review")
_EXECUTION = ("check", "execute")
_MAY_FOLLOW_A_KILL = events.Restored | events.Restoring | events.Configured
"""A later command can add these, and the time until then is not the run's."""


class PhaseTotals:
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
