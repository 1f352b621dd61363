"""Reads a session's messages: proves each response's model, counts its tokens, and notices faults and stalls."""

import json
import math
import time
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

import anyio
from claude_agent_sdk import (
    AssistantMessage,
    ContentBlock,
    Message,
    RateLimitEvent,
    ResultMessage,
    StreamEvent,
    SystemMessage,
    TextBlock,
    ThinkingBlock,
    ToolResultBlock,
    ToolUseBlock,
    UserMessage,
)
from msgspec import Struct

from planexec.claude import calls, faults
from planexec.claude.calls import ToolCall
from planexec.claude.context import SessionContext
from planexec.claude.faults import ApiError
from planexec.claude.gate import Gate
from planexec.claude.outage import LONGEST_RATE_LIMIT_SECONDS, FailedRequest, Outage
from planexec.claude.probe import open_probe
from planexec.claude.switching import Switcher
from planexec.claude.tally import Tally
from planexec.cost.usage import NOT_A_MODEL, paths_of
from planexec.errors import RESUME, Status, Stop
from planexec.events import Said, ToolUsed, Waiting
from planexec.names import family
from planexec.results import Model

_CATCH_UP_SECONDS = 2
_LONGEST_DETAIL = 200

_ATTEMPT_THAT_SUGGESTS_A_CAP = 2
"""Only its message tells a spend cap from a rate limit, and a single 429 is not worth the look."""
_TRANSCRIPT_SECONDS = 1.0  # Claude Code writes its transcript about ten times a second
_POLL_SECONDS = 0.02
_PROBE_SECONDS = 15

TIMEOUTS_WITHOUT_PROGRESS = 3
"""A response may think for this many stall timeouts."""


class _OpenResponse(Struct):
    """A response of the main conversation whose output has not been counted yet."""

    named: str
    served: str
    usage: dict[str, Any]
    is_complete: bool = False


