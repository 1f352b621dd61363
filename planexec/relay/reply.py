"""The response to one request, which may have to begin long before there is anything to say."""

import json
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager

import anyio
from starlette.types import Send

from planexec.relay.outcomes import HttpError, Json
from planexec.relay.streaming import events_of, frame

PING_SECONDS = 10.0
SILENCE_WITHOUT_STREAM_SECONDS = 270.0
"""Once begun, such a response cannot tell of an error. But Claude Code waits only 300 s for it to begin."""


class Reply:
    def __init__(self, send: Send, *, is_stream: bool) -> None:
        self.has_begun = False
        """The status has gone out, and can no longer tell of an error."""
        self._send = send
        self._is_stream = is_stream

    @property
    def can_report_error(self) -> bool:
        return self._is_stream or not self.has_begun

    @asynccontextmanager
    async def kept_alive(self) -> AsyncIterator[None]:
        """Ping for the length of a block. The first ping waits too, so that a quick error keeps its status."""
        async with anyio.create_task_group() as group:
            group.start_soon(self._ping_forever)
            yield
            group.cancel_scope.cancel()

    async def begin(self, status: int, headers: Iterable[tuple[bytes, bytes]]) -> None:
        self.has_begun = True
        await self._send({"type": "http.response.start", "status": status, "headers": list(headers)})

    async def write(self, data: bytes) -> None:
        await self._send({"type": "http.response.body", "body": data, "more_body": True})

    async def end(self, data: bytes = b"") -> None:
        await self._send({"type": "http.response.body", "body": data})

    async def send_message(self, message: Json) -> None:
        await self._begin_as_success()
        if self._is_stream:
            await self.end(b"".join(frame(event) for event in events_of(message)))
        else:
            await self.end(json.dumps(message).encode())

    async def send_error(self, error: HttpError) -> None:
        if not self.has_begun:
            headers = [(name.encode(), value.encode()) for name, value in error.headers.items()]
            await self.begin(error.status, headers)
            await self.end(error.body)
        elif self._is_stream:
            await self.end(frame(error.document))  # Claude Code then asks again, mostly without a stream
        # Otherwise the response is left unfinished, which Claude Code reports as a lost connection.

    async def _begin_as_success(self) -> None:
        if not self.has_begun:
            content_type = b"text/event-stream" if self._is_stream else b"application/json"
            await self.begin(200, [(b"content-type", content_type)])

    async def _ping_forever(self) -> None:
        ping = frame({"type": "ping"})
        if not self._is_stream:
            ping = b" "  # JSON may open with any amount of white space
            await anyio.sleep(SILENCE_WITHOUT_STREAM_SECONDS)
        while True:
            await anyio.sleep(PING_SECONDS)
            with anyio.CancelScope(shield=True):
                await self._begin_as_success()
                await self.write(ping)
