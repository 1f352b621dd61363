"""One request that goes as a batch of its own, from its sending to its deletion."""

from dataclasses import dataclass, field

import anyio

from planexec.events import BatchOrdered
from planexec.relay.outcomes import Outcome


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
    outcome: Outcome | None = None
    finished: anyio.Event = field(default_factory=anyio.Event)
    released: anyio.Event = field(default_factory=anyio.Event)
    """Nothing would be lost by deleting it."""
    closed: anyio.Event = field(default_factory=anyio.Event)
    _woken: anyio.Event = field(default_factory=anyio.Event)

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

    async def rest(self, seconds: float) -> bool:
        """Wait between two polls, and say whether a cancellation has cut the wait short."""
        with anyio.move_on_after(seconds):
            await self._woken.wait()
            self._woken = anyio.Event()
            return True
        return False
