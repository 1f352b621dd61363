"""What a script is asked, and what it may answer."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

Block = dict[str, Any]


def blocks(content: str | list[Block] | None) -> list[Block]:
    """Return content as a list of blocks, in whichever of the API's forms it came."""
    if isinstance(content, str):
        return [{"type": "text", "text": content}]
    return content or []


def blocks_in(messages: list[dict[str, Any]]) -> Iterator[Block]:
    for message in messages:
        yield from blocks(message["content"])


def _texts(content: Iterable[Block]) -> Iterator[str]:
    for block in content:
        if block["type"] == "tool_result":
            yield from _texts(blocks(block.get("content")))
        elif "text" in block:
            yield block["text"]


@dataclass(frozen=True)
class Call:
    name: str
    input: dict[str, Any]


@dataclass(frozen=True)
class Request:
    body: dict[str, Any]
    headers: Mapping[str, str]

    @property
    def model(self) -> str:
        return str(self.body["model"])

    @property
    def messages(self) -> list[dict[str, Any]]:
        return list(self.body["messages"])

    @property
    def is_probe(self) -> bool:
        """Whether this is the one-token request with which Claude Code tries a model before switching to it."""
        return self.body.get("max_tokens") == 1

    @property
    def is_subagent(self) -> bool:
        return "x-claude-code-agent-id" in self.headers

    @property
    def session(self) -> str:
        return self.headers.get("x-claude-code-session-id", "")

    @cached_property
    def tools(self) -> set[str]:
        return {tool["name"] for tool in self.body.get("tools", ())}

    @cached_property
    def system(self) -> str:
        return "\n".join(_texts(blocks(self.body.get("system"))))

    @cached_property
    def text(self) -> str:
        """Every word of the conversation, tool results included."""
        return "\n".join(_texts(blocks_in(self.messages)))

    @cached_property
    def latest(self) -> str:
        """What has arrived since the model last spoke."""
        start = 0
        for index, message in enumerate(self.messages):
            if message["role"] == "assistant":
                start = index + 1
        return "\n".join(_texts(blocks_in(self.messages[start:])))

    @cached_property
    def calls(self) -> list[Call]:
        """The tool calls made so far in this conversation."""
        uses = [block for block in blocks_in(self.messages) if block["type"] == "tool_use"]
        return [Call(use["name"], use["input"]) for use in uses]


@dataclass(frozen=True)
class Reply:
    text: str = ""
    calls: tuple[Call, ...] = ()
    model: str | None = None
    """The name to answer under, when it is not the one that was asked for."""
    stop_reason: str | None = None
    thinking: str = ""
    raw_blocks: tuple[Block, ...] = ()
    """Further content, sent as it stands between the thinking and the text."""


@dataclass(frozen=True)
class Failure:
    status: int
    type: str = "api_error"
    message: str = "scripted failure"
    headers: Mapping[str, str] = field(default_factory=dict)
    mid_stream: bool = False
    """The response begins with HTTP 200, and the error comes as an event of its stream."""
    after_text: str = ""
    """In mid-stream, what the model has said by then. The request is billed."""
    details: Mapping[str, str] = field(default_factory=dict)
    hangs_up: bool = False
    """The connection is closed with no response at all."""

    @property
    def body(self) -> dict[str, Any]:
        error: dict[str, Any] = {"type": self.type, "message": self.message}
        if self.details:
            error["details"] = dict(self.details)
        return {"type": "error", "error": error}


@dataclass(frozen=True)
class Stall:
    """A stream that opens and then only pings."""


Script = Callable[[Request], Reply | Failure | Stall]


def say(text: str) -> Reply:
    return Reply(text)


def call(tool: str, /, **arguments: Any) -> Reply:
    return Reply(calls=(Call(tool, arguments),))
