"""The HTTP side of the scripted API."""

import json
import os
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, Self

from planexec.testing import batches
from planexec.testing.batches import Batches, Refused
from planexec.testing.messages import Block, Failure, Reply, Request, Script, Stall
from planexec.testing.meter import Bill, Meter, count_tokens, prompt_blocks

_HARMLESS_VARIABLES = ("PATH", "TERM", "COLORTERM", "COLUMNS", "LANG", "LC_ALL", "NO_COLOR", "TMPDIR")


@dataclass(frozen=True)
class Exchange:
    request: Request
    bill: Bill | None
    """None when the request failed, which costs nothing."""
    batched: bool = False


class ScriptedApi:
    """Serves `script` on a free loopback port for the length of a `with` block.

    `probe` answers Claude Code's one-token checks, which most scripts would rather not see. `clock` is the one by which
    the cache expires and a batch takes its `batch_seconds`. `batches` has the other ways in which a batch can go.
    """

    def __init__(
        self,
        script: Script,
        *,
        latency: float = 0.0,
        probe: Script = lambda _: Reply("ok"),
        clock: Callable[[], float] = time.monotonic,
        batch_seconds: float = 0.0,
    ) -> None:
        self.script = script
        self.probe = probe
        self.latency = latency
        self.exchanges: list[Exchange] = []
        self.closing = threading.Event()
        self.batches = Batches(self._answer_batched, clock, self.closing)
        self.batches.seconds = batch_seconds
        self._meter = Meter(clock)
        self._lock = threading.Lock()

        class Handler(_Handler):
            api = self

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)

    def __enter__(self) -> Self:
        thread = threading.Thread(target=self._server.serve_forever, kwargs={"poll_interval": 0.02}, daemon=True)
        thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self._server.server_port}"

    @property
    def requests(self) -> list[Request]:
        return [exchange.request for exchange in self.exchanges if not exchange.request.is_probe]

    @property
    def usd(self) -> float:
        return sum(exchange.bill.usd for exchange in self.exchanges if exchange.bill)

    def environment(self, home: Path) -> dict[str, str]:
        """Return the whole environment for a process that must reach this API and no other.

        It is an allow-list because the SDK passes everything on, a saved login included.
        """
        inherited = {name: os.environ[name] for name in _HARMLESS_VARIABLES if name in os.environ}
        return inherited | {
            "HOME": str(home),
            "ANTHROPIC_API_KEY": "dummy",
            "ANTHROPIC_BASE_URL": self.url,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }

    def reply_to(self, request: Request) -> Reply | Failure | Stall:
        script = self.probe if request.is_probe else self.script
        return script(request)

    def record(self, request: Request, reply: Reply | Failure | Stall, *, batched: bool = False) -> dict[str, Any]:
        """Bill the exchange, and return the message that answers it."""
        if not isinstance(reply, Reply):
            self.exchanges.append(Exchange(request, None, batched))
            return {}
        content = _content_of(reply)
        model = reply.model or request.model
        with self._lock:
            misses = batched and self.batches.next_misses_the_cache()
            bill = self._meter.bill(request, content, model, batched=batched, misses=misses)
            self.exchanges.append(Exchange(request, bill, batched))
        service_tier = "batch" if batched else "standard"
        usual_stop_reason = "tool_use" if reply.calls else "end_turn"
        return {
            "id": _new_id("msg"),
            "type": "message",
            "role": "assistant",
            "model": model,
            "content": content,
            "stop_reason": reply.stop_reason or usual_stop_reason,
            "usage": bill.as_usage() | {"service_tier": service_tier},
        }

    def _answer_batched(self, request: Request) -> tuple[Reply | Failure | Stall, dict[str, Any]]:
        reply = self.reply_to(request)
        return reply, self.record(request, reply, batched=True)


def _content_of(reply: Reply) -> list[Block]:
    content: list[Block] = []
    if reply.thinking:
        content.append({"type": "thinking", "thinking": reply.thinking, "signature": _new_id("sig")})
    content.extend(reply.raw_blocks)
    if reply.text:
        content.append({"type": "text", "text": reply.text})
    for call in reply.calls:
        content.append({"type": "tool_use", "id": _new_id("toolu"), "name": call.name, "input": call.input})
    return content


def _new_id(prefix: str) -> str:
    return f"{prefix}_{uuid.uuid4().hex[:24]}"


def _stream_events(message: dict[str, Any]) -> Iterator[dict[str, Any]]:
    # As on the real API, the true output count comes only at the end.
    opening: dict[str, Any] = message | {
        "content": [],
        "stop_reason": None,
        "usage": message["usage"] | {"output_tokens": 1},
    }
    yield {"type": "message_start", "message": opening}
    for index, block in enumerate(message["content"]):
        empty, deltas = _in_pieces(block)
        yield {"type": "content_block_start", "index": index, "content_block": empty}
        for delta in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    yield {"type": "message_delta", "delta": {"stop_reason": message["stop_reason"]}, "usage": message["usage"]}
    yield {"type": "message_stop"}


