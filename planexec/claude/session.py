"""A conversation with Claude Code."""

import uuid
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import anyio
from anyio.abc import TaskGroup
from claude_agent_sdk import ClaudeAgentOptions, ClaudeSDKClient, ClaudeSDKError, ResultMessage
from msgspec import Struct

from planexec.claude import endpoints, faults, options
from planexec.claude.callbacks import Callbacks, Repetition
from planexec.claude.context import Arguments, SessionContext, SessionRole, SessionTools
from planexec.claude.gate import Gate
from planexec.claude.keep_warm import KeepWarm
from planexec.claude.process import Process, bind, receive_messages, user_message
from planexec.claude.relaying import point_at_relay
from planexec.claude.stream import Stream
from planexec.claude.switching import Switcher
from planexec.claude.tally import Tally
from planexec.errors import Status, Stop
from planexec.results import Model

if TYPE_CHECKING:
    from planexec.claude.relay.relay import Channel, Relay

_SETTLE_SECONDS = 1.0
_MCP_SECONDS = 20


class Turn(Struct, frozen=True):
    """How far the model got with a message."""

    text: str
    """The last thing that it said."""
    call: Arguments | None = None
    """The call of our tool for whose answer it is waiting. Without one, the turn is over."""
    handed_in: bool = False
    """It handed in a plan, or called a tool that ends the turn."""
    paused: bool = False
    """Its role asked for a pause, and it had more to do."""
    notes: str = ""
    """All that it said on the way, as text or as thinking. It is for reading, and decides nothing."""


