"""Waits for an order's outcome, through failed polls and even without knowing the name of its batch."""

from contextlib import suppress
from http import HTTPStatus

from planexec.relay.batch_api import BatchApi, BatchApiError, BatchState
from planexec.relay.order import Order
from planexec.relay.outcomes import Outcome, Unanswered

_FIRST_PAUSE_SECONDS = 0.05
_LONGEST_PAUSE_SECONDS = 5.0
_LONGEST_RETRY_AFTER_SECONDS = 60.0
_LOOKS_BEFORE_GIVING_UP = 5
"""A batch that has only just been made may not show at once."""
_CLOCK_SKEW_SECONDS = 300

LOST = Unanswered("or its result is unknown to the service")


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
            retry_after = 0.0
            try:
                outcome = await self._poll()
            except BatchApiError as error:
                retry_after = min(error.response.retry_after, _LONGEST_RETRY_AFTER_SECONDS)
                if error.response.status == HTTPStatus.NOT_FOUND:
                    self._looks_in_vain += 1
                else:
                    self._order.polls.note_failure(error.response)
            else:
                self._order.polls.note_success()
                if outcome:
                    return outcome
            await self._rest(at_least=retry_after)
        return LOST

    async def _rest(self, *, at_least: float) -> None:
        was_woken = await self._order.rest(max(self._pause, at_least))
        self._pause = min(self._pause * 2, _LONGEST_PAUSE_SECONDS)
        if was_woken and self._order.is_cancelled:
            self._pause = _FIRST_PAUSE_SECONDS  # a stop is waiting for it

    async def _poll(self) -> Outcome | None:
        order = self._order
        if order.batch is None:
            return await self._search()
        if order.is_cancelled and not self._has_sent_cancellation:
            with suppress(BatchApiError):  # as when it has ended already
                await self._api.cancel(order.batch)
                self._has_sent_cancellation = True
        state = await self._api.retrieve(order.batch)
        if state.has_ended:
            return await self._api.outcome(state, order.record.order) or LOST
        self._looks_in_vain = 0
        return None

    async def _search(self) -> Outcome | None:
        """Look for a batch whose creation was never confirmed. Only its results can tell it from someone else's."""
        candidates = [state for state in await self._api.newest() if self._could_be_ours(state)]
        if not candidates:
            self._looks_in_vain += 1
        for state in candidates:
            if not state.has_ended:
                continue
            outcome = await self._api.outcome(state, self._order.record.order)
            if outcome:
                self._order.batch = state.id
                return outcome
            self._not_ours.add(state.id)
        return None

    def _could_be_ours(self, state: BatchState) -> bool:
        seconds_apart = abs(state.created_at.timestamp() - self._order.record.at)
        has_one_request = sum(state.request_counts.values()) == 1
        return has_one_request and seconds_apart < _CLOCK_SKEW_SECONDS and state.id not in self._not_ours
