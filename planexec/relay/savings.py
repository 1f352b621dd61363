"""Prices each batch by its measured usage, beside what it would have cost live, and decides when to stop batching."""

from collections.abc import Callable

from planexec import events
from planexec.cost.money import dollars
from planexec.cost.prices import Prices
from planexec.cost.usage import BATCH_SHARE_OF_PRICE, as_if_read, caches_for_an_hour, tokens_in, written_again
from planexec.policy.proof import Proof
from planexec.relay import WENT_LIVE
from planexec.relay.order import Order
from planexec.relay.outcomes import Json
from planexec.results import Finding, Speaker

_MISSES_BEFORE_GOING_LIVE = 2
"""Live requests do not share the batches' cache, so going live costs as much as two more misses."""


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

    def count(self, order: Order, message: Json) -> None:
        """Record what a batch was billed, whether or not its answer is ever used."""
        record = order.record
        usage = message.get("usage") or {}
        tokens = tokens_in(usage)
        served = message.get("model") or record.model
        named = self._proof.match(served, [record.model]) or served
        hour_cache = caches_for_an_hour(usage)
        hour_cache_if_live = hour_cache and not record.asks_for_the_hour
        missed = written_again(tokens, record.cached_if_live)

        usd = None
        live_usd = None
        if rates := self._prices.rates(named) or self._prices.rates(served):
            usd = rates.cost(tokens, hour_cache=hour_cache) * BATCH_SHARE_OF_PRICE
            if_live = as_if_read(tokens, missed)
            live_usd = rates.cost(if_live, hour_cache=hour_cache_if_live)
            if order.is_given_up and not order.is_renewal:
                live_usd = 0.0  # it was bought again, so live it would not have been bought at all
            self._saved_usd += live_usd - usd

        spent = events.Spent(
            phase="plan",
            model=served,
            named=named,
            speaker=_speaker_of(order),
            requests=1,
            tokens=tokens,
            usd=usd,
            recached=missed,
            hour_cache=hour_cache_if_live,
            planner_usd=usd,
            order=record.order,
            live_usd=live_usd,
        )
        self._emit(spent)
        if missed > record.cached_if_live / 2:
            self._note_miss(is_priced=usd is not None)

    def _note_miss(self, *, is_priced: bool) -> None:
        self._misses += 1
        if self._misses < _MISSES_BEFORE_GOING_LIVE:
            return
        if not is_priced:
            self.go_live(f"{self._misses} batches missed the cache")
        elif self._saved_usd < 0:
            loss = dollars(-self._saved_usd)
            self.go_live(f"{self._misses} batches missed the cache, which has made batching {loss} dearer")


def _speaker_of(order: Order) -> Speaker:
    if order.is_renewal:
        return "keep-warm"
    if order.is_given_up:
        return "side"
    return "main"