class Stream:
    def __init__(self, context: SessionContext, gate: Gate, switcher: Switcher, tally: Tally) -> None:
        self.tally = tally
        self.text = ""
        """The last thing that the main conversation said."""
        self.notes: list[str] = []
        """All that it has said. Recent models send what they say between calls as thinking."""
        self.files_read: dict[Path, str] = {}
        """Each with the phase in which it was last read."""
        self.result: ResultMessage | None = None
        self.alarm: Stop | None = None
        """A reason to end the turn at once."""
        self.resets_at: float | None = None
        self.on_response_begun: Callable[[dict[str, Any]], None] = lambda _usage: None
        """Is told the usage with which each response of the main conversation opens."""
        self.on_side_retry: Callable[[str, float], Awaitable[None]] | None = None
        """Is told the id of a side question that has failed, and the seconds until it is tried again."""
        self.stall_timer = StallTimer(context.settings.stall_timeout, anyio.current_time())
        self._context = context
        self._gate = gate
        self._switcher = switcher
        self.retries = RetryWatcher(context)
        self._fallback: str | None = None
        self._open: _OpenResponse | None = None
        self._counted: dict[str | None, str | None] = {}
        """The id of the last response that was counted, for the main conversation and for each subagent."""
        self._running: dict[str, str] = {}
        """The tool of each call that has no result yet."""
        self._changed = anyio.Event()

    @property
    def deadline(self) -> float:
        """Return when to give up on the API: never, while the wait is for a tool or a person."""
        if any(tool not in calls.AGENTS for tool in self._running.values()):
            return math.inf
        is_subagent_running = bool(self._running)
        return self.stall_timer.deadline(expects_pings=not is_subagent_running)

    @property
    def has_several_calls_open(self) -> bool:
        return len(self._running) > 1 or self._open is not None

    def wake(self) -> None:
        """Wake whoever is in `next_change`."""
        self._changed.set()
        self._changed = anyio.Event()

    async def next_change(self) -> None:
        await self._changed.wait()

    async def wait_until_proven(self, call: str) -> None:
        """Wait for the response that made a call, since hooks overtake messages."""
        with anyio.move_on_after(_CATCH_UP_SECONDS):
            while call not in self._running and not self._gate.stop:
                await self.next_change()

    async def wait_until_priced(self) -> None:
        with anyio.move_on_after(_CATCH_UP_SECONDS):
            while self._open and not self._gate.stop:
                await self.next_change()

    async def take(self, message: Message) -> None:
        try:
            await self._take(message)
        finally:
            self.wake()

    async def _take(self, message: Message) -> None:
        if isinstance(message, SystemMessage) and message.subtype == "control_request_progress":
            await self._on_side_progress(message.data)
            return  # a renewal of the cache is no sign of life from the turn
        if isinstance(message, StreamEvent) and message.event["type"] == "ping":
            self.stall_timer.hear_ping(anyio.current_time())
        else:
            self.stall_timer.hear_progress(anyio.current_time())

        match message:
            case StreamEvent(parent_tool_use_id=None):
                self._on_stream_event(message.event)
            case AssistantMessage() if message.model != NOT_A_MODEL:
                self._on_response(message)
            case UserMessage(content=list(blocks)):
                for block in blocks:
                    if isinstance(block, ToolResultBlock):
                        self._running.pop(block.tool_use_id, None)
                        self._counted.pop(block.tool_use_id, None)
                        self.retries.outage.end()
            case SystemMessage(subtype="api_retry"):
                await self._on_retry(message.data)
            case SystemMessage():
                self._on_system_message(message)
            case RateLimitEvent() if message.rate_limit_info.status == "rejected":
                self.resets_at = message.rate_limit_info.resets_at
            case ResultMessage():
                self.result = message
                self._running.clear()
                self.retries.outage.end()
                self.close_response()

    def close_response(self) -> None:
        """Count the open response as it stands. One that broke off before any token was billed is no request."""
        response = self._open
        self._open = None
        if response and (response.is_complete or _has_tokens(response.usage)):
            self.tally.count(self._gate.role.phase, "main", response.named, response.served, response.usage)

    def _raise_alarm(self, stop: Stop) -> None:
        self.alarm = self.alarm or stop
        self._gate.stop = self.alarm

    def _prove(self, served: str, parent: str | None) -> str:
        """Return the named model that `served` is. If it is none of them, raise the alarm."""
        self._context.reachability.has_answered = True
        expected = self._expected_models(parent)
        if named := self._context.proof.match(served, expected):
            return named
        self.tally.stop_settling()
        cause = self._fallback
        if self._switcher.was_rerouted and not cause:
            cause = "Claude Code re-routed the session, as it does after a safety refusal"
        self._raise_alarm(faults.wrong_model(served, " or ".join(dict.fromkeys(expected)), cause))
        return served

    def _expected_models(self, parent: str | None) -> list[str]:
        own = self._gate.role.model.id
        if not parent:
            return [own]
        sent_to = self._gate.assigned.get(parent)
        if not sent_to:
            return [self._context.models.scout.id, own]  # a skill's subagent passes no hook of ours
        if self._gate.aliases[sent_to.id] == family(own):
            return [sent_to.id, own]  # the alias of a parent's own family means the parent
        return [sent_to.id]

    def _on_stream_event(self, event: dict[str, Any]) -> None:
        if event["type"] == "message_start":
            self.close_response()
            response = event["message"]
            named = self._prove(response["model"], None)
            self._open = _OpenResponse(named, response["model"], dict(response.get("usage") or {}))
            self._counted[None] = response.get("id")
            self.tally.begin_response()
            self.on_response_begun(self._open.usage)
            self._gate.last_calls = []
        elif event["type"] == "message_delta" and self._open:
            usage = event.get("usage") or {}
            self._open.usage |= {key: value for key, value in usage.items() if value}
            self._open.is_complete = True
            self.close_response()
        elif event["type"] == "message_stop":
            self.close_response()  # if it is still open, it has broken off

    def _on_response(self, message: AssistantMessage) -> None:
        """Take one block of a response: each comes as a message of its own."""
        parent = message.parent_tool_use_id
        named = self._prove(message.model, parent)
        is_new = self._counted.get(parent) != message.message_id
        self._counted[parent] = message.message_id
        if parent:
            self._count_subagents_block(message, named, is_new=is_new)
        elif is_new:  # it was not streamed
            self._gate.last_calls = []
            self.tally.count(self._gate.role.phase, "main", named, message.model, message.usage or {})
        for block in message.content:
            if isinstance(block, ToolUseBlock):
                self._on_call(block, by_subagent=parent is not None)
            elif not parent and not self.alarm:
                self._on_words(block)

    def _count_subagents_block(self, message: AssistantMessage, named: str, *, is_new: bool) -> None:
        """Count the prompt with a response's first block, and a floor for the output with each."""
        phase = self._gate.role.phase
        output = {"output_tokens": _visible_tokens(message)}
        if is_new:
            self.tally.count(phase, "subagent", named, message.model, dict(message.usage or {}) | output)
        elif output["output_tokens"]:
            self.tally.count(phase, "subagent", named, message.model, output, requests=0)

    def _on_words(self, block: ContentBlock) -> None:
        words = ""
        if isinstance(block, TextBlock):
            self.text = block.text
            words = block.text
        elif isinstance(block, ThinkingBlock):
            words = block.thinking
        if words.strip():
            self.notes.append(words)
            self._context.emit(Said(self._context.sandbox.credentials.redact(words)[:_LONGEST_DETAIL]))

    def _on_call(self, call: ToolUseBlock, *, by_subagent: bool) -> None:
        self._running[call.id] = call.name
        if not isinstance(call.input, dict):
            return  # a small model may send arguments that are no object
        workdir = self._context.project.workdir
        if not by_subagent:
            self._gate.last_calls.append(ToolCall(call.id, call.name, call.input, workdir))
            if call.name == "Read":
                self.files_read[workdir / str(call.input.get("file_path"))] = self._gate.role.phase
        detail = calls.detail(call.input, workdir)
        self._context.emit(ToolUsed(call.name, detail[:_LONGEST_DETAIL], by_subagent))

    def _on_system_message(self, message: SystemMessage) -> None:
        if "fallback" in message.subtype and "no_fallback" not in message.subtype:
            is_safety = "refusal" in message.subtype
            self._fallback = "a safety re-route" if is_safety else "Claude Code fell back on its fallbackModel setting"

    async def _on_side_progress(self, event: dict[str, Any]) -> None:
        if event["status"] == "api_retry" and self.on_side_retry:
            await self.on_side_retry(event["request_id"], event["retry_delay_ms"] / 1000)

    async def _on_retry(self, event: dict[str, Any]) -> None:
        if self.alarm:
            return
        self.stall_timer.expect_retry(anyio.current_time() + FailedRequest.from_event(event).seconds)
        model = self._gate.role.model
        parent = event.get("parent_tool_use_id")
        if parent:
            model = self._gate.assigned.get(parent, self._context.models.scout)
        stop = await self.retries.judge(event, model)
        if stop:
            self._raise_alarm(stop)


