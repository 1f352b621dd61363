"""What a model costs and how much it holds: the user's word first, then genai-prices."""

from collections.abc import Mapping
from datetime import UTC, datetime
from functools import cache
from typing import Any, NamedTuple

from planexec.config.schema import ModelFacts
from planexec.names import LONG_CONTEXT, bare, canonical
from planexec.results import Tokens

STANDARD_WINDOW, LONG_WINDOW = 200_000, 1_000_000
_COMPACTS_WITHIN = 33_000
_UNITS = ("input_mtok", "output_mtok", "cache_read_mtok", "cache_write_mtok", "cache_write_1h_mtok")


class Tier(NamedTuple):
    """USD per million tokens, for every token of a request whose prompt is past `start`."""

    start: int
    input: float
    output: float
    cache_read: float
    cache_write: float
    cache_write_1h: float


class Rates(NamedTuple):
    tiers: tuple[Tier, ...]
    configured: bool = False

    def at(self, prompt: int) -> Tier:
        return next((tier for tier in reversed(self.tiers) if prompt > tier.start), self.tiers[0])

    def cost(self, tokens: Tokens, *, hour_cache: bool = False) -> float:
        """Of one request."""
        tier = self.at(tokens.prompt)
        write = tier.cache_write_1h if hour_cache else tier.cache_write
        paid = tokens.input * tier.input + tokens.output * tier.output
        return (paid + tokens.cache_read * tier.cache_read + tokens.cache_write * write) / 1e6


class Pricing(NamedTuple):
    rates: Rates | None
    window: int

    def fits(self, context: int) -> bool:
        return context < self.window - min(_COMPACTS_WITHIN, self.window // 4)


class Prices:
    def __init__(self, facts: Mapping[str, ModelFacts]) -> None:
        self._facts = {name.lower(): known for name, known in facts.items()}

    def rates(self, model: str) -> Rates | None:
        """None when the price is unknown."""
        facts = self._about(model)
        if facts.input is None or facts.output is None:
            return _listed(bare(facts.same_as or model))[0]
        # A provider that states no cache prices gives no discount.
        read, write = (facts.input if price is None else price for price in (facts.cache_read, facts.cache_write))
        return Rates((Tier(0, facts.input, facts.output, read, write, write),), configured=True)

    def pricing(self, model: str) -> Pricing:
        return Pricing(self.rates(model), self._window(model))

    def _window(self, model: str) -> int:
        facts = self._about(model)
        if facts.window:
            return facts.window
        if model.endswith(LONG_CONTEXT):
            return LONG_WINDOW
        # Claude Code gives the long window unasked only to the fifth generation, and only if it knows the name.
        plain = canonical(model)
        is_long = plain and int(plain.split("-")[2]) >= 5
        return (is_long and _listed(bare(model))[1]) or STANDARD_WINDOW

    def _about(self, model: str) -> ModelFacts:
        return self._facts.get(bare(model).lower()) or self._facts.get(canonical(model) or "") or ModelFacts()


@cache
def _listed(model: str) -> tuple[Rates | None, int | None]:
    """The list price and window. Only Claude models are looked up: `qwen3` may be someone's own GPU."""
    if not (plain := canonical(model)):
        return None, None
    from genai_prices.data_snapshot import get_snapshot

    spellings = [("aws", model.rpartition("/")[2])] if "anthropic.claude" in model else []
    for provider, name in (*spellings, ("anthropic", model), ("anthropic", plain)):
        try:
            _, listing = get_snapshot().find_provider_model(name, None, provider, None)
        except LookupError:
            continue
        return _rates(listing.get_prices(datetime.now(UTC))), listing.context_window
    return None, None


def _rates(listed: Any) -> Rates:
    prices = [getattr(listed, unit, None) for unit in _UNITS]
    prices[4] = prices[4] or prices[3]
    prices = [price or listed.input_mtok for price in prices]

    def at(price: Any, start: int) -> float:
        reached = [tier.price for tier in getattr(price, "tiers", ()) if tier.start <= start]
        return float(reached[-1] if reached else getattr(price, "base", price))

    starts = sorted({0, *(tier.start for price in prices for tier in getattr(price, "tiers", ()))})
    return Rates(tuple(Tier(start, *(at(price, start) for price in prices)) for start in starts))
