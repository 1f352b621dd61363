"""Waits for an order's outcome, through failed polls and even without knowing the name of its batch."""

from planexec.relay.batch_api import BatchApi, BatchApiError, BatchState
from planexec.relay.order import Order
from planexec.relay.outcomes import HttpError, Outcome, Unanswered

_FIRST_PAUSE_SECONDS = 0.05
_LONGEST_PAUSE_SECONDS = 5.0
_LONGEST_RETRY_AFTER_SECONDS = 60.0
_LOOKS_BEFORE_GIVING_UP = 5
"""A batch that has only just been made may not show at once."""
_CLOCK_SKEW_SECONDS = 300
_NOT_FOUND = 404

LOST = Unanswered("is unknown to the service")


class Poller:
    def __init__(self, api: BatchApi, order: Order) -> None:
        self._api = api
        self._order = order
        self._pause = _FIRST_PAUSE_SECONDS
        self._looks_in_vain = 0
        self._has_sent_cancellation = False
        self._not_ours: set[str] = set()

    async def wait(self) -> Outcome:
        while self._looks_in_vain < _LOOKS_BEFORE_GIVING_UP:
            at_least = 0.0
            try:
                if outcome := await self._look():
                    return outcome
            except BatchApiError as error:
                at_least = _retry_after(error.response)
                if error.response.status == _NOT_FOUND:
                    self._looks_in_vain += 1
            await self._rest(at_least)
        return LOST

    async def _rest(self, at_least: float) -> None:
        was_woken = await self._order.rest(max(self._pause, at_least))
        self._pause = min(self._pause * 2, _LONGEST_PAUSE_SECONDS)
        if was_woken:
            self._pause = _FIRST_PAUSE_SECONDS

    async def _look(self) -> Outcome | None:
        order = self._order
        if order.batch is None:
            return await self._search()
        state = await self._api.retrieve(order.batch)
        self._looks_in_vain = 0
        if state.has_ended:
            return await self._api.outcome(order.batch, order.record.order)
        if order.is_cancelled and not self._has_sent_cancellation:
            await self._api.cancel(order.batch)
            self._has_sent_cancellation = True
        return None

    async def _search(self) -> Outcome | None:
        """Look for a batch whose creation was never confirmed. Only its results can tell it from someone else's."""
        candidates = [state for state in await self._api.newest() if self._could_be_ours(state)]
        if not candidates:
            self._looks_in_vain += 1
        for state in candidates:
            if not state.has_ended:
                continue
            if outcome := await self._api.outcome(state.id, self._order.record.order):
                self._order.batch = state.id
                return outcome
            self._not_ours.add(state.id)
        return None

    def _could_be_ours(self, state: BatchState) -> bool:
        seconds_apart = abs(state.created_at.timestamp() - self._order.record.at)
        has_one_request = sum(state.request_counts.values()) == 1
        return has_one_request and seconds_apart < _CLOCK_SKEW_SECONDS and state.id not in self._not_ours


def _retry_after(error: HttpError) -> float:
    seconds = error.headers.get("retry-after", "")
    if not seconds.isdecimal():
        return 0.0
    return min(float(seconds), _LONGEST_RETRY_AFTER_SECONDS)
