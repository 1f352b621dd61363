"""A run's batches. Each is written down before it is sent, counted once, and deleted when that loses nothing."""

from collections.abc import Callable
from http import HTTPStatus

import anyio
from anyio.abc import TaskGroup

from planexec import clock, events
from planexec.relay.batch_api import BatchApi, BatchApiError
from planexec.relay.order import Order
from planexec.relay.outcomes import Answer, Json, Outcome
from planexec.relay.polling import LOST, Poller
from planexec.relay.savings import Savings
from planexec.results import Finding
from planexec.store.state.batches import OpenBatch

_TRIES_TO_DELETE = 3
_SECONDS_TO_DELETE = 5


class OrderBook:
    def __init__(self, api: BatchApi, savings: Savings, emit: Callable[[events.Event], None], tasks: TaskGroup) -> None:
        self._api = api
        self._savings = savings
        self._emit = emit
        self._tasks = tasks
        self._open: dict[Order, anyio.CancelScope] = {}

    def place(self, record: events.BatchOrdered, params: Json) -> Order:
        self._emit(record)
        return self._start(Order(record, clock.now()), params)

    def inherit(self, batch: OpenBatch) -> None:
        """Take up a batch that the run left behind when it stopped."""
        order = Order(batch.record, clock.now(), batch.name, is_inherited=True, is_counted=batch.is_counted)
        if order.is_renewal:
            order.give_up()
        self._start(order, None)

    def claim(self, position: str) -> Order | None:
        """Return the inherited order that answers a conversation at this position. The others are of no more use."""
        inherited = [order for order in self._open if order.is_inherited and not order.released.is_set()]
        matches = [order for order in inherited if order.record.position == position]
        claimed = matches[-1] if matches else None
        for order in inherited:
            if order is not claimed:
                order.give_up()
        if claimed:
            self._announce_wait(claimed)
        return claimed

    async def close(self, seconds: float, *, keep_answers: bool) -> list[Order]:
        """Cancel what is under way, and wait up to `seconds` to learn its cost. Return the orders that did not tell."""
        orders = list(self._open)
        for order in orders:
            order.cancel()
            if not keep_answers:
                order.give_up()
                self._announce_wait(order)
        with anyio.move_on_after(seconds):
            for order in orders:
                is_unreadable = order.polls.error and order.polls.error.may_mean_no_support
                if not is_unreadable:
                    await order.finished.wait()
        with anyio.move_on_after(_SECONDS_TO_DELETE):
            for order in orders:
                if order.finished.is_set() and order.released.is_set():
                    await order.closed.wait()
        for following in self._open.values():
            following.cancel()
        return [order for order in orders if not order.finished.is_set() and not order.is_counted]

    def _announce_wait(self, order: Order) -> None:
        if order.batch and order.outcome is None:
            self._emit(events.BatchAccepted(order.record.order, order.batch, is_awaited=True))

    def _start(self, order: Order, params: Json | None) -> Order:
        self._open[order] = anyio.CancelScope(shield=True)  # a stop must not lose sight of what is being billed
        self._tasks.start_soon(self._follow, order, params)
        return order

    async def _follow(self, order: Order, params: Json | None) -> None:
        with self._open[order]:
            if params:
                outcome = await self._send_and_wait(order, params)
            else:
                outcome = await Poller(self._api, order).wait()
            self._count(order, outcome)
            if not isinstance(outcome, Answer):
                order.released.set()
            order.finish(outcome)

            await order.released.wait()
            if order.batch is None or await self._delete(order.batch):
                self._emit(events.BatchClosed(order.record.order))
            order.closed.set()
            del self._open[order]

    def _count(self, order: Order, outcome: Outcome) -> None:
        if order.is_counted:
            return
        if isinstance(outcome, Answer):
            order.is_counted = True
            self._savings.count(order, outcome.message)
        elif outcome is LOST and order.batch:
            message = f"the result of the batch {order.batch} is gone, so whatever it was billed is not on this receipt"
            self._emit(events.Noted(Finding("warning", "lost-batch", None, message)))

    async def _send_and_wait(self, order: Order, params: Json) -> Outcome:
        try:
            state = await self._api.create(order.record.order, params)
        except BatchApiError as error:
            if not error.may_have_arrived:
                return error.response
            outcome = await Poller(self._api, order).wait()
            if order.batch is None:  # it did not arrive after all
                return error.response
            return outcome
        order.batch = state.id
        self._emit(events.BatchAccepted(order.record.order, state.id, is_awaited=not order.is_renewal))
        return await Poller(self._api, order).wait()

    async def _delete(self, batch: str) -> bool:
        """Delete a batch, and say whether it is gone."""
        for attempt in range(_TRIES_TO_DELETE):
            await anyio.sleep(attempt * 0.2)
            try:
                await self._api.delete(batch)
                return True
            except BatchApiError as error:
                status = error.response.status
        return status == HTTPStatus.NOT_FOUND
