"""Reads a session's messages: proves each response's model, counts its tokens, and notices faults."""

from contextlib import suppress
from typing import Any

import anyio
from claude_agent_sdk import (
    AssistantMessage,
    Message,
    RateLimitEvent,
    ResultMessage,
    StreamEvent,
    SystemMessage,
    TextBlock,
    ToolResultBlock,
    ToolUseBlock,
    UserMessage,
)

from planexec.claude import faults, lock
from planexec.claude.brief import Host
from planexec.claude.gate import Gate, detail
from planexec.claude.tally import Tally
from planexec.errors import Stop
from planexec.events import ToolUsed, Waiting
from planexec.names import family

_NOT_A_MODEL = "<synthetic>"
_CATCH_UP_SECONDS = 2


class Stream:
    def __init__(self, host: Host, gate: Gate) -> None:
        self.tally = Tally(host)
        self.text = ""
        """The last thing that the main conversation said."""
        self.last_calls: list[ToolUseBlock] = []
        """Those of the main conversation's latest response."""
        self.result: ResultMessage | None = None
        self.resets_at: float | None = None
        self.reroute: str | None = None
        """Why Claude Code changed model, if it said."""
        self._host, self._gate = host, gate
        self._open: dict[str, Any] | None = None
        self._counted: dict[str | None, str | None] = {}
        self._running: dict[str, str] = {}
        self._moved = anyio.Event()

    @property
    def is_waiting_on_api(self) -> bool:
        """Rather than on a tool or a person. A subagent at work is waiting on the API too."""
        return all(tool in lock.AGENTS for tool in self._running.values())

    async def caught_up(self, tool_use_id: str | None = None) -> None:
        """Hooks overtake messages. Wait until a call's response is proven, or else until all are priced."""
        with anyio.move_on_after(_CATCH_UP_SECONDS):
            while not self._gate.stop and (tool_use_id not in self._running if tool_use_id else self._open):
                await self._moved.wait()

    def take(self, message: Message) -> Stop | None:
        """A reason to stop at once, if the message gives one."""
        try:
            match message:
                case StreamEvent(parent_tool_use_id=None):
                    return self._on_stream(message.event)
                case AssistantMessage() if message.model != _NOT_A_MODEL:
                    return self._on_response(message)
                case UserMessage(content=list(blocks)):
                    for block in blocks:
                        if isinstance(block, ToolResultBlock):
                            self._running.pop(block.tool_use_id, None)
                            self._counted.pop(block.tool_use_id, None)
                case SystemMessage():
                    return self._on_system(message)
                case RateLimitEvent():
                    self.resets_at = message.rate_limit_info.resets_at
                case ResultMessage():
                    self.result = message
                    self.close_response()
                    self._running.clear()
            return None
        finally:
            self._moved.set()
            self._moved = anyio.Event()

    def close_response(self) -> None:
        if response := self._open:
            self._open = None
            self.tally.count(self._gate.duty.phase, "main", response["named"], response["model"], response["usage"])

    def _prove(self, served: str, parent: str | None) -> tuple[str, Stop | None]:
        """The named model that `served` is, or else a reason to stop."""
        own, expected = self._gate.duty.model.id, [self._gate.duty.model.id]
        if parent:
            sent_to = self._gate.assigned.get(parent)
            expected = [(sent_to or self._host.cast.scout).id]
            # A skill's subagent passes no hook of ours, and the alias of a parent's own family means the parent.
            if not sent_to or self._gate.aliases[sent_to.id] == family(own):
                expected.append(own)
        if named := self._host.proof.match(served, expected):
            return named, None
        self.tally.stop_settling()
        return served, faults.wrong_model(served, " or ".join(dict.fromkeys(expected)), self.reroute)

    def _on_stream(self, event: dict[str, Any]) -> Stop | None:
        if event["type"] == "message_start":
            self.close_response()
            response = event["message"]
            named, stop = self._prove(response["model"], None)
            self._open = {"named": named, "model": response["model"], "usage": dict(response.get("usage") or {})}
            self._counted[None], self.last_calls = response.get("id"), []
            return stop
        if event["type"] == "message_delta" and self._open:
            self._open["usage"] |= {key: value for key, value in (event.get("usage") or {}).items() if value}
            self.close_response()
        return None

    def _on_response(self, message: AssistantMessage) -> Stop | None:
        """A response comes as one message for each of its blocks."""
        duty, parent = self._gate.duty, message.parent_tool_use_id
        named, stop = self._prove(message.model, parent)
        if self._counted.get(parent) != message.message_id:
            self._counted[parent] = message.message_id
            usage = (message.usage or {}) | ({"output_tokens": _visible_tokens(message)} if parent else {})
            self.tally.count(duty.phase, "subagent" if parent else "main", named, message.model, usage)
        for block in message.content:
            if isinstance(block, ToolUseBlock):
                self._running[block.id] = block.name
                self.last_calls += [] if parent else [block]
                with suppress(AttributeError):  # a small model may send arguments that are no object
                    self._host.emit(
                        ToolUsed(block.name, detail(block.input, self._host.project.workdir)[:200], bool(parent))
                    )
            elif isinstance(block, TextBlock) and not parent and not stop:
                self.text = block.text
                duty.on_text(block.text)
        return stop

    def _on_system(self, message: SystemMessage) -> Stop | None:
        if "fallback" in message.subtype and "no_fallback" not in message.subtype:
            is_safety = "refusal" in message.subtype
            self.reroute = "a safety re-route" if is_safety else "Claude Code fell back on its fallbackModel setting"
        if message.subtype != "api_retry":
            return None
        if stop := faults.from_retry(message.data):
            return stop
        wait = message.data.get("retry_delay_ms", 0) / 1000
        self._host.emit(Waiting(faults.describe_retry(message.data), wait))
        if message.data.get("error_status") == 429:
            self._host.hold_back(wait)
        return None


def _visible_tokens(message: AssistantMessage) -> int:
    """A floor for a subagent's output, whose true count comes only with the turn's totals."""
    said = (getattr(block, "text", None) or getattr(block, "input", "") for block in message.content)
    return sum(len(str(part)) for part in said) // 5