def _has_tokens(usage: dict[str, Any]) -> bool:
    return any(count for name, count in usage.items() if name.endswith("_tokens"))


def _visible_tokens(message: AssistantMessage) -> int:
    """Return a floor for a subagent's output, whose true count comes only with the turn's totals."""
    characters = 0
    for block in message.content:
        if isinstance(block, TextBlock):
            characters += len(block.text)
        elif isinstance(block, ThinkingBlock):
            characters += len(block.thinking)
        elif isinstance(block, ToolUseBlock):
            characters += len(str(block.input))
    return characters // 5


class RetryWatcher:
    """Follows the retries of a session: shows them, finds the API's own message, and says when to give up."""

    def __init__(self, context: SessionContext) -> None:
        self.outage = Outage(context.reachability)
        self._context = context
        self._latest: dict[str | None, FailedRequest] = {}
        """For the main conversation, and for each subagent."""

    async def judge(self, event: dict[str, Any], model: Model) -> Stop | None:
        """Take in an `api_retry` event for a request to `model`. Return the reason to give up, or None to go on."""
        retry = FailedRequest.from_event(event)
        agent = event.get("parent_tool_use_id")
        previous = self._latest.get(agent)
        self._latest[agent] = retry
        if previous and retry.only_repeats(previous):
            return None

        if not self.outage.is_worth_waiting_for(retry, anyio.current_time()):
            resets_at = retry.resets_at(time.time())
            error = await self._with_message(retry.error, event, model)
            return faults.from_api_error(error, model.id, resets_at=resets_at)

        if retry.error.is_rate_limit and retry.attempt == _ATTEMPT_THAT_SUGGESTS_A_CAP:
            error = await self._with_message(retry.error, event, model)
            if error.is_spend_cap:
                return faults.from_api_error(error, model.id)

        self._context.emit(Waiting(str(retry.error), retry.seconds))
        if retry.error.is_rate_limit:
            self._context.budget.hold_back(min(retry.seconds, LONGEST_RATE_LIMIT_SECONDS))
        return None

    async def _with_message(self, error: ApiError, event: dict[str, Any], model: Model) -> ApiError:
        """Return the error with the API's message, if that can be found. A subagent's is in no transcript."""
        if not event.get("parent_tool_use_id"):
            recorded = await _wait_for_record(event)
            if recorded:
                return ApiError.from_transcript(recorded, error.kind)
        probed = await self._probe(model)
        if probed and probed.status == error.status:
            return ApiError(error.status, error.kind, probed.message)
        return error

    async def _probe(self, model: Model) -> ApiError | None:
        """Ask in a new process, since a session never probes the model that it is on."""
        with anyio.move_on_after(_PROBE_SECONDS):
            endpoint = self._context.settings.endpoint_of(model.name)
            async with open_probe(self._context.project, endpoint=endpoint) as claude:
                return await claude.error_from(model)
        return None


