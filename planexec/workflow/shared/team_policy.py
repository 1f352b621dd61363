"""The team's rules as they apply to one run, and that run's lines in the audit log."""

from collections.abc import Mapping

from planexec import events
from planexec.config import claude_files
from planexec.policy.rules import Rules
from planexec.results import Model
from planexec.store import audit
from planexec.store.state.run_state import RunState


class TeamPolicy:
    def __init__(self, state: RunState, spent_this_month: Mapping[str, float]) -> None:
        self._state = state
        self._spent_this_month = spent_this_month
        self._environment = claude_files.environment(state.setup.origin)
        self._last_started: tuple[str, str] | None = None

    @property
    def rules(self) -> Rules:
        return Rules.of(self._state.setup.settings, self._environment, self._spent_this_month)

    def record_refusal(self, model: Model, reason: str) -> None:
        self._log(audit.Entry(event="deny", model=model.id, session=self._state.folder.id, reason=reason))

    def on_event(self, event: events.Event) -> None:
        """Log each change of model."""
        match event:
            case events.PhaseBegan(phase, str(model)) if (phase, model) != self._last_started:
                self._last_started = (phase, model)
                self._log(audit.Entry(event="started", model=model, session=event.run, reason=phase))
            case events.Switched():
                self._log(audit.Entry(event="switched", model=event.target, previous=event.source, session=event.run))

    def _log(self, entry: audit.Entry) -> None:
        audit.add(self._state.setup.origin, entry)