class Session:
    def __init__(self, context: SessionContext, role: SessionRole, tools: SessionTools, resume: str | None) -> None:
        self.id = resume or str(uuid.uuid4())
        self.context = context
        self.tools = tools
        self._is_resumed = resume is not None
        self._gate = Gate(context, role, tools)
        self._switcher = Switcher(context, self._gate)
        self._stream = Stream(context, self._gate, self._switcher, Tally(context, self.id))
        self._callbacks = Callbacks(context, self._gate, self._stream)
        self._reading = anyio.CancelScope(shield=True)  # an interrupted turn's last messages still hold its bill
        self._exit: Exception | None = None
        self.is_closed = False

        sdk_options = options.build(
            context, role, tools, self._gate.aliases, self._gate.shell.variables, self._callbacks.run_tool
        )
        if resume:
            sdk_options.resume = self.id
        else:
            sdk_options.session_id = self.id
        sdk_options.can_use_tool = self._callbacks.permit
        sdk_options.hooks = bind(
            PreToolUse=self._callbacks.before_tool,
            PostToolUse=self._callbacks.after_tool,
            PostToolUseFailure=self._callbacks.after_tool,
            PostToolBatch=self._callbacks.before_request,
            PreModelSwitch=self._switcher.before_switch,
            PostModelSwitch=self._switcher.after_switch,
        )
        endpoints.point_at(sdk_options, context.settings.endpoint_of(role.model.name))
        self._channel: Channel | None = None
        self._on_close = ExitStack()
        if context.relay and role.is_planner:
            self._channel = self._send_through(context.relay, sdk_options)
        self._process = Process(sdk_options, context.folder.last_active)
        self._client: ClaudeSDKClient = self._process.client
        self._callbacks.client = self._client
        self._keep_warm = KeepWarm(context, self._gate, self._stream.tally, self._client)
        self._stream.on_side_retry = self._keep_warm.consider_retry

    @property
    def role(self) -> SessionRole:
        return self._gate.role

    @property
    def tokens(self) -> int:
        """Return the size of the conversation."""
        return self._stream.tally.context

    @property
    def requests(self) -> int:
        return self._stream.tally.requests

    @property
    def files_read(self) -> dict[Path, str]:
        return self._stream.files_read

    @property
    def is_waiting(self) -> bool:
        """Say whether the model is waiting for the answer to a call."""
        return self._callbacks.waiting is not None

    @property
    def has_queued_calls(self) -> bool:
        """Say whether the model has made further calls behind the one that is waiting."""
        return self.is_waiting and self._stream.has_several_calls_open

    @property
    def has_heard_the_user(self) -> bool:
        return self._callbacks.words_heard == len(self.context.users_words)

    @property
    def has_changed_draft(self) -> bool:
        """Say whether a planner has changed its plan's file, and not handed that in."""
        return self._gate.plans is not None and self._gate.plans.has_changes

    async def open(self, tasks: TaskGroup) -> None:
        await self._process.start()
        tasks.start_soon(self._read_messages)
        if self.role.is_planner and self.context.settings.keep_warm:
            tasks.start_soon(self._keep_warm.run)
        if self.context.extras.mcp_servers:
            await self._wait_for_mcp_servers()
        if self._is_resumed:
            # Any local command returns the totals so far, which the journal already holds.
            result = await self._set_effort(self.role.model)
            self._stream.tally.start_from(result.model_usage or {})

    async def close(self) -> None:
        if self.is_closed:
            return
        self.is_closed = True
        with anyio.CancelScope(shield=True):
            try:
                await self._keep_warm.stop()
                if self.is_waiting:
                    with anyio.move_on_after(_SETTLE_SECONDS), suppress(Stop):
                        await self.end_turn(self.context.templates.render("denied.md", why="stopping"))
                await self._process.stop()
            finally:
                self._reading.cancel()
                self._on_close.close()
            await self._gate.shell.close(self.role)
            await self._gate.writing.end_all()
            await self._gate.writing.end_background()

    async def start_over(self) -> bool:
        """Begin a new conversation, with a new id, and say whether that worked. The MCP servers stay up."""
        if self.context.settings.stated_budget:
            return False  # Claude Code would count from nothing again, towards what was left when it started
        if "clear" in self.context.extras.skills:
            return False
        if not await self._gate.shell.stop_all_commands(self.role):
            return False
        await self._gate.writing.end_background()
        result = await self._run_local_command("/clear")
        if result.session_id == self.id:
            return False
        self.id = result.session_id
        self._stream.tally = Tally(self.context, self.id)
        self._stream.tally.start_from(result.model_usage or {})
        self._stream.files_read.clear()
        self._callbacks.words_heard = 0
        self._callbacks.repetition = Repetition()
        return True

    def expected_back(self, chance: float) -> AbstractContextManager[None]:
        """Keep a planner's cache alive for the length of a block, as far as this chance of its going on warrants."""
        return self._keep_warm.expecting(chance)

    def offer_draft(self, path: Path, plan: str) -> None:
        """Put a plan in a file that the planner may edit and hand in."""
        assert self._gate.plans, "only a planner has a draft"
        self._gate.plans.offer(path, plan)

    async def assign(self, role: SessionRole) -> None:
        """Take up a new role on the present model."""
        previous = self.role
        await self._gate.assign(role, self._client)
        if previous.is_read_only:
            self._callbacks.words_heard = 0  # they are to come after the plan, which they outrank
        if self._channel:
            self._channel.is_planning = role.is_planner
        if role.model.effort != previous.model.effort:
            await self._set_effort(role.model)
        mode = options.mode_for(role, self.context.settings)
        if mode == options.mode_for(previous, self.context.settings):
            return
        try:
            await self._client.set_permission_mode(mode)
        except Exception as error:
            if mode != "auto":
                raise self._process.explain(error) from error
            await self._client.set_permission_mode("acceptEdits")  # not every model or provider has auto mode

    async def switch(self, target: Model, object_to_fee: Callable[[float | None], str | None], briefing: str) -> bool:
        """Change model in place, and say whether the briefing was delivered with the change."""
        return await self._switcher.switch(self._client, target, object_to_fee, briefing)

    async def send(self, text: str, *, skip_queued_calls: bool = False) -> Turn:
        """Send a message, or answer the waiting call, and return when the model next needs us.

        Any ending but the model's own, a pause or a call of our tool raises Stop.
        """
        self._stream.text = ""
        self._stream.notes.clear()
        self._callbacks.repetition.start_anew()
        if self.is_waiting:
            self._gate.skips_queued_calls = skip_queued_calls
            self._callbacks.answer(text)
        else:
            if stop := await self.context.budget.clear_to_spend(self.role.model):
                raise stop
            self._stream.tally.begin_turn(self.role.phase)
            message = "\n\n".join(filter(None, [text, self._callbacks.take_new_words()]))
            await self._begin_turn(message, client_composed=True)
        with self.expected_back(1.0):
            return await self._follow_turn()

    async def end_turn(self, text: str) -> Turn:
        """Answer the waiting call, and end the turn there: no further tool runs, and no further request goes."""
        self._gate.finished = True
        self._gate.skips_queued_calls = True
        self._callbacks.answer(text)
        return await self._follow_turn()

    def _send_through(self, relay: "Relay", sdk_options: ClaudeAgentOptions) -> "Channel":
        model = self.role.model.id
        channel = relay.new_channel(model)
        channel.on_delivery = partial(self._stream.tally.take_as_charged, model)
        channel.on_waiting = self._put_off_stall_timeout
        channel.on_recovered = self._stream.retries.outage.end
        self._stream.on_response_begun = channel.note_response
        point_at_relay(sdk_options, self._on_close.enter_context(relay.access_to(channel.handle)))
        self._on_close.callback(channel.close)
        return channel

    def _put_off_stall_timeout(self) -> None:
        self._stream.stall_timer.hear_progress(anyio.current_time())
        self._stream.wake()

    async def _begin_turn(self, text: str, **envelope: Any) -> None:
        self._gate.finished = False
        self._gate.stop = None
        self._callbacks.paused = False
        self._stream.result = None
        try:
            await self._client.query(user_message(text, **envelope))
        except ClaudeSDKError as error:
            raise self._process.explain(error) from error

    async def _follow_turn(self) -> Turn:
        await self._wait_for_model()
        result = self._stream.result
        if result is None:
            assert self._callbacks.waiting, "nothing else ends the wait"
            return Turn(self._stream.text, call=self._callbacks.waiting.arguments)

        if not result.is_error:  # after an error a call may still be writing, until `close` stops the process
            await self._gate.writing.end_all()
        self._stream.tally.settle(self.role.phase, result.model_usage or {})
        if not self._gate.stop:
            self._gate.permissions.report_others(result.permission_denials or ())
        await self._raise_any_fault(result)
        notes = "\n\n".join(self._stream.notes)
        return Turn(self._stream.text, handed_in=self._gate.finished, paused=self._callbacks.paused, notes=notes)

    async def _raise_any_fault(self, result: ResultMessage) -> None:
        if self._callbacks.bug:
            raise self._callbacks.bug
        budget = self.context.settings.stated_budget
        if result.subtype == "error_max_budget_usd" and budget:
            if self._gate.plans and self.role.is_planner and not self._gate.finished:
                await self._gate.plans.salvage(self._gate.last_calls)
            left = self.context.budget.left() or 0.0
            raise faults.over_budget(budget, budget - left)
        if stop := self._gate.stop or faults.from_result(result, self.role.model.id, self._stream.resets_at):
            raise stop

    async def _wait_for_model(self) -> None:
        """Return when the turn is over or a call is waiting. On any other exit, end the turn."""
        stream = self._stream
        stream.stall_timer.hear_progress(anyio.current_time())  # until now, the model was waiting for us
        try:
            while not (stream.result or self.is_waiting):
                if stream.alarm:
                    raise stream.alarm
                if self._exit:
                    raise self._process.explain(self._exit)
                with anyio.CancelScope(deadline=stream.deadline) as wait:
                    await stream.next_change()
                if wait.cancelled_caught:
                    raise stream.stall_timer.stalled(anyio.current_time())
        except BaseException:
            await self._abort()
            raise

    async def _abort(self) -> None:
        """End the turn now, and still account for what it spent."""
        self._gate.stop = self._gate.stop or Stop(Status.INTERRUPTED, "Interrupted.")
        with anyio.move_on_after(_SETTLE_SECONDS, shield=True), suppress(Exception):
            async with anyio.create_task_group() as group:
                group.start_soon(self._client.interrupt)
                while not (self._stream.result or self._exit):
                    await self._stream.next_change()
                if self._stream.result:
                    self._stream.tally.settle(self.role.phase, self._stream.result.model_usage or {})
        self._stream.close_response()

    async def _read_messages(self) -> None:
        """Take in messages for as long as the session is open, also while one of its calls is waiting for us."""
        with self._reading:
            try:
                async for message in receive_messages(self._client):
                    with self._callbacks.stopping_on_error():
                        await self._stream.take(message)
                self._exit = ClaudeSDKError("it ended without a result")
            except Exception as error:
                self._exit = error
            self._stream.wake()

    async def _wait_for_mcp_servers(self) -> None:
        """Wait, because a server that connects after the first request changes the tools, and the cache is lost."""
        with anyio.move_on_after(_MCP_SECONDS):
            while True:
                status = await self._client.get_mcp_status()
                if all(server["status"] != "pending" for server in status["mcpServers"]):
                    return
                await anyio.sleep(0.05)

    async def _set_effort(self, model: Model) -> ResultMessage:
        return await self._run_local_command(f"/effort {model.effort or 'auto'}")

    async def _run_local_command(self, command: str) -> ResultMessage:
        await self._begin_turn(command)
        await self._wait_for_model()
        assert self._stream.result, "a local command calls no tool"
        return self._stream.result
