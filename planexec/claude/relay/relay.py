"""A run's relay: one server, the run's batches, and a channel for each session of the planner's."""

import secrets
import tempfile
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from pathlib import Path

import anyio
from anyio.abc import TaskGroup

from planexec import clock, events
from planexec.claude.relay import Json, RelayAccess, uncounted_warning
from planexec.claude.relay.batch_api import Answer, BatchApi, BatchOutcome, Unanswered
from planexec.claude.relay.batches import Batch, BatchCache, RunningBatches, Savings
from planexec.claude.relay.messages import HttpError, IncomingRequest, Reply
from planexec.claude.relay.server import Handler, Server, serve
from planexec.claude.relay.upstream import Upstream
from planexec.config.schema import Settings
from planexec.cost.prices import Prices
from planexec.cost.usage import BATCH_TIER, is_batched
from planexec.errors import unwrapping_groups
from planexec.policy.identity import Proof

_SECONDS_TO_STOP = 5
_SECONDS_TO_FINISH = 600
_EMPTY_MESSAGE = {
    "id": "msg_planexec_trial",
    "type": "message",
    "role": "assistant",
    "model": "planexec-probe",
    "content": [{"type": "text", "text": "OK"}],
    "stop_reason": "end_turn",
    "usage": {"input_tokens": 0, "output_tokens": 0},
}

_TICK_SECONDS = 0.2
_LONGEST_CANCELLATION_SECONDS = 60
_FAILURES_BEFORE_TRYING_LIVE = 4


class Channel:
    """One planner's session, as the relay sees it: its own requests are batched, and all others pass through."""

    def __init__(
        self, model: str, upstream: Upstream, api: BatchApi, batches: RunningBatches, savings: Savings, timeout: float
    ) -> None:
        self.is_planning = True
        self.on_delivery: Callable[[Json], None] = lambda _: None
        """Gets the usage of each batched answer. It has been charged, and Claude Code is about to count it too."""
        self.on_waiting: Callable[[], None] = lambda: None
        """Is called again and again while a batch is within its limit."""
        self.on_recovered: Callable[[], None] = lambda: None
        """Is called with `on_waiting` once the polls of that batch have stopped failing."""
        self._model = model
        self._upstream = upstream
        self._api = api
        self._batches = batches
        self._savings = savings
        self._batch_timeout = timeout
        self._cache = BatchCache()
        self._request: IncomingRequest | None = None
        self._batch: Batch | None = None
        self._failures = 0

    def note_response(self, usage: Json) -> None:
        """Take word that Claude Code has received a response of the main conversation."""
        if self.is_planning and not is_batched(usage):
            self._savings.go_live("Claude Code sent a request that the relay could not batch")

    def close(self) -> None:
        self.is_planning = False
        if self._batch:
            self._batch.give_up()

    async def handle(self, request: IncomingRequest, reply: Reply) -> None:
        batch = None
        if self.is_planning and request.is_conversation_with(self._model):
            self._api.use_headers(request.headers)
            batch = self._batch_for(request)
        if batch is None or batch.is_given_up:
            await self._upstream.forward(request, reply)
            return

        async with reply.kept_alive():
            outcome = await self._wait_for(batch, reply)
        outcome = batch.outcome or outcome  # it may have ended just now
        if isinstance(outcome, Answer):
            await self._deliver(batch, outcome.message, reply)
        elif isinstance(outcome, HttpError):
            await self._fail(batch, outcome, request, reply)
        elif self.is_planning:  # or it was cancelled because the session is closing
            batch.give_up()
            self._savings.go_live(f"a batch {outcome.reason}")
            await self._upstream.forward(request, reply)

    def _batch_for(self, request: IncomingRequest) -> Batch | None:
        """Return the batch that answers a request: that of its first try, a new one, or none after going live."""
        if self._batch and self._request and request.is_retry_of(self._request):
            return self._batch
        if self._batch:
            self._batch.give_up()
        if self._request and not request.extends(self._request):
            self._cache.tokens = 0  # the conversation has been rewritten, as by a compaction
        self._request = request
        self._batch = self._start_batch(request) if self._savings.is_batching else None
        return self._batch

    def _start_batch(self, request: IncomingRequest) -> Batch:
        record = events.BatchOrdered(
            order=f"planexec-{secrets.token_hex(12)}",
            model=self._model,
            cached_if_live=self._cache.cached_if_live,
            asks_for_the_hour=self._cache.needs_the_hour,
        )
        return self._batches.start(record, request.as_params(hour_cache=record.asks_for_the_hour))

    async def _wait_for(self, batch: Batch, reply: Reply) -> BatchOutcome:
        """Return the batch's outcome, or the error of its polls, which Claude Code then retries as it would any."""
        batch.retry_failed_poll()
        while batch.outcome is None and clock.now() < batch.sent_at + self._batch_timeout:
            if batch.poll_error and reply.can_report_error:
                return batch.poll_error
            await self._tick(batch)
        if batch.outcome:
            return batch.outcome

        # A request that the model has begun is billed even when cancelled, and then its answer is worth a short wait.
        late = Unanswered(f"took longer than {self._batch_timeout:g} s (batch-timeout)")
        self._savings.go_live(f"a batch {late.reason}")
        batch.cancel()
        with anyio.move_on_after(min(self._batch_timeout, _LONGEST_CANCELLATION_SECONDS)):
            while batch.outcome is None:
                await self._tick(batch)
        return batch.outcome or late

    async def _tick(self, batch: Batch) -> None:
        self.on_waiting()
        if batch.has_recovered:
            self.on_recovered()
        with anyio.move_on_after(_TICK_SECONDS):
            await batch.closed.wait()

    async def _deliver(self, batch: Batch, message: Json, reply: Reply) -> None:
        usage = (message.get("usage") or {}) | {"service_tier": BATCH_TIER}
        self._cache.note_answer(usage, batch.sent_at)
        self._failures = 0
        self.on_delivery(usage)
        await reply.send_message(message | {"usage": usage})

    async def _fail(self, batch: Batch, error: HttpError, request: IncomingRequest, reply: Reply) -> None:
        """Pass an error on, unless it may be the batches' alone. Then only a live request can tell."""
        tries_live = error.may_mean_no_support or not reply.can_report_error
        # The batch is kept if only a poll has failed, and after a ping, when only the retry can be given the status.
        if batch.outcome and not reply.has_begun:
            self._batch = None
            self._failures += 1
            if self._failures == _FAILURES_BEFORE_TRYING_LIVE:
                tries_live = True
                self._failures = 0  # if it fails live too, the next tries are batches again
        if not tries_live:
            await reply.send_error(error)
            return

        def go_live() -> None:
            batch.give_up()
            self._savings.go_live(f"a request failed as a batch ({error}) and worked live")

        await self._upstream.forward(request, reply, on_success=go_live)


