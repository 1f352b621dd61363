"""What Claude Code calls while a turn runs: the hooks around tool calls, the permission prompt, and our tools."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import anyio
from claude_agent_sdk import ClaudeSDKClient, PermissionResult, PermissionResultDeny, ToolPermissionContext
from msgspec import Struct, field

from planexec.claude import calls
from planexec.claude.calls import ToolCall
from planexec.claude.context import Arguments, SessionContext, Tool
from planexec.claude.gate import Gate, HookReply
from planexec.claude.process import reply, user_message
from planexec.claude.stream import Stream
from planexec.errors import Status, Stop
from planexec.events import Heard, SessionOpened
from planexec.results import Model

_CHARACTERS_PER_TOKEN = 4

MAX_REQUESTS_WITHOUT_NEWS = 20
_DIGITS = b"0123456789"


class WaitingCall(Struct):
    """A call of one of our tools, which holds the turn up until it is answered."""

    arguments: Arguments
    answer: str = ""
    answered: anyio.Event = field(default_factory=anyio.Event)


class Callbacks:
    client: ClaudeSDKClient
    """Set once the process exists, which takes these callbacks to make."""

    def __init__(self, context: SessionContext, gate: Gate, stream: Stream) -> None:
        self.waiting: WaitingCall | None = None
        self.paused = False
        """The role asked for a pause, and the model had more to do."""
        self.repetition = Repetition()
        self.bug: Exception | None = None
        self._context = context
        self._gate = gate
        self._stream = stream
        self.words_heard = 0
        """How many of the things that the user has said this conversation has been given."""

    async def before_tool(self, event: dict[str, Any]) -> HookReply:
        call = self._call_in(event)
        await self._stream.wait_until_proven(call.id)  # a wrong model's tool calls never run
        if call.tool in calls.AGENTS and not self._gate.stop:
            await self._stream.wait_until_priced()
            await self._check_spending(self._context.models.scout)
        if not self._gate.stop:
            with self.stopping_on_error():
                return await self._gate.decide(call, self.client)
        return reply("PreToolUse", permissionDecision="deny", permissionDecisionReason=str(self._gate.stop))

    async def after_tool(self, event: dict[str, Any]) -> HookReply:
        """Record what a call has changed, and amend what the model is shown of it."""
        call_id = event["tool_use_id"]
        succeeded = "tool_response" in event
        amendments: dict[str, Any] = {}
        with self.stopping_on_error():
            if succeeded and self._gate.plans:
                self._gate.plans.note_success(self._call_in(event))
            credentials = self._context.sandbox.credentials
            if succeeded and credentials.appear_in(event["tool_response"]):
                amendments["updatedToolOutput"] = credentials.redact(event["tool_response"])
            if credentials.appear_in(event.get("error")) and not credentials.appear_in(event["tool_input"]):
                raise self._abandon_conversation()
            advice = await self._gate.shell.finish(call_id, _printed(event), self._gate.role, succeeded=succeeded)
            if advice:
                amendments["additionalContext"] = advice
            # A hook of the user's, such as a formatter, runs beside this one, and its edits are the call's too.
            if not self._context.extras.hooks_after_tools:
                await self._gate.writing.end(call_id)
        if not amendments:
            return {}
        return reply(event["hook_event_name"], **amendments)

    async def before_request(self, event: dict[str, Any]) -> HookReply:
        """Stop the turn if there is cause. Tools have run and no request has gone, so nothing is wasted."""
        gate = self._gate
        subagent = event.get("agent_id")
        with self.stopping_on_error():
            await gate.writing.end_those_of(subagent)
            await gate.writing.notice_if_background_is_over()
            await self._stream.wait_until_priced()
            if not (subagent or gate.stop or gate.finished):
                await gate.take_written_plan()
            if not (gate.stop or gate.finished):
                self._check_for_repetition(event)
                await self._check_spending(gate.role.model)
            if not subagent:
                gate.skips_queued_calls = False
                self.paused = self._should_pause(event)
            goes_on = not (gate.stop or gate.finished or self.paused)
            # Sent at any other moment, a message might start a turn of its own.
            if goes_on and not subagent and (words := self.take_new_words()):
                await self.client.query(user_message(words, client_composed=True))
        if gate.stop or gate.finished or self.paused:
            return {"continue_": False}
        return {}

    def take_new_words(self) -> str:
        """Return, as a message, what the user has said since this conversation was last told."""
        words = self._context.users_words
        new = words[self.words_heard :]
        if not new:
            return ""
        self.words_heard = len(words)
        self.repetition.start_anew()
        if self._gate.role.write_access:
            self._context.emit(Heard(len(words)))
        return self._context.templates.render("user-says.md", words=new)

    async def permit(self, tool: str, arguments: Arguments, asked: ToolPermissionContext) -> PermissionResult:
        call = ToolCall(asked.tool_use_id or "", tool, arguments, self._context.project.workdir, asked.agent_id)
        with self.stopping_on_error():
            return await self._gate.permit(call, asked.decision_reason or "")
        return PermissionResultDeny(message=self._context.templates.render("denied.md", why="stopping"))

    async def run_tool(self, tool: Tool, arguments: Arguments) -> str:
        if tool.run is None:
            return await self._wait_for_answer(arguments)
        with self.stopping_on_error():
            answer = await tool.run(arguments)
            if tool.ends_turn:
                self._gate.finished = True
            return answer
        return str(self._gate.stop)

    def answer(self, text: str) -> None:
        """Let the waiting call return `text`."""
        assert self.waiting, "a call is waiting"
        self.waiting.answer = text
        self.waiting.answered.set()
        self.waiting = None

    @contextmanager
    def stopping_on_error(self) -> Iterator[None]:
        """Keep an error for `Session.send` to raise, since the SDK swallows what a callback raises."""
        try:
            yield
        except Stop as stop:
            self._gate.stop = stop
        except Exception as error:
            self.bug = error
            self._gate.stop = Stop(Status.CRASHED, "planexec has crashed.")

    def _abandon_conversation(self) -> Stop:
        """Keep a failure's text from the API. No hook can change it, and a time limit kills the wrapper that would."""
        self._context.emit(SessionOpened("planner" if self._gate.role.is_planner else "executor", None))
        cause = "A call that timed out or failed has printed a secret, so its session was ended before that was sent."
        return Stop(Status.REFUSED, cause, "`planexec resume RUN` goes on in a fresh one.")

    def _call_in(self, event: dict[str, Any]) -> ToolCall:
        cwd = Path(event.get("cwd") or self._context.project.workdir)
        return ToolCall(event["tool_use_id"], event["tool_name"], event["tool_input"], cwd, event.get("agent_id"))

    async def _wait_for_answer(self, arguments: Arguments) -> str:
        await self._stream.wait_until_priced()
        call = WaitingCall(arguments)
        self.waiting = call
        self._stream.wake()
        await call.answered.wait()
        return call.answer

    def _check_for_repetition(self, batch: dict[str, Any]) -> None:
        ran = [call for call in batch["tool_calls"] if not self._gate.permissions.was_denied(call["tool_use_id"])]
        if self.repetition.is_going_in_circles(batch.get("agent_id"), ran):
            raise went_in_circles(self._gate.role.model.id)

    async def _check_spending(self, model: Model) -> None:
        stop = await self._context.budget.clear_to_spend(model)
        # The check may have waited out a rate limit, and a stop that came meanwhile must stand.
        self._gate.stop = self._gate.stop or stop

    def _should_pause(self, batch: dict[str, Any]) -> bool:
        should_pause = self._gate.role.should_pause
        if should_pause is None or self._gate.finished:
            return False
        characters = sum(len(str(call.get("tool_response", ""))) for call in batch["tool_calls"])
        return should_pause(self._stream.tally.context + characters // _CHARACTERS_PER_TOKEN)


def _printed(event: dict[str, Any]) -> str:
    """Return what a command printed, whether it failed or not."""
    response = event.get("tool_response")
    if isinstance(response, dict):
        return f"{response.get('stdout', '')}\n{response.get('stderr', '')}"
    return str(event.get("error", ""))


class Repetition:
    """A request brings news if one of its calls ran, and has not been made with the same result before."""

    def __init__(self) -> None:
        self._seen: set[int] = set()
        self._requests_without_news: Counter[str | None] = Counter()

    def start_anew(self) -> None:
        """Forget the count, because the model has been told something new."""
        self._requests_without_news.clear()

    def is_going_in_circles(self, subagent: str | None, calls_that_ran: Iterable[dict[str, Any]]) -> bool:
        """Take in the calls of one request, and say whether their agent has now had too many without news."""
        fingerprints = {_fingerprint(call) for call in calls_that_ran}
        if fingerprints <= self._seen:
            self._requests_without_news[subagent] += 1
        else:
            self._requests_without_news[subagent] = 0
        self._seen |= fingerprints
        return self._requests_without_news[subagent] >= MAX_REQUESTS_WITHOUT_NEWS


def went_in_circles(model: str) -> Stop:
    cause = f"{model} made {MAX_REQUESTS_WITHOUT_NEWS} requests in a row that only repeated itself or were denied."
    return Stop(Status.FAILED, cause, "Continue with `planexec resume RUN`, perhaps with --answer or another model.")


def _fingerprint(call: dict[str, Any]) -> int:
    arguments = json.dumps(call["tool_input"], sort_keys=True)
    response = str(call.get("tool_response")).encode(errors="replace")
    result = response.translate(None, delete=_DIGITS)  # timings differ each time, and are no news
    return hash((call["tool_name"], arguments, result))