async def _wait_for_record(event: dict[str, Any]) -> dict[str, Any] | None:
    with anyio.move_on_after(_TRANSCRIPT_SECONDS):
        while True:
            recorded = await anyio.to_thread.run_sync(_find_retry_record, event)
            if recorded:
                return recorded
            await anyio.sleep(_POLL_SECONDS)
    return None


def _find_retry_record(event: dict[str, Any]) -> dict[str, Any] | None:
    """Return the error that the session's transcript holds for a retry, once it is written."""
    for transcript in paths_of(str(event.get("session_id"))):
        whole_lines = transcript.read_bytes().split(b"\n")[:-1]
        for line in reversed(whole_lines):
            entry = _api_error_entry(line)
            if entry and _is_of_retry(entry, event):
                return dict(entry["error"])
    return None


def _api_error_entry(line: bytes) -> dict[str, Any] | None:
    if b'"subtype":"api_error"' not in line:
        return None
    try:
        return dict(json.loads(line))
    except ValueError:  # a kill has torn it
        return None


def _is_of_retry(entry: dict[str, Any], event: dict[str, Any]) -> bool:
    """Say whether an entry records this retry. They share no id, but each wait has a random length."""
    is_same_attempt = entry.get("retryAttempt") == event.get("attempt")
    return is_same_attempt and entry.get("retryInMs") == event.get("retry_delay_ms")


class StallTimer:
    """How long the API is waited for. Long thinking looks the same as a hang, so there are two limits."""

    def __init__(self, stall_timeout: float, now: float) -> None:
        self._stall_timeout = stall_timeout
        self._heard_at = now
        self._progressed_at = now
        self._next_try_at = now

    def hear_ping(self, now: float) -> None:
        self._heard_at = now

    def hear_progress(self, now: float) -> None:
        self._heard_at = now
        self._progressed_at = now

    def expect_retry(self, at: float) -> None:
        """Stop both clocks until a failed request is made again."""
        self._next_try_at = max(self._next_try_at, at)

    def deadline(self, *, expects_pings: bool) -> float:
        """Return when to give up. A subagent's pings are not passed on, so its silence means nothing."""
        deadline = max(self._progressed_at, self._next_try_at) + TIMEOUTS_WITHOUT_PROGRESS * self._stall_timeout
        if expects_pings:
            return min(deadline, max(self._heard_at, self._next_try_at) + self._stall_timeout)
        return deadline

    def stalled(self, now: float) -> Stop:
        seconds = math.floor(now - self._progressed_at)
        return Stop(Status.API_ERROR, f"The API stalled: no answer came for {seconds} s (stall-timeout).", RESUME)
