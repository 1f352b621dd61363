"""Changes a session's model in place, and refuses any change that planexec did not ask for."""

from collections.abc import Callable
from functools import partial
from typing import Any

import anyio
from claude_agent_sdk import ClaudeSDKClient
from msgspec import Struct, field

from planexec.claude import faults
from planexec.claude.context import SessionContext
from planexec.claude.faults import ApiError
from planexec.claude.gate import Gate
from planexec.claude.outage import with_retries
from planexec.claude.process import reply
from planexec.errors import Status, Stop
from planexec.events import Switched, SwitchQuoted
from planexec.names import same_model
from planexec.results import Model, Tokens

_HOOK_SECONDS = 5
_ADVICE = "The plan is saved; continue with `planexec resume RUN --via handoff`."


class _Request(Struct):
    target: Model
    object_to_fee: Callable[[float | None], str | None]
    briefing: str
    was_quoted: bool = False
    refusal: str | None = None
    done: anyio.Event = field(default_factory=anyio.Event)


class Switcher:
    def __init__(self, context: SessionContext, gate: Gate) -> None:
        self.was_rerouted = False
        """Claude Code changed the model by itself."""
        self._context = context
        self._gate = gate
        self._request: _Request | None = None

    async def switch(
        self, client: ClaudeSDKClient, target: Model, object_to_fee: Callable[[float | None], str | None], briefing: str
    ) -> bool:
        """Change model, and say whether the briefing was delivered with the change."""
        request = _Request(target, object_to_fee, briefing)
        self._request = request
        set_model = partial(client.set_model, target.id)
        try:
            await with_retries(set_model, ApiError.from_probe, self._context.reachability, self._context.emit)
        except Exception as error:
            if request.refusal:
                cause = f"The switch to {target.id} was refused: {request.refusal}."
                raise Stop(Status.REFUSED, cause, _ADVICE) from None
            raise faults.from_set_model(error, target.id, _ADVICE) from error
        # Another spelling of the same model may fire no hook. Otherwise PostModelSwitch comes after the reply.
        if request.was_quoted:
            with anyio.move_on_after(_HOOK_SECONDS):
                await request.done.wait()
        self._request = None
        return request.done.is_set()

    async def before_switch(self, event: dict[str, Any]) -> dict[str, Any]:
        """Quote the fee, and admit only the run's executor."""
        target = event["to_model"]
        usd, is_guess = self._fee(event)
        refusal: str | None = f"{target} is not this run's executor"
        if self._request:
            if same_model(target, self._request.target.id):
                refusal = self._request.object_to_fee(usd)
            self._request.was_quoted = True
            self._request.refusal = refusal
        quote = SwitchQuoted(
            source=event["from_model"],
            target=target,
            context_tokens=event.get("context_tokens", 0),
            cache_warm=bool(event.get("prompt_cache_warm")),
            usd=usd,
            guessed=is_guess,
            refusal=refusal,
        )
        self._context.emit(quote)
        if refusal:
            return reply("PreModelSwitch", permissionDecision="deny", permissionDecisionReason=refusal)
        return reply("PreModelSwitch", permissionDecision="allow")

    async def after_switch(self, event: dict[str, Any]) -> dict[str, Any]:
        """Record the change, and brief the new model."""
        request = self._request
        self._request = None
        if not request and same_model(event["to_model"], self._gate.role.model.id):
            return {}  # a resume, onto the model that we asked for
        self._context.emit(Switched(event["from_model"], event["to_model"]))
        if not request:
            self.was_rerouted = True
            return {}
        request.done.set()
        return reply("PostModelSwitch", additionalContext=request.briefing)

    def _fee(self, event: dict[str, Any]) -> tuple[float | None, bool]:
        """Return the cost of caching the context anew, and whether that is only Claude Code's guess."""
        is_guess = event.get("pricing") == "default"
        rates = self._context.prices.rates(event["to_model"])
        if rates and (is_guess or rates.configured):
            recached = Tokens(cache_write=event.get("context_tokens", 0))
            return rates.cost(recached, hour_cache=event.get("cache_ttl") == "1h"), False
        return event.get("estimated_cache_write_usd"), is_guess
