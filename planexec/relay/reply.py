"""The response to one request: pings while there is nothing to say, and then a finished message as a stream."""

import json
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import asynccontextmanager

import anyio
from starlette.types import Send

from planexec.relay import Json
from planexec.relay.errors import HttpError

PING_SECONDS = 10.0
SILENCE_WITHOUT_STREAM_SECONDS = 270.0
"""Once begun, such a response cannot tell of an error. But Claude Code waits only 300 s for it to begin."""
_KNOWN_ONLY_AT_THE_END = ("stop_reason", "stop_sequence", "stop_details", "container")
_CALLS = ("tool_use", "server_tool_use", "mcp_tool_use")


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
            await self.end(b"".join(_frame(event) for event in events_of(message)))
        else:
            await self.end(json.dumps(message).encode())

    async def send_error(self, error: HttpError) -> None:
        if not self.has_begun:
            headers = [(name.encode(), value.encode()) for name, value in error.headers.items()]
            await self.begin(error.status, headers)
            await self.end(error.body)
        elif self._is_stream:
            await self.end(_frame(error.document))  # Claude Code then asks again, mostly without a stream
        # Otherwise the response is left unfinished, which Claude Code reports as a lost connection.

    async def _begin_as_success(self) -> None:
        if not self.has_begun:
            content_type = b"text/event-stream" if self._is_stream else b"application/json"
            await self.begin(200, [(b"content-type", content_type)])

    async def _ping_forever(self) -> None:
        ping = _frame({"type": "ping"})
        if not self._is_stream:
            ping = b" "  # JSON may open with any amount of white space
            await anyio.sleep(SILENCE_WITHOUT_STREAM_SECONDS)
        while True:
            await anyio.sleep(PING_SECONDS)
            with anyio.CancelScope(shield=True):
                await self._begin_as_success()
                await self.write(ping)


def _frame(event: Json) -> bytes:
    return f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode()


def events_of(message: Json) -> Iterator[Json]:
    """Yield the stream. A field or a kind of block that is not known here goes whole into the event that opens it."""
    ending = {name: message[name] for name in _KNOWN_ONLY_AT_THE_END if name in message}
    yield {"type": "message_start", "message": {**message, **dict.fromkeys(ending), "content": []}}
    for index, block in enumerate(message["content"]):
        opening, deltas = _split(block)
        yield {"type": "content_block_start", "index": index, "content_block": opening}
        for delta in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}

    closing = {"type": "message_delta", "delta": ending, "usage": message["usage"]}
    if "context_management" in message:
        closing["context_management"] = message["context_management"]
    yield closing
    yield {"type": "message_stop"}


def _split(block: Json) -> tuple[Json, list[Json]]:
    """Return a block as it opens, and the deltas that fill it. Claude Code takes these fields from deltas alone."""
    if block["type"] == "text":
        return {**block, "text": ""}, [{"type": "text_delta", "text": block["text"]}]
    if block["type"] == "thinking":
        deltas = [
            {"type": "thinking_delta", "thinking": block["thinking"]},
            {"type": "signature_delta", "signature": block["signature"]},
        ]
        return {**block, "thinking": "", "signature": ""}, deltas
    if block["type"] in _CALLS:
        return {**block, "input": {}}, [{"type": "input_json_delta", "partial_json": json.dumps(block["input"])}]
    return block, []