def _in_pieces(block: Block) -> tuple[Block, list[dict[str, Any]]]:
    """Return a block as its stream opens it, and the deltas that fill it."""
    if block["type"] == "text":
        return {**block, "text": ""}, [{"type": "text_delta", "text": block["text"]}]
    if block["type"] == "thinking":
        thinking = {"type": "thinking_delta", "thinking": block["thinking"]}
        signature = {"type": "signature_delta", "signature": block["signature"]}
        return {**block, "thinking": "", "signature": ""}, [thinking, signature]
    if "input" not in block:
        return block, []
    return {**block, "input": {}}, [{"type": "input_json_delta", "partial_json": json.dumps(block["input"])}]


def _frame(event: dict[str, Any]) -> bytes:
    """Encode a server-sent event."""
    return f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode()


class _Handler(BaseHTTPRequestHandler):
    api: ScriptedApi

    def log_message(self, *_: Any) -> None:
        pass

    def handle(self) -> None:
        with suppress(ConnectionError):  # clients are interrupted and killed on purpose
            super().handle()

    def do_POST(self) -> None:
        length = int(self.headers.get("content-length", 0))
        body = self.rfile.read(length)
        if len(body) < length:
            return  # the client was killed while sending
        headers = {name.lower(): value for name, value in self.headers.items()}
        if batches.PREFIX in self.path:
            self._serve_batches(headers, body)
        elif self.command != "POST":
            self._refuse(batches.NO_SUCH_PATH)
        elif "count_tokens" in self.path:
            prompt = prompt_blocks(Request(json.loads(body), headers))
            self._send_json(200, {"input_tokens": count_tokens(prompt)}, {})
        else:
            self._answer(Request(json.loads(body), headers))

    do_GET = do_POST
    do_DELETE = do_POST

    def _serve_batches(self, headers: Mapping[str, str], body: bytes) -> None:
        try:
            document = batches.answer(self.api.batches, self.command, self.path, headers, body)
        except Refused as refused:
            self._refuse(refused.failure)
            return
        self._start(200, document.content_type, {})
        self.wfile.write(document.text.encode())

    def _refuse(self, failure: Failure) -> None:
        self._send_json(failure.status, failure.body, failure.headers)

    def _answer(self, request: Request) -> None:
        reply = self.api.reply_to(request)
        self.api.closing.wait(self.api.latency)
        if isinstance(reply, Failure) and reply.after_text and request.body.get("stream"):
            self._break_off(self.api.record(request, Reply(reply.after_text)), reply)
            return
        message = self.api.record(request, reply)
        if isinstance(reply, Failure):
            self._fail(request, reply)
        elif isinstance(reply, Stall):
            self._start(200, "text/event-stream", {})
            while not self.api.closing.wait(0.2):
                self.wfile.write(_frame({"type": "ping"}))
        elif request.body.get("stream"):
            self._start(200, "text/event-stream", {})
            frames = [_frame(event) for event in _stream_events(message)]
            self.wfile.write(b"".join(frames))
        else:
            self._send_json(200, message, {})

    def _break_off(self, message: dict[str, Any], failure: Failure) -> None:
        """Stream a message's content, and an error in the place of its end."""
        *content, _message_delta, _message_stop = _stream_events(message)
        self._start(200, "text/event-stream", failure.headers)
        frames = [_frame(event) for event in (*content, failure.body)]
        self.wfile.write(b"".join(frames))

    def _fail(self, request: Request, failure: Failure) -> None:
        if failure.hangs_up:
            return
        if not (failure.mid_stream and request.body.get("stream")):
            self._refuse(failure)
            return
        unbilled = {"input_tokens": 0, "output_tokens": 0}
        opening = {"id": _new_id("msg"), "type": "message", "role": "assistant", "model": request.model}
        self._start(200, "text/event-stream", failure.headers)
        self.wfile.write(_frame({"type": "message_start", "message": opening | {"content": [], "usage": unbilled}}))
        self.wfile.write(_frame(failure.body))

    def _start(self, status: int, content_type: str, headers: Mapping[str, str]) -> None:
        self.send_response(status)
        for name, value in {"content-type": content_type, **headers}.items():
            self.send_header(name, value)
        self.end_headers()

    def _send_json(self, status: int, body: dict[str, Any], headers: Mapping[str, str]) -> None:
        self._start(status, "application/json", headers)
        self.wfile.write(json.dumps(body).encode())
