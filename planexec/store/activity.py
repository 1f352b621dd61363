"""What a run is doing at this moment, for whoever is watching it."""

from planexec import events

WENT_LIVE = "went-live"
"""The code of the note by which a planner gives up on batches."""


class Activity:
    def __init__(self) -> None:
        self.phase = "waiting"
        self.model = ""
        self.tool: events.ToolUsed | None = None
        """The latest call of this phase."""
        self.tokens = 0
        self.waits_until = 0.0
        """When the limit that the run is sitting out is lifted, in Unix seconds."""
        self.batch: events.BatchAccepted | None = None
        """The one that the planner is waiting for."""
        self.last_event_at = 0.0

    def apply(self, event: events.Event) -> None:
        self.last_event_at = event.at
        match event:
            case events.PhaseBegan():
                self._enter(event.phase, event.model)
            case events.Ended():
                self._enter(event.result.status, None)
            case events.Resumed():
                self._enter("waiting", None)
            case events.ToolUsed():
                self.tool = event
            case events.WaitingForLimit():
                self.waits_until = event.until
            case events.Spent():
                self.tokens += event.tokens.prompt + event.tokens.output
                self._stop_waiting_for(event.order)
            case events.BatchAccepted(is_awaited=True):
                self.batch = event
            case events.BatchClosed():
                self._stop_waiting_for(event.order)
            case events.Noted(finding) if finding.code == WENT_LIVE:
                self.batch = None

    def _enter(self, phase: str, model: str | None) -> None:
        self.phase = phase
        self.model = model or ""
        self.tool = None
        self.waits_until = 0.0
        self.batch = None

    def _stop_waiting_for(self, order: str | None) -> None:
        if self.batch and self.batch.order == order:
            self.batch = None
