"""Prices each batch by its measured usage, beside what it would have cost live, and decides when to stop batching."""

import math
from collections.abc import Callable

from msgspec.structs import replace

from planexec import clock, events
from planexec.cost.cache import is_cache_warm, lifetime
from planexec.cost.money import dollars
from planexec.cost.prices import Prices
from planexec.cost.usage import (
    BATCH_SHARE_OF_PRICE,
    as_if_read,
    caches_for_an_hour,
    price_response,
    tokens_in,
    written_again,
)
from planexec.policy.proof import Proof
from planexec.relay import WENT_LIVE, Json
from planexec.results import Finding, Speaker

_MISSES_BEFORE_GOING_LIVE = 2
"""Live requests do not share the batches' cache, so going live costs as much as two more misses."""
_MARGIN_SECONDS = 45
"""For a batch that is slower than any before it."""


class BatchCache:
    """What the batches' cache holds of one conversation, as far as their usage and their timing show."""

    def __init__(self) -> None:
        self.tokens = 0
        self.needs_the_hour = False
        """Batches take so long that five minutes do not reach from one to the next."""
        self._lasts_an_hour = False
        self._answered_at = -math.inf

    @property
    def cached_if_live(self) -> int:
        """Return the tokens that a live request would find cached now, had the last one been live too."""
        if is_cache_warm(clock.now() - self._answered_at, hour_cache=self._lasts_an_hour and not self.needs_the_hour):
            return self.tokens
        return 0

    def note_answer(self, usage: Json, sent_at: float) -> None:
        tokens = tokens_in(usage)
        self.tokens = tokens.cache_read + tokens.cache_write
        self._answered_at = clock.now()
        if tokens.cache_write:
            self._lasts_an_hour = caches_for_an_hour(usage)
        is_too_slow = self._answered_at - sent_at + _MARGIN_SECONDS > lifetime(hour_cache=False)
        if is_too_slow and not self._lasts_an_hour:
            self.needs_the_hour = True


class Savings:
    def __init__(
        self, prices: Prices, proof: Proof, emit: Callable[[events.Event], None], *, is_batching: bool
    ) -> None:
        self.is_batching = is_batching
        self._prices = prices
        self._proof = proof
        self._emit = emit
        self._saved_usd = 0.0
        self._misses = 0

    def go_live(self, reason: str) -> None:
        if self.is_batching:
            self.is_batching = False
            message = f"the planner carries on live, at the full price, because {reason}"
            self._emit(events.Noted(Finding("warning", WENT_LIVE, None, message)))

    def count(self, record: events.BatchOrdered, message: Json, *, is_used: bool) -> None:
        """Record what a batch was billed, whether or not its answer is used."""
        served = message.get("model") or record.model
        named = self._proof.match(served, [record.model]) or served
        speaker: Speaker = "main" if is_used else "side"
        spent = price_response(self._prices, "plan", speaker, named, served, message.get("usage") or {})
        missed = written_again(spent.tokens, record.cached_if_live)
        hour_cache_if_live = spent.hour_cache and not record.asks_for_the_hour
        spent = replace(spent, order=record.order, recached=missed, hour_cache=hour_cache_if_live)

        live_usd = self._prices.cost(as_if_read(spent.tokens, missed), named, served, hour_cache=hour_cache_if_live)
        if spent.usd is not None and live_usd is not None:
            usd = spent.usd * BATCH_SHARE_OF_PRICE
            if not is_used:
                live_usd = 0.0  # it is bought again, so live it would not have been bought at all
            self._saved_usd += live_usd - usd
            spent = replace(spent, usd=usd, planner_usd=usd, live_usd=live_usd)
        self._emit(spent)
        if missed > record.cached_if_live / 2:
            self._note_miss(is_priced=spent.usd is not None)

    def _note_miss(self, *, is_priced: bool) -> None:
        self._misses += 1
        if self._misses < _MISSES_BEFORE_GOING_LIVE:
            return
        if not is_priced:
            self.go_live(f"{self._misses} batches missed the cache")
        elif self._saved_usd < 0:
            loss = dollars(-self._saved_usd)
            self.go_live(f"{self._misses} batches missed the cache, which has made batching {loss} dearer")
