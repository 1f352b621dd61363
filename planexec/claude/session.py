"""One Claude Code conversation."""

import math
import uuid
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import anyio
from claude_agent_sdk import ClaudeSDKError, Message, PermissionResult, PermissionResultDeny, ResultMessage

from planexec.claude import faults, lock, options
from planexec.claude.brief import Duty, Equipment, Host, Tool
from planexec.claude.gate import Gate
from planexec.claude.process import Process, bind, reply
from planexec.claude.stream import Stream
from planexec.errors import Status, Stop
from planexec.events import Switched, SwitchQuoted
from planexec.names import same_model
from planexec.results import Model, Tokens

_SETTLE_SECONDS = 1.0
_MCP_SECONDS = 20


@dataclass(frozen=True)
class Turn:
    text: str
    paused: bool
    """The duty asked for a pause, and the model had more to do."""


@dataclass(frozen=True)
class _Switch:
    target: Model
    objection: Callable[[float | None], str | None]
    briefing: str
    done: anyio.Event


class Session:
    def __init__(self, host: Host, duty: Duty, equipment: Equipment, resume: str | None = None) -> None:
        self.id = resume or str(uuid.uuid4())
        self.gate = Gate(host, duty, equipment)
        self._host, self._resumed = host, resume is not None
        self._stream = Stream(host, self.gate)
        self._switch: _Switch | None = None
        self._refusal: str | None = None
        self._quoted = self._paused = False
        self._bug: BaseException | None = None

        own = [replace(tool, run=partial(self._run_tool, tool)) for tool in equipment.own]
        setup = options.build(duty, replace(equipment, own=own), host, self.gate.aliases)
        setup.resume, setup.session_id = (self.id, None) if resume else (None, self.id)
        setup.can_use_tool = self._permit
        setup.hooks = bind(
            {
                "PreToolUse": self._before_tool,
                "PostToolBatch": self._before_request,
                "PreModelSwitch": self._before_switch,
                "PostModelSwitch": self._after_switch,
            }
        )
        self._process = Process(setup, host.folder.last_active)
        self._client = self._process.client

    @property
    def duty(self) -> Duty:
        return self.gate.duty

    @property
    def context(self) -> int:
        return self._stream.tally.context

    async def open(self) -> None:
        await self._process.start()
        if self._host.extras.mcp_servers:
            await self._wait_for_mcp_servers()
        if self._resumed:
            # Any local command returns the totals so far, which the journal already holds.
            result = await self._set_effort(self.duty.model)
            self._stream.tally.start_from(result.model_usage or {})

    async def close(self) -> None:
        with anyio.CancelScope(shield=True):
            await self._process.stop()

    async def assign(self, duty: Duty) -> None:
        """Take up a new duty on the present model."""
        previous, self.gate.duty = self.duty, duty
        if duty.model.effort != previous.model.effort:
            await self._set_effort(duty.model)
        if (mode := options.mode_for(duty, self._host)) != options.mode_for(previous, self._host):
            try:
                await self._client.set_permission_mode(mode)
            except Exception as error:
                if mode != "auto":
                    raise self._process.explain(error) from error
                await self._client.set_permission_mode("acceptEdits")  # not every model or provider has auto mode

    async def switch(self, target: Model, objection: Callable[[float | None], str | None], briefing: str) -> bool:
        """Change model in place, and say whether the briefing was delivered. `objection` may refuse the fee."""
        switch = self._switch = _Switch(target, objection, briefing, anyio.Event())
        self._refusal, self._quoted = None, False
        advice = "The plan is saved; continue with `planexec resume RUN --via handoff`."
        try:
            await self._client.set_model(target.id)
        except Exception as error:
            if self._refusal:
                raise Stop(Status.REFUSED, f"The switch to {target.id} was refused: {self._refusal}.", advice) from None
            raise faults.from_set_model(error, target.id, advice) from error
        # Another spelling of the same model may fire no hook. Otherwise PostModelSwitch comes after the reply.
        with anyio.move_on_after(5 if self._quoted else 0):
            await switch.done.wait()
        self._switch = None
        return switch.done.is_set()

    async def send(self, text: str) -> Turn:
        """Send a message, and read until the model has finished. Any other ending raises Stop."""
        if stop := await self._host.clear_to_spend(self.duty.model):
            raise stop
        self.gate.finished, self.gate.stop, self._paused, self._stream.text = False, None, False, ""
        # `client_composed` keeps a leading / and any @path from meaning something to Claude Code.
        result = await self._exchange({"content": text}, client_composed=True)
        self._stream.tally.settle(self.duty.phase, result.model_usage or {})
        self.gate.report_denials(result.permission_denials or ())
        if self._bug:
            raise self._bug
        if result.subtype == "error_max_budget_usd" and (budget := self._host.settings.budget):
            self.gate.salvage_plan(self._stream.last_calls)
            raise faults.over_budget(budget, budget - (self._host.budget_left() or 0.0))
        if stop := self.gate.stop or faults.from_result(result, self.duty.model.id, self._stream.resets_at):
            raise stop
        return Turn(self._stream.text, self._paused)

    async def _wait_for_mcp_servers(self) -> None:
        """A server that connects after the first request changes the tools, and the cache is lost."""
        with anyio.move_on_after(_MCP_SECONDS):
            while any(s["status"] == "pending" for s in (await self._client.get_mcp_status())["mcpServers"]):
                await anyio.sleep(0.05)

    async def _set_effort(self, model: Model) -> ResultMessage:
        return await self._exchange({"content": f"/effort {model.effort or 'auto'}"})

    async def _exchange(self, message: dict[str, Any], **envelope: Any) -> ResultMessage:
        async def once() -> AsyncIterator[dict[str, Any]]:
            yield {"type": "user", "message": {"role": "user", **message}, **envelope}

        self._stream.result = None
        try:
            await self._client.query(once())
            await self._read()
        except ClaudeSDKError as error:
            self._stream.close_response()
            raise self._process.explain(error) from error
        except BaseException:
            await self._abort()
            raise
        if result := self._stream.result:
            return result
        raise self._process.explain(ClaudeSDKError("it ended without a result"))

    async def _read(self) -> None:
        patience = self._host.settings.stall_timeout
        with anyio.move_on_after(patience) as silence:
            async for message in self._client.receive_response():
                if stop := self._stream.take(message):
                    self.gate.stop = stop
                    raise stop
                silence.deadline = anyio.current_time() + patience if self._stream.is_waiting_on_api else math.inf
        if silence.cancelled_caught:
            raise faults.stalled(patience)

    async def _abort(self) -> None:
        """End the turn now, and still account for what it spent."""
        self.gate.stop = self.gate.stop or Stop(Status.INTERRUPTED, "Interrupted.")
        with anyio.move_on_after(_SETTLE_SECONDS, shield=True), suppress(Exception):
            async with anyio.create_task_group() as group:
                group.start_soon(self._client.interrupt)
                messages: AsyncIterator[Message] = self._client.receive_messages()
                while not self._stream.result:
                    self._stream.take(await anext(messages))
                self._stream.tally.settle(self.duty.phase, self._stream.result.model_usage or {})
        self._stream.close_response()

    async def _before_tool(self, event: dict[str, Any]) -> dict[str, Any]:
        await self._stream.caught_up(event["tool_use_id"])  # a wrong model's tool calls never run
        if event["tool_name"] in lock.AGENTS and not self.gate.stop:
            await self._stream.caught_up()
            await self._check_spending(self._host.cast.scout)
        if not self.gate.stop:
            with self._stopping_on_error():
                return await self.gate.before_tool(event, self._client)
        return reply("PreToolUse", permissionDecision="deny", permissionDecisionReason=str(self.gate.stop))

    async def _check_spending(self, model: Model) -> None:
        """The check may wait out a rate limit, and a stop that came meanwhile must stand."""
        stop = await self._host.clear_to_spend(model)
        self.gate.stop = self.gate.stop or stop

    async def _permit(self, tool: str, arguments: dict[str, Any], context: Any) -> PermissionResult:
        with self._stopping_on_error():
            return await self.gate.permit(tool, arguments, context)
        return PermissionResultDeny(message=str(self.gate.stop))

    async def _run_tool(self, tool: Tool, arguments: dict[str, Any]) -> str:
        with self._stopping_on_error():
            answer = await tool.run(arguments)
            self.gate.finished |= tool.ends_turn
            return answer
        return str(self.gate.stop)

    @contextmanager
    def _stopping_on_error(self) -> Iterator[None]:
        """The SDK swallows what a callback raises, so keep it for `send` to raise."""
        try:
            yield
        except Stop as stop:
            self.gate.stop = stop
        except Exception as error:
            self._bug, self.gate.stop = error, Stop(Status.CRASHED, "planexec has crashed.")

    async def _before_request(self, event: dict[str, Any]) -> dict[str, Any]:
        """Tools have run and the next request is about to go: the one moment to stop without wasting anything."""
        gate = self.gate
        gate.after_batch(event)
        await self._stream.caught_up()
        if not (gate.stop or gate.finished):
            await self._check_spending(self.duty.model)
            self._paused = not event.get("agent_id") and self.duty.should_pause(self.context + _size_of(event))
        return {"continue_": False} if gate.stop or gate.finished or self._paused else {}

    async def _before_switch(self, event: dict[str, Any]) -> dict[str, Any]:
        switch, target, self._quoted = self._switch, event["to_model"], True
        usd, guessed = event.get("estimated_cache_write_usd"), event.get("pricing") == "default"
        if (rates := self._host.prices.rates(target)) and (guessed or rates.configured):
            recached = Tokens(cache_write=event.get("context_tokens", 0))
            usd, guessed = rates.cost(recached, hour_cache=event.get("cache_ttl") == "1h"), False
        if switch and same_model(target, switch.target.id):
            self._refusal = switch.objection(usd)
        else:
            self._refusal = f"{target} is not this run's executor"
        self._host.emit(
            SwitchQuoted(
                source=event["from_model"],
                target=target,
                context_tokens=event.get("context_tokens", 0),
                cache_warm=bool(event.get("prompt_cache_warm")),
                usd=usd,
                guessed=guessed,
                refusal=self._refusal,
            )
        )
        if self._refusal:
            return reply("PreModelSwitch", permissionDecision="deny", permissionDecisionReason=self._refusal)
        return reply("PreModelSwitch", permissionDecision="allow")

    async def _after_switch(self, event: dict[str, Any]) -> dict[str, Any]:
        switch, self._switch = self._switch, None
        if not switch and same_model(event["to_model"], self.duty.model.id):
            return {}  # a resume, onto the model that we asked for
        self._host.emit(Switched(event["from_model"], event["to_model"]))
        if not switch:
            self._stream.reroute = "Claude Code re-routed the session, as it does after a safety refusal"
            return {}
        switch.done.set()
        return reply("PostModelSwitch", additionalContext=switch.briefing)


def _size_of(batch: dict[str, Any]) -> int:
    """Roughly, the tokens that a batch's results add to the next request."""
    return sum(len(str(call.get("tool_response", ""))) for call in batch["tool_calls"]) // 4
