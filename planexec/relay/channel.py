"""One planner's session, as the relay sees it: its own requests are batched, and all others pass through."""

import secrets
from collections.abc import Callable

import anyio

from planexec import clock, events
from planexec.cost.usage import BATCH_TIER, is_batched, tokens_in
from planexec.relay.batch_api import BatchApi
from planexec.relay.batch_cache import BatchCache
from planexec.relay.forwarding import Forwarder
from planexec.relay.incoming import IncomingRequest
from planexec.relay.order import Order
from planexec.relay.order_book import OrderBook
from planexec.relay.outcomes import Answer, HttpError, Json, Outcome, Unanswered
from planexec.relay.reply import Reply
from planexec.relay.savings import Savings

_TICK_SECONDS = 0.2
_LONGEST_CANCELLATION_SECONDS = 60
_FAILURES_BEFORE_TRYING_LIVE = 4
_THINKING = ("thinking", "redacted_thinking")


class Channel:
    def __init__(
        self, model: str, forwarder: Forwarder, api: BatchApi, book: OrderBook, savings: Savings, batch_timeout: float
    ) -> None:
        self.errand = ""
        """A name for what the planner is working on, which is the same after a resume."""
        self.is_planning = True
        self.on_delivery: Callable[[Json], None] = lambda _: None
        """Gets the usage of each batched answer. It has been charged, and Claude Code is about to count it too."""
        self.on_waiting: Callable[[], None] = lambda: None
        """Is called again and again while a batch is within its limit."""
        self.on_recovered: Callable[[], None] = lambda: None
        """Is called with `on_waiting` once the polls of that batch have stopped failing."""
        self.cache = BatchCache()
        self._model = model
        self._forwarder = forwarder
        self._api = api
        self._book = book
        self._savings = savings
        self._batch_timeout = batch_timeout
        self._request: IncomingRequest | None = None
        self._order: Order | None = None
        self._renewal: Order | None = None
        self._failures = 0

    @property
    def is_batching(self) -> bool:
        return self.is_planning and self._savings.is_batching

    @property
    def is_renewal_due(self) -> bool:
        is_pausing = self._order is not None and self._order.is_delivered
        return self.is_batching and is_pausing and self.cache.is_renewal_due

    async def renew_cache(self) -> None:
        """Send the last request again, for one token of output. A live request would not reach the batches' cache."""
        assert self._request, "there is a cache to renew"
        params = self._request.as_params(hour_cache=self.cache.lasts_an_hour) | {"max_tokens": 1}
        renewal = self._book.place(self._new_record(position=None), params)
        renewal.released.set()
        self._renewal = renewal
        with anyio.move_on_after(self._batch_timeout):
            await renewal.finished.wait()
        outcome = renewal.outcome
        if isinstance(outcome, Answer) and tokens_in(outcome.message["usage"]).cache_read > self.cache.tokens / 2:
            self.cache.note_renewal(renewal)
        else:
            self.cache.has_failed_to_renew = True
            renewal.cancel()

    def note_response(self, usage: Json) -> None:
        """Take word that Claude Code has received a response of the main conversation."""
        if is_batched(usage):
            if self._order and self._order.is_delivered:
                self._order.is_received = True
        elif self.is_planning:
            self._savings.go_live("Claude Code sent a request that the relay could not batch")

    def close(self) -> None:
        """Cancel what is under way. An answer that Claude Code never got stays with the service, for `resume`."""
        self.is_planning = False
        if self._renewal:
            self._renewal.cancel()
        if self._order:
            self._order.cancel()
            if self._order.is_received:
                self._order.released.set()

    async def handle(self, request: IncomingRequest, reply: Reply) -> None:
        order = None
        if self.is_planning and request.is_conversation_with(self._model):
            self._api.use_headers(request.headers)
            order = self._order_for(request)
        if order is None or order.is_given_up:
            await self._forwarder.forward(request, reply)
            return

        async with reply.kept_alive():
            outcome = await self._wait_for(order, reply)
        outcome = order.outcome or outcome  # it may have ended just now
        if order.is_inherited and order.outcome and not _is_usable_after_resume(outcome):
            order.give_up()
            self._order = None
            await self.handle(request, reply)
        elif isinstance(outcome, Answer):
            await self._deliver(order, outcome.message, reply)
        elif isinstance(outcome, HttpError):
            await self._fail(order, outcome, request, reply)
        else:
            order.give_up()
            if self.is_planning:  # or it was cancelled because the session is closing
                self._savings.go_live(f"a batch {outcome.reason}")
                await self._forwarder.forward(request, reply)

    def _order_for(self, request: IncomingRequest) -> Order | None:
        """Return the order that answers a request: that of its first try, one from before a resume, or a new one."""
        if self._order and self._request and request.fingerprint == self._request.fingerprint:
            return self._order
        if self._order and self._order.is_delivered:
            self._order.released.set()  # the conversation has gone on from its answer
        elif self._order:
            self._order.give_up()

        if self._request and not request.extends(self._request):
            self.cache.forget()
        position = request.position_in(self.errand)
        self._request = request
        self._order = self._book.claim(position)
        if self._order is None and self._savings.is_batching:
            params = request.as_params(hour_cache=self.cache.needs_the_hour)
            self._order = self._book.place(self._new_record(position), params)
        return self._order

    def _new_record(self, position: str | None) -> events.BatchOrdered:
        return events.BatchOrdered(
            order=f"planexec-{secrets.token_hex(12)}",
            model=self._model,
            errand=self.errand,
            position=position,
            cached_if_live=self.cache.cached_if_live,
            asks_for_the_hour=self.cache.needs_the_hour,
        )

    async def _wait_for(self, order: Order, reply: Reply) -> Outcome:
        """Return the order's outcome, or the error of its polls, which Claude Code then retries as it would any."""
        order.retry_failed_poll()
        while order.outcome is None and clock.now() < order.sent_at + self._batch_timeout:
            if order.polls.error and reply.can_report_error:
                return order.polls.error
            await self._tick(order)
        if order.outcome:
            return order.outcome

        # A request that the model has begun is billed even when cancelled, and then its answer is worth a short wait.
        late = Unanswered(f"took longer than {self._batch_timeout:g} s (batch-timeout)")
        self._savings.go_live(f"a batch {late.reason}")
        order.cancel()
        with anyio.move_on_after(min(self._batch_timeout, _LONGEST_CANCELLATION_SECONDS)):
            while order.outcome is None:
                await self._tick(order)
        return order.outcome or late

    async def _tick(self, order: Order) -> None:
        self.on_waiting()
        if order.polls.has_recovered:
            self.on_recovered()
        with anyio.move_on_after(_TICK_SECONDS):
            await order.finished.wait()

    async def _deliver(self, order: Order, message: Json, reply: Reply) -> None:
        if order.is_inherited:
            message = _without_thinking(message)
        usage = (message.get("usage") or {}) | {"service_tier": BATCH_TIER}
        if not order.is_delivered:
            self.cache.note_answer(order, message)
        order.is_delivered = True
        self._failures = 0
        self.on_delivery(usage)
        await reply.send_message(message | {"usage": usage})

    async def _fail(self, order: Order, error: HttpError, request: IncomingRequest, reply: Reply) -> None:
        """Pass an error on, unless it may be the batches' alone. Then only a live request can tell."""
        tries_live = error.may_mean_no_support or not reply.can_report_error
        # The order is kept if only a poll has failed, and after a ping, when only the retry can be given the status.
        if order.outcome and not reply.has_begun:
            self._order = None
            self._failures += 1
            if self._failures == _FAILURES_BEFORE_TRYING_LIVE:
                tries_live = True
                self._failures = 0  # if it fails live too, the next tries are batches again
        if not tries_live:
            await reply.send_error(error)
            return

        def go_live() -> None:
            order.give_up()
            self._savings.go_live(f"a request failed as a batch ({error}) and worked live")

        await self._forwarder.forward(request, reply, on_success=go_live)


def _is_usable_after_resume(outcome: Outcome) -> bool:
    return isinstance(outcome, Answer) and bool(_without_thinking(outcome.message)["content"])


def _without_thinking(message: Json) -> Json:
    """Return a message that may follow a resumed conversation. The API ties thinking to the exact one before it."""
    return message | {"content": [block for block in message["content"] if block["type"] not in _THINKING]}
