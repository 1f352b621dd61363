"""What the runs of one command share: a budget, a rate limit, and what preflight has learned."""

import time
from collections.abc import Callable

import anyio

from planexec.claude import faults
from planexec.claude.survey import Extras
from planexec.errors import Stop
from planexec.events import Event
from planexec.project import Project
from planexec.results import Model
from planexec.store import spending
from planexec.store.receipt import Receipt
from planexec.user import User


class Pool:
    def __init__(self, origin: Project, user: User, on_event: Callable[[Event], None]) -> None:
        self.origin, self.user, self.on_event = origin, user, on_event
        self.receipts: list[Receipt] = []
        self.spent_this_month = spending.this_month(origin)
        self.halt: Stop | None = None
        """A rate limit too long to wait for. It stops every run at its next request."""
        self._held_until = 0.0

        self.surveying = anyio.Lock()
        self.models: dict[str, Model] = {}
        self.payer = ""
        self.extras = Extras()

    @property
    def spent(self) -> float:
        return sum(receipt.known_usd for receipt in self.receipts)

    def charge(self, model: str, usd: float) -> None:
        spending.add(self.origin, model, usd)
        self.spent_this_month[model] += usd

    def hold_back(self, seconds: float) -> None:
        self._held_until = max(self._held_until, time.monotonic() + seconds)

    async def clear_to_spend(self, budget: float | None) -> Stop | None:
        while (wait := self._held_until - time.monotonic()) > 0:
            await anyio.sleep(wait)
        return faults.over_budget(budget, self.spent) if budget is not None and self.spent >= budget else self.halt
