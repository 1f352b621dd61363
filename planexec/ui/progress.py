"""What the live view knows about a run, gathered from its events."""

import math
import time
from dataclasses import dataclass, field

from planexec import events
from planexec.claude.relay import WENT_LIVE
from planexec.results import add_usd
from planexec.ui.wording import describe_tool_use
from planexec.work import ScopedStep

_ID_TIMESTAMP_LENGTH = len("20250131-235959-")


@dataclass
class RunProgress:
    run: str
    is_first: bool
    """Whether it was the first of its batch to be heard from."""
    began: float = field(default_factory=time.monotonic)
    ended: float | None = None
    phase: str = "waiting"
    model: str = ""
    activity: str = ""
    tokens: int = 0
    usd: float | None = 0.0
    steps: dict[int, str] = field(default_factory=dict)
    """The title of each step that the run is to do."""
    step: int | None = None
    """The one that was begun last."""
    steps_done: set[int] = field(default_factory=set)
    announced: tuple[str, str] | None = None
    """The phase and model that were last in the log. The checks between two steps do not count."""
    started: events.Started | None = None
    has_planner: bool = False
    reached_approval: bool = False
    waits_until: float = 0.0
    """When the limit that the run is sitting out is lifted, in Unix seconds."""
    batch: events.BatchAccepted | None = None
    """The one that the planner is waiting for."""

    @property
    def name(self) -> str:
        return self.run[_ID_TIMESTAMP_LENGTH:]

    @property
    def seconds(self) -> float:
        now = self.ended or time.monotonic()
        return now - self.began

    @property
    def seconds_to_wait(self) -> int:
        return max(0, math.ceil(self.waits_until - time.time()))

    def apply(self, event: events.Event) -> None:
        match event:
            case events.Started():
                self.started = event
            case events.Resumed():
                self.usd = event.usd
                self._take_steps(event.steps)
            case events.Ready():
                self.has_planner = event.cast.planner is not None
            case events.PhaseBegan():
                self._enter_phase(event.phase, event.model)
            case events.Spent():
                self.tokens += event.tokens.prompt + event.tokens.output
                self.usd = add_usd(self.usd, event.usd)
                self._stop_waiting_for(event.order)
            case events.BatchAccepted(is_awaited=True):
                self.batch = event
            case events.BatchClosed():
                self._stop_waiting_for(event.order)
            case events.Noted(finding) if finding.code == WENT_LIVE:
                self.batch = None
            case events.ToolUsed():
                self.activity = _describe_activity(event)
            case events.WaitingForLimit():
                self.waits_until = event.until
                self.activity = ""
            case events.Scoped():
                self._take_steps(event.steps)
            case events.StepBegan():
                self.step = event.number
            case events.Restarted() | events.Escalated():
                self.steps_done.difference_update(event.steps)
            case events.StepDone():
                self.steps_done.add(event.number)
            case events.Ended():
                self._enter_phase(event.result.status, model=None)
                self.ended = time.monotonic()

    def _stop_waiting_for(self, order: str | None) -> None:
        if self.batch and self.batch.order == order:
            self.batch = None

    def _take_steps(self, steps: tuple[ScopedStep, ...]) -> None:
        self.steps = {step.number: step.title for step in steps if step.state in ("open", "done")}
        self.steps_done = {step.number for step in steps if step.state == "done"}
        self.step = None

    def _enter_phase(self, phase: str, model: str | None) -> None:
        self.phase = phase
        self.model = model or ""
        self.activity = ""
        self.waits_until = 0.0
        self.batch = None
        if model:
            self.announced = (phase, model)
        if phase == "approve":
            self.reached_approval = True


def _describe_activity(event: events.ToolUsed) -> str:
    activity = describe_tool_use(event.tool, event.detail)
    if event.subagent:
        return f"↳ {activity}"
    return activity
