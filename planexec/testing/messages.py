"""What a script is asked, and what it may answer."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

Block = dict[str, Any]


def blocks(content: str | list[Block] | None) -> list[Block]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def _texts(content: str | list[Block] | None) -> Iterator[str]:
    for block in blocks(content):
        if block["type"] == "tool_result":
            yield from _texts(block.get("content"))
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
        """Claude Code tries a model with one token before switching to it."""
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
        return "\n".join(_texts(self.body.get("system")))

    @cached_property
    def text(self) -> str:
        """Every word of the conversation, tool results included."""
        return "\n".join(text for message in self.messages for text in _texts(message["content"]))

    @cached_property
    def latest(self) -> str:
        """What has arrived since the model last spoke."""
        messages = self.messages
        spoke = max((i for i, message in enumerate(messages) if message["role"] == "assistant"), default=-1)
        return "\n".join(text for message in messages[spoke + 1 :] for text in _texts(message["content"]))

    @cached_property
    def calls(self) -> list[Call]:
        """The tool calls made so far in this conversation."""
        content = (block for message in self.messages for block in blocks(message["content"]))
        return [Call(block["name"], block["input"]) for block in content if block["type"] == "tool_use"]


@dataclass(frozen=True)
class Reply:
    text: str = ""
    calls: tuple[Call, ...] = ()
    model: str | None = None
    """The name to answer under, when it is not the one that was asked for."""
    stop_reason: str | None = None


@dataclass(frozen=True)
class Failure:
    status: int
    type: str = "api_error"
    message: str = "scripted failure"
    headers: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Stall:
    """A stream that opens and then only pings."""


Script = Callable[[Request], Reply | Failure | Stall]


def say(text: str) -> Reply:
    return Reply(text)


def call(tool: str, /, **arguments: Any) -> Reply:
    return Reply(calls=(Call(tool, arguments),))
