"""Keeps a planner's prompt cache alive while it waits for a person, a subagent or a tool."""

from collections.abc import Iterator
from contextlib import contextmanager

import anyio
from claude_agent_sdk import ClaudeSDKClient

from planexec import clock
from planexec.claude.context import SessionContext
from planexec.claude.gate import Gate
from planexec.claude.process import Unsupported, ask_aside, cancel, totals
from planexec.claude.tally import Tally
from planexec.cost import prices
from planexec.results import Tokens

_MARGIN_SECONDS = 30
"""For a renewal to reach the API in."""
_CLOSING_SECONDS = 10


class KeepWarm:
    def __init__(self, context: SessionContext, gate: Gate, tally: Tally, client: ClaudeSDKClient) -> None:
        self._context = context
        self._gate = gate
        self._tally = tally
        self._client = client
        self._chance_of_use = 0.0
        self._has_failed = False
        self._renewing = anyio.Lock()
        self._running = anyio.CancelScope()

    @contextmanager
    def expecting(self, chance_of_use: float) -> Iterator[None]:
        """Within the block, take this to be the chance that the conversation goes on."""
        self._chance_of_use = chance_of_use
        try:
            yield
        finally:
            self._chance_of_use = 0.0

    async def run(self) -> None:
        """Renew the cache each time that it is about to expire, if that pays, until `stop`."""
        with self._running:
            while True:
                await self._renew_when_due()

    async def stop(self) -> None:
        """Stop, once a renewal that is under way has been counted."""
        with anyio.move_on_after(_CLOSING_SECONDS):
            await self._renewing.acquire()
        self._running.cancel()

    async def consider_retry(self, request_id: str, seconds: float) -> None:
        """Give up a renewal that would come too late, or for nobody. Claude Code would try it for hours."""
        if seconds >= self._seconds_left() or not self._pays():
            await cancel(self._client, request_id)

    async def _renew_when_due(self) -> None:
        await clock.sleep(self._seconds_to_next_look())
        if not self._is_renewal_due():
            return
        stop = await self._context.budget.clear_to_spend(self._gate.role.model)
        if not stop and self._is_renewal_due():  # a rate limit may have been waited out meanwhile
            await self._renew()

    def _seconds_left(self) -> float:
        cached = self._tally.cache
        return cached.used_at + prices.lifetime(hour_cache=cached.lasts_an_hour) - clock.now()

    def _seconds_to_next_look(self) -> float:
        seconds = self._seconds_left() - _MARGIN_SECONDS
        if seconds > 0:
            return seconds
        # Whatever is cached from now on lasts at least this long.
        return prices.lifetime(hour_cache=False) - _MARGIN_SECONDS

    def _is_renewal_due(self) -> bool:
        is_about_to_expire = 0 < self._seconds_left() <= _MARGIN_SECONDS
        return is_about_to_expire and self._pays()

    def _pays(self) -> bool:
        cached = self._tally.cache
        role = self._gate.role
        rates = self._context.prices.rates(role.model.id)
        if rates is None or not role.is_planner or self._has_failed:
            return False
        return prices.pays_to_renew(
            rates,
            cached.tokens,
            hour_cache=cached.lasts_an_hour,
            renewals=cached.renewals,
            chance_of_use=self._chance_of_use,
        )

    async def _renew(self) -> None:
        """Read the cache with a side question. A failure costs only the cache, so it does not stop the run."""
        role = self._gate.role
        async with self._renewing:
            try:
                await self._ask_and_count(role.phase, role.model.id)
            except Unsupported as unsupported:
                self._has_failed = True
                self._context.emit(unsupported.note("`keep-warm`"))
            except Exception:  # the SDK raises nothing narrower
                return

    async def _ask_and_count(self, phase: str, model: str) -> None:
        """Count a renewal by how far the totals move. While a subagent answers on the same model, that falls short.

        The rest is then charged at the end of the turn.
        """
        asked_at = clock.now()
        before = self._tally.uncounted(model, await totals(self._client))
        is_answered = await ask_aside(self._client, self._context.templates.render("keep-warm.md"))
        after = self._tally.uncounted(model, await totals(self._client))
        tokens = after - before
        if not (is_answered or tokens.prompt):
            return  # the API refused it
        # A provider whose cache does not last as long as we think would charge for a rewrite every time.
        self._has_failed = _has_missed(tokens, self._tally.cache.tokens)
        self._tally.count_renewal(phase, model, tokens, asked_at)


def _has_missed(renewal: Tokens, cached_tokens: int) -> bool:
    """Say whether a renewal paid anew for most of what it was to read."""
    paid_anew = renewal.input + renewal.cache_write
    return renewal.cache_read < cached_tokens / 2 < paid_anew
