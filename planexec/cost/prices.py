"""What a model costs, how much it holds, and how long its cache lives: the user's word first, then genai-prices."""

from collections.abc import Mapping
from datetime import UTC, datetime
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

from planexec.config.schema import ModelFacts
from planexec.names import LONG_CONTEXT, bare, canonical
from planexec.results import Tokens

if TYPE_CHECKING:
    from genai_prices.data_snapshot import DataSnapshot

STANDARD_WINDOW = 200_000
LONG_WINDOW = 1_000_000
LARGE_READ = 8_000
"""In tokens."""
_COMPACTION_MARGIN = 33_000
"""Claude Code compacts a conversation that comes within this many tokens of the window."""
_FIRST_LONG_WINDOW_GENERATION = 5

CHANCE_OF_REVISION = 0.27
"""Of 66 plans that were handed in, in the sessions that docs/benchmarks.md credits, 18 were sent back."""
_SECONDS = 300
_HOUR_SECONDS = 3600
_RENEWAL_INPUT = 400
_RENEWAL_OUTPUT = 60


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
    """The user gave these prices."""

    def at(self, prompt: int) -> Tier:
        """Return the tier that applies to a prompt of this many tokens."""
        for tier in reversed(self.tiers):
            if prompt > tier.start:
                return tier
        return self.tiers[0]

    def cost(self, tokens: Tokens, *, hour_cache: bool = False) -> float:
        """Return the dollars that one request costs."""
        tier = self.at(tokens.prompt)
        write_price = tier.cache_write_1h if hour_cache else tier.cache_write
        microdollars = (
            tokens.input * tier.input
            + tokens.output * tier.output
            + tokens.cache_read * tier.cache_read
            + tokens.cache_write * write_price
        )
        return microdollars / 1e6


class Pricing(NamedTuple):
    rates: Rates | None
    window: int

    def fits(self, context: int) -> bool:
        """Return whether the model can hold this many tokens without compacting them."""
        margin = min(_COMPACTION_MARGIN, self.window // 4)
        return context < self.window - margin

    def is_near_a_limit(self, context: int) -> bool:
        """Return whether one large read would take a session past a price step, or past the end of its window."""
        after_a_read = context + LARGE_READ
        if not self.fits(after_a_read):
            return True
        return self.rates is not None and self.rates.at(after_a_read) != self.rates.tiers[0]


class Prices:
    def __init__(self, facts: Mapping[str, ModelFacts]) -> None:
        self._facts = {name.lower(): known for name, known in facts.items()}

    def rates(self, model: str) -> Rates | None:
        """Return the model's prices, or None if they are unknown."""
        facts = self._facts_about(model)
        if facts.input is None or facts.output is None:
            return _look_up(bare(facts.same_as or model)).rates

        # A provider that states no cache prices gives no discount.
        cache_read = facts.input if facts.cache_read is None else facts.cache_read
        cache_write = facts.input if facts.cache_write is None else facts.cache_write
        tier = Tier(0, facts.input, facts.output, cache_read, cache_write, cache_write_1h=cache_write)
        return Rates((tier,), configured=True)

    def cost(self, tokens: Tokens, *names: str, hour_cache: bool = False) -> float | None:
        """Return what one request costs at the prices of the first name that has any."""
        for name in names:
            if rates := self.rates(name):
                return rates.cost(tokens, hour_cache=hour_cache)
        return None

    def pricing(self, model: str) -> Pricing:
        return Pricing(self.rates(model), self._window(model))

    def _window(self, model: str) -> int:
        facts = self._facts_about(model)
        if facts.window:
            return facts.window
        if model.endswith(LONG_CONTEXT):
            return LONG_WINDOW

        # Claude Code gives the long window unasked only from the fifth generation, and only if it knows the name.
        plain_id = canonical(model)
        if not plain_id:
            return STANDARD_WINDOW
        generation = int(plain_id.split("-")[2])
        if generation < _FIRST_LONG_WINDOW_GENERATION:
            return STANDARD_WINDOW
        return _look_up(bare(model)).window or STANDARD_WINDOW

    def _facts_about(self, model: str) -> ModelFacts:
        for name in (bare(model).lower(), canonical(model)):
            if name in self._facts:
                return self._facts[name]
        return ModelFacts()


class _Listing(NamedTuple):
    rates: Rates | None = None
    window: int | None = None


def load_price_list() -> "DataSnapshot":
    """Return genai-prices' list, which takes a moment the first time."""
    from genai_prices.data_snapshot import get_snapshot

    return get_snapshot()


@cache
def _look_up(model: str) -> _Listing:
    """Return the list price and window. Only Claude models are looked up: `qwen3` may be someone's own GPU."""
    plain_id = canonical(model)
    if not plain_id:
        return _Listing()
    candidates = [("anthropic", model), ("anthropic", plain_id)]
    if "anthropic.claude" in model:
        bedrock_id = model.rpartition("/")[2]
        candidates.insert(0, ("aws", bedrock_id))
    for provider, name in candidates:
        try:
            _, listed = load_price_list().find_provider_model(name, None, provider, None)
        except LookupError:
            continue
        prices = listed.get_prices(datetime.now(UTC))
        return _Listing(_to_rates(prices), listed.context_window)
    return _Listing()


def _to_rates(listed: Any) -> Rates:
    """Convert from genai-prices, where each kind of token has one price or tiers of its own."""

    def price_of(kind: str, fallback: Any) -> Any:
        return getattr(listed, kind, None) or fallback

    input_price = listed.input_mtok
    output = price_of("output_mtok", input_price)
    cache_read = price_of("cache_read_mtok", input_price)
    cache_write = price_of("cache_write_mtok", input_price)
    cache_write_1h = price_of("cache_write_1h_mtok", cache_write)
    prices = (input_price, output, cache_read, cache_write, cache_write_1h)

    starts = {0}
    for price in prices:
        starts.update(tier.start for tier in getattr(price, "tiers", ()))

    tiers = []
    for start in sorted(starts):
        amounts = [_amount_from(start, price) for price in prices]
        tiers.append(Tier(start, *amounts))
    return Rates(tuple(tiers))


def _amount_from(start: int, price: Any) -> float:
    """Return what a plain or tiered price comes to for prompts past `start` tokens."""
    amount = getattr(price, "base", price)
    for tier in getattr(price, "tiers", ()):
        if tier.start <= start:
            amount = tier.price
    return float(amount)


def lifetime(*, hour_cache: bool) -> int:
    """Return the seconds for which a cache outlives its last use."""
    if hour_cache:
        return _HOUR_SECONDS
    return _SECONDS


def is_cache_warm(idle_seconds: float, *, hour_cache: bool) -> bool:
    return idle_seconds < lifetime(hour_cache=hour_cache)


def pays_to_renew(rates: Rates, tokens: int, *, hour_cache: bool, renewals: int, chance_of_use: float) -> bool:
    """Say whether one more read of a cache is expected to cost less than it saves.

    `renewals` have been made in this pause already. Long pauses go on: of those that have lasted
    n lifetimes, about one in n + 1 ends within the next.
    """
    renewal = Tokens(input=_RENEWAL_INPUT, output=_RENEWAL_OUTPUT, cache_read=tokens)
    rewriting_usd = rates.cost(Tokens(cache_write=tokens), hour_cache=hour_cache)
    saving_usd = rewriting_usd - rates.cost(Tokens(cache_read=tokens))
    lifetimes_so_far = renewals + 1
    chance_of_ending = 1 / (lifetimes_so_far + 1)
    return chance_of_use * chance_of_ending * saving_usd > rates.cost(renewal)
