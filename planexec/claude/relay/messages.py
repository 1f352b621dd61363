"""What passes through the relay: a request from Claude Code, the reply to it, or an HTTP error."""

import json
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import anyio
from msgspec import Struct
from starlette.types import Send

from planexec.claude.relay import Json
from planexec.names import bare

_ONLY_FOR_LIVE_REQUESTS = ("stream", "speed", "fallbacks", "cache_hint", "context_hint")
_ABOUT_THE_CONNECTION = {
    "connection",
    "content-length",
    "host",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authorization",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
}

PING_SECONDS = 10.0
SILENCE_WITHOUT_STREAM_SECONDS = 270.0
"""Once begun, such a response cannot tell of an error. But Claude Code waits only 300 s for it to begin."""
_KNOWN_ONLY_AT_THE_END = ("stop_reason", "stop_sequence", "stop_details", "container")
_CALLS = ("tool_use", "server_tool_use", "mcp_tool_use")

_STATUS_OF_ERROR = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "request_too_large": 413,
    "rate_limit_error": 429,
    "timeout_error": 504,
    "overloaded_error": 529,
}
_BAD_GATEWAY = 502
_STATUSES_OF_NO_SUPPORT = (400, 403, 404, 405, 413, 422, 501)
_LONGEST_QUOTE = 200


def is_end_to_end(header: str) -> bool:
    return header.lower() not in _ABOUT_THE_CONNECTION


class IncomingRequest(Struct, frozen=True, dict=True):
    method: str
    target: str
    """The path and query, less the session's secret."""
    headers: Mapping[str, str]
    """Those that are meant for the API, in lower case."""
    body: bytes

    @property
    def asks_for_a_message(self) -> bool:
        return self.method == "POST" and self.target.partition("?")[0] == "/v1/messages"

    @property
    def wants_stream(self) -> bool:
        return bool(self._json.get("stream"))

    def is_conversation_with(self, model: str) -> bool:
        """Say whether this is a turn of the main conversation. Probes and side requests have no tools to run."""
        if not self.asks_for_a_message or "x-claude-code-agent-id" in self.headers:
            return False
        has_own_tools = any("input_schema" in tool for tool in self._json.get("tools", ()))
        return has_own_tools and self._json.get("model") == bare(model) and "messages" in self._json

    def as_params(self, *, hour_cache: bool) -> Json:
        """Return the request as a batch takes it."""
        params: Json = json.loads(self.body)
        for name in _ONLY_FOR_LIVE_REQUESTS:
            params.pop(name, None)
        if hour_cache:
            for part in [params, *params.get("tools", ()), *_blocks(params.get("system")), *_content(params)]:
                if part.get("cache_control"):
                    part["cache_control"]["ttl"] = "1h"
        return params

    def extends(self, earlier: "IncomingRequest") -> bool:
        """Say whether this request begins with all of an earlier one, and so could read all of its cache."""
        has_same_tools = self._json.get("tools") == earlier._json.get("tools")
        return has_same_tools and self._conversation[: len(earlier._conversation)] == earlier._conversation

    def is_retry_of(self, earlier: "IncomingRequest") -> bool:
        """Say whether this request has the same conversation. A retry may differ in `stream` and `max_tokens`."""
        return self._conversation == earlier._conversation

    @cached_property
    def _conversation(self) -> list[Json]:
        """Return the blocks of the conversation, less the cache's breakpoints, which move."""
        return [block | {"cache_control": None} for block in _content(self._json)]

    @cached_property
    def _json(self) -> Json:
        try:
            document = json.loads(self.body)
        except ValueError:
            return {}
        if not isinstance(document, dict):
            return {}
        return document


def _blocks(content: str | list[Json] | None) -> list[Json]:
    if isinstance(content, str):
        return [{"type": "text", "text": content}]
    return content or []


def _content(params: Json) -> Iterator[Json]:
    for message in params["messages"]:
        yield from _blocks(message["content"])


@dataclass(eq=False)
class HttpError(Exception):
    """An error response, as Claude Code is to get it. It costs nothing."""

    status: int
    body: bytes
    headers: Mapping[str, str] = field(default_factory=lambda: {"content-type": "application/json"})
    connection_error: BaseException | None = None
    """Why no response came. The status is then the relay's own."""

    @classmethod
    def of_result(cls, error: Json) -> Self:
        """Return the response that a live request would have got in place of an errored result."""
        status = _STATUS_OF_ERROR.get(error["error"]["type"], 500)
        return cls(status, json.dumps(error).encode())

    @classmethod
    def of_relay(cls, status: int, message: str) -> Self:
        return cls(status, json.dumps(_api_error(f"planexec's relay: {message}")).encode())

    @classmethod
    def of_no_connection(cls, host: str, cause: BaseException) -> Self:
        error = cls.of_relay(_BAD_GATEWAY, f"no answer from {host}: {cause}")
        error.connection_error = cause
        return error

    @property
    def may_mean_no_support(self) -> bool:
        """Say whether this is how a service would turn down batches, or something in one, that it takes live."""
        return self.status in _STATUSES_OF_NO_SUPPORT

    @property
    def retry_after(self) -> float:
        """Return the seconds that the API has asked to be left alone for, or 0."""
        seconds = self.headers.get("retry-after", "")
        if not seconds.isdecimal():
            return 0.0
        return float(seconds)

    @property
    def document(self) -> Json:
        """Return the body in the API's own form, which a gateway's error page may not have."""
        text = self.body.decode(errors="replace")
        try:
            error: Json = json.loads(text)
            if error["type"] == "error" and isinstance(error["error"]["message"], str):
                return error
        except (ValueError, LookupError, TypeError):
            pass
        return _api_error(text)

    def __str__(self) -> str:
        message = " ".join(self.document["error"]["message"].split())
        return f"HTTP {self.status}: {message[:_LONGEST_QUOTE].rstrip('.')}"


class Reply:
    """The response to one request: pings while there is nothing to say, and then a finished message as a stream."""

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


def _api_error(message: str) -> Json:
    return {"type": "error", "error": {"type": "api_error", "message": message}}