class Relay:
    def __init__(
        self,
        upstream: Upstream,
        server: Server,
        settings: Settings,
        proof: Proof,
        emit: Callable[[events.Event], None],
        tasks: TaskGroup,
    ) -> None:
        self.upstream = upstream
        self.api = BatchApi(upstream)
        self.has_credentials = False
        self._server = server
        self._emit = emit
        self._batch_timeout = settings.batch_timeout
        self._savings = Savings(Prices(settings.models), proof, emit, is_batching=settings.patient)
        self.batches = RunningBatches(self.api, self._savings, emit, tasks)

    def new_channel(self, model: str) -> Channel:
        return Channel(model, self.upstream, self.api, self.batches, self._savings, self._batch_timeout)

    async def borrow_credentials(self, request: IncomingRequest, reply: Reply) -> None:
        """Keep a request's headers, which may come from a key helper or a login, and answer it here for nothing."""
        if not request.asks_for_a_message:
            await reply.send_error(HttpError.of_relay(404, "this is only a trial"))
            return
        self.api.use_headers(request.headers)
        self.has_credentials = True
        await reply.send_message(_EMPTY_MESSAGE)

    @contextmanager
    def access_to(self, handler: Handler) -> Iterator[RelayAccess]:
        """For the length of a block, let one Claude Code process send its requests to `handler`."""
        url = self._server.add_route(handler)
        try:
            with tempfile.TemporaryDirectory(prefix="planexec-relay-") as folder:
                yield RelayAccess(self.upstream.variables_for(url), Path(folder), self.upstream.restoring_script())
        finally:
            self._server.remove_route(url)

    async def close(self, *, has_stopped: bool) -> None:
        """Count what is still being billed. A run that has stopped can leave that to `resume`; no other can."""
        seconds = _SECONDS_TO_STOP if has_stopped else _SECONDS_TO_FINISH
        for batch in await self.batches.close(seconds):
            self._emit(events.Noted(uncounted_warning(batch.id or batch.record.order, can_resume=has_stopped)))


@asynccontextmanager
async def open_relay(
    environment: Mapping[str, str], settings: Settings, proof: Proof, emit: Callable[[events.Event], None]
) -> AsyncIterator[Relay]:
    """`environment` has the variables as Claude Code would see them without the relay."""
    upstream = await anyio.to_thread.run_sync(Upstream, environment)
    with unwrapping_groups():
        async with AsyncExitStack() as opened:
            opened.push_async_callback(upstream.close)
            server = await opened.enter_async_context(serve())
            tasks = await opened.enter_async_context(anyio.create_task_group())
            relay = Relay(upstream, server, settings, proof, emit, tasks)
            try:
                yield relay
                await relay.close(has_stopped=False)
            except BaseException:
                with anyio.CancelScope(shield=True):
                    await relay.close(has_stopped=True)
                raise
