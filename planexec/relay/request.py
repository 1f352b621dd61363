"""A request from Claude Code, and what the relay needs to know about one that it may batch."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from planexec.names import bare
from planexec.relay import Json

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


def is_end_to_end(header: str) -> bool:
    return header.lower() not in _ABOUT_THE_CONNECTION


@dataclass(frozen=True)
class IncomingRequest:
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
