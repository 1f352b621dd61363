"""A run's relay: one server, one book of batches, and a channel for each session of the planner's."""

import tempfile
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from pathlib import Path

import anyio
import httpx2
from anyio.abc import TaskGroup

from planexec import events
from planexec.config.schema import Settings
from planexec.cost.prices import Prices
from planexec.errors import unwrapping_groups
from planexec.policy.proof import Proof
from planexec.relay import Entrance, uncounted_warning
from planexec.relay.batch_api import BatchApi
from planexec.relay.channel import Channel
from planexec.relay.forwarding import Forwarder
from planexec.relay.order_book import OrderBook
from planexec.relay.savings import Savings
from planexec.relay.server import Handler, Server, serve
from planexec.relay.trial import Trial
from planexec.relay.upstream import Upstream
from planexec.store.state.batches import OpenBatch

_SECONDS_TO_STOP = 5
_SECONDS_TO_FINISH = 600


class Relay:
    def __init__(
        self,
        upstream: Upstream,
        http: httpx2.AsyncClient,
        server: Server,
        settings: Settings,
        proof: Proof,
        emit: Callable[[events.Event], None],
        tasks: TaskGroup,
    ) -> None:
        self._upstream = upstream
        self._server = server
        self._emit = emit
        self._batch_timeout = settings.batch_timeout
        self._forwarder = Forwarder(upstream, http)
        self._api = BatchApi(upstream, http)
        self._savings = Savings(Prices(settings.models), proof, emit, is_batching=settings.patient)
        self._book = OrderBook(self._api, self._savings, emit, tasks)

    def new_trial(self) -> Trial:
        return Trial(self._upstream.name, self._api)

    def new_channel(self, model: str) -> Channel:
        return Channel(model, self._forwarder, self._api, self._book, self._savings, self._batch_timeout)

    @contextmanager
    def entrance_to(self, handler: Handler) -> Iterator[Entrance]:
        url = self._server.add_route(handler)
        try:
            with tempfile.TemporaryDirectory(prefix="planexec-relay-") as folder:
                yield Entrance(self._upstream.variables_for(url), Path(folder), self._upstream.restoring_script())
        finally:
            self._server.remove_route(url)

    def collect(self, batches: Iterable[OpenBatch]) -> None:
        """Take up the batches of a run that is resumed. A trial must have lent its credentials."""
        for batch in batches:
            self._book.inherit(batch)

    async def close(self, *, has_stopped: bool) -> None:
        """Count what is still being billed. A run that has stopped can leave that to `resume`; no other can."""
        seconds = _SECONDS_TO_STOP if has_stopped else _SECONDS_TO_FINISH
        uncounted = await self._book.close(seconds, keep_answers=has_stopped)
        for order in uncounted:
            self._emit(events.Noted(uncounted_warning(order.name, can_resume=has_stopped)))


@asynccontextmanager
async def open_relay(
    environment: Mapping[str, str], settings: Settings, proof: Proof, emit: Callable[[events.Event], None]
) -> AsyncIterator[Relay]:
    """`environment` has the variables as Claude Code would see them without the relay."""
    upstream = Upstream(environment)
    http = await anyio.to_thread.run_sync(upstream.connect)
    with unwrapping_groups():
        async with AsyncExitStack() as opened:
            opened.push_async_callback(_close_client, http)
            server = await opened.enter_async_context(serve())
            tasks = await opened.enter_async_context(anyio.create_task_group())
            relay = Relay(upstream, http, server, settings, proof, emit, tasks)
            try:
                yield relay
                await relay.close(has_stopped=False)
            except BaseException:
                with anyio.CancelScope(shield=True):
                    await relay.close(has_stopped=True)
                raise


async def _close_client(http: httpx2.AsyncClient) -> None:
    with anyio.CancelScope(shield=True):
        await http.aclose()
