"""The HTTP side of the scripted API."""

import json
import os
import threading
import uuid
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, Self

from planexec.testing.messages import Block, Failure, Reply, Request, Script, Stall
from planexec.testing.meter import Bill, Meter, count_tokens, prompt_blocks

_HARMLESS_VARIABLES = ("PATH", "TERM", "COLORTERM", "COLUMNS", "LANG", "LC_ALL", "NO_COLOR", "TMPDIR")


@dataclass(frozen=True)
class Exchange:
    request: Request
    bill: Bill | None
    """None when the request failed, which costs nothing."""


class ScriptedApi:
    """Serves `script` on a free loopback port for the length of a `with` block.

    `probe` answers Claude Code's one-token checks, which most scripts would rather not see.
    """

    def __init__(self, script: Script, *, latency: float = 0.0, probe: Script = lambda _: Reply("ok")) -> None:
        self.script, self.probe, self.latency = script, probe, latency
        self.exchanges: list[Exchange] = []
        self.closing = threading.Event()
        self._meter = Meter()
        self._lock = threading.Lock()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), type("Handler", (_Handler,), {"api": self}))

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()

    @property
    def requests(self) -> list[Request]:
        return [exchange.request for exchange in self.exchanges if not exchange.request.is_probe]

    @property
    def usd(self) -> float:
        return sum(exchange.bill.usd for exchange in self.exchanges if exchange.bill)

    def environment(self, home: Path) -> dict[str, str]:
        """The whole environment for a process that must reach this API and no other.

        It is an allow-list because the SDK passes everything on, a saved login included.
        """
        return {name: os.environ[name] for name in _HARMLESS_VARIABLES if name in os.environ} | {
            "HOME": str(home),
            "ANTHROPIC_API_KEY": "dummy",
            "ANTHROPIC_BASE_URL": f"http://127.0.0.1:{self._server.server_port}",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }

    def record(self, request: Request, reply: Reply | Failure | Stall) -> dict[str, Any]:
        """Bill the exchange, and return the message that answers it."""
        if not isinstance(reply, Reply):
            self.exchanges.append(Exchange(request, None))
            return {}
        content: list[Block] = [{"type": "text", "text": reply.text}] if reply.text else []
        content += [{"type": "tool_use", "id": _new_id("toolu"), "name": c.name, "input": c.input} for c in reply.calls]
        model = reply.model or request.model
        with self._lock:
            bill = self._meter.bill(request, content, model)
            self.exchanges.append(Exchange(request, bill))
        return {
            "id": _new_id("msg"),
            "type": "message",
            "role": "assistant",
            "model": model,
            "content": content,
            "stop_reason": reply.stop_reason or ("tool_use" if reply.calls else "end_turn"),
            "usage": bill.as_usage(),
        }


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
        if block["type"] == "text":
            empty, delta = {**block, "text": ""}, {"type": "text_delta", "text": block["text"]}
        else:
            empty = {**block, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        yield {"type": "content_block_start", "index": index, "content_block": empty}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    yield {"type": "message_delta", "delta": {"stop_reason": message["stop_reason"]}, "usage": message["usage"]}
    yield {"type": "message_stop"}


def _frame(event: dict[str, Any]) -> bytes:
    return f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode()


class _Handler(BaseHTTPRequestHandler):
    api: ScriptedApi

    def log_message(self, *_: Any) -> None:
        pass

    def handle(self) -> None:
        with suppress(ConnectionError):  # clients are interrupted and killed on purpose
            super().handle()

    def do_POST(self) -> None:
        raw = self.rfile.read(length := int(self.headers["content-length"]))
        if len(raw) < length:
            return
        request = Request(json.loads(raw), {name.lower(): value for name, value in self.headers.items()})
        if "count_tokens" in self.path:
            self._send_json(200, {"input_tokens": count_tokens(prompt_blocks(request))}, {})
            return
        reply = (self.api.probe if request.is_probe else self.api.script)(request)
        self.api.closing.wait(self.api.latency)
        message = self.api.record(request, reply)
        if isinstance(reply, Failure):
            error = {"type": "error", "error": {"type": reply.type, "message": reply.message}}
            self._send_json(reply.status, error, reply.headers)
        elif isinstance(reply, Stall):
            self._start(200, "text/event-stream", {})
            while not self.api.closing.wait(0.2):
                self.wfile.write(_frame({"type": "ping"}))
        elif request.body.get("stream"):
            self._start(200, "text/event-stream", {})
            self.wfile.write(b"".join(map(_frame, _stream_events(message))))
        else:
            self._send_json(200, message, {})

    def _start(self, status: int, content_type: str, headers: Mapping[str, str]) -> None:
        self.send_response(status)
        for name, value in {"content-type": content_type, **headers}.items():
            self.send_header(name, value)
        self.end_headers()

    def _send_json(self, status: int, body: dict[str, Any], headers: Mapping[str, str]) -> None:
        self._start(status, "application/json", headers)
        self.wfile.write(json.dumps(body).encode())
