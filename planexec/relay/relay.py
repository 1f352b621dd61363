"""A run's relay: one server, the run's batches, and a channel for each session of the planner's."""

import tempfile
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from pathlib import Path

import anyio
from anyio.abc import TaskGroup

from planexec import events
from planexec.config.schema import Settings
from planexec.cost.prices import Prices
from planexec.errors import unwrapping_groups
from planexec.policy.proof import Proof
from planexec.relay import RelayAccess, uncounted_warning
from planexec.relay.batch_api import BatchApi
from planexec.relay.batches import RunningBatches
from planexec.relay.channel import Channel
from planexec.relay.errors import HttpError
from planexec.relay.reply import Reply
from planexec.relay.request import IncomingRequest
from planexec.relay.savings import Savings
from planexec.relay.server import Handler, Server, serve
from planexec.relay.upstream import Upstream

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
