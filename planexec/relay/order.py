"""One request that goes as a batch of its own, from its sending to its deletion."""

from dataclasses import dataclass, field

import anyio

from planexec.events import BatchOrdered
from planexec.relay.outcomes import HttpError, Outcome


@dataclass
class PollHealth:
    """How the latest polls of a batch have gone."""

    error: HttpError | None = None
    """Why they fail, once that is worth reporting. A lone failure is not: it does not hold the batch up."""
    has_recovered: bool = False
    """They work again."""
    _failures_in_a_row: int = 0

    def note_failure(self, error: HttpError) -> None:
        self.has_recovered = False
        self._failures_in_a_row += 1
        if self._failures_in_a_row > 1 or error.retry_after:
            self.error = error

    def note_success(self) -> None:
        if self._failures_in_a_row:
            self.has_recovered = True
        self._failures_in_a_row = 0
        self.error = None


@dataclass(eq=False)
class Order:
    record: BatchOrdered
    sent_at: float
    """When this process began to wait for it."""
    batch: str | None = None
    """The service's name for it, once that is known."""
    is_inherited: bool = False
    """It was ordered before the run was resumed."""
    is_counted: bool = False
    is_cancelled: bool = False
    is_given_up: bool = False
    """Its request has been answered in another way."""
    is_delivered: bool = False
    """Its answer has been sent to Claude Code."""
    is_received: bool = False
    """Claude Code has shown that it has the answer."""
    polls: PollHealth = field(default_factory=PollHealth)
    outcome: Outcome | None = None
    finished: anyio.Event = field(default_factory=anyio.Event)
    released: anyio.Event = field(default_factory=anyio.Event)
    """Nothing would be lost by deleting it."""
    closed: anyio.Event = field(default_factory=anyio.Event)
    _woken: anyio.Event = field(default_factory=anyio.Event)

    @property
    def name(self) -> str:
        return self.batch or self.record.order

    @property
    def is_renewal(self) -> bool:
        """Say whether it only keeps the cache alive."""
        return self.record.position is None

    def finish(self, outcome: Outcome) -> None:
        self.outcome = outcome
        self.finished.set()

    def cancel(self) -> None:
        """Ask that the batch be cancelled. It may be answered and billed all the same."""
        if not self.is_cancelled:
            self.is_cancelled = True
            self._woken.set()

    def give_up(self) -> None:
        self.is_given_up = True
        self.cancel()
        self.released.set()

    def retry_failed_poll(self) -> None:
        """Poll again now, so that a retry is not answered with the error of its first try."""
        if self.polls.error:
            self.polls.error = None
            self._woken.set()

    async def rest(self, seconds: float) -> bool:
        """Wait between two polls, and say whether the wait was cut short."""
        with anyio.move_on_after(seconds):
            await self._woken.wait()
            self._woken = anyio.Event()
            return True
        return False
