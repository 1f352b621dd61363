"""Reads the `usage` that the API reports with each response, and the totals that Claude Code keeps."""

from collections.abc import Mapping
from typing import Any

from planexec.cost.prices import Prices
from planexec.events import Spent
from planexec.results import Speaker, Tokens

Totals = Mapping[str, Mapping[str, Any]]
"""Claude Code's running totals, by the name of a model."""
NOT_A_MODEL = "<synthetic>"
"""The model of a message that Claude Code has made up, to report an error."""
BATCH_TIER = "batch"
BATCH_SHARE_OF_PRICE = 0.5


def price_response(
    prices: Prices, phase: str, speaker: Speaker, named: str, served: str, usage: Mapping[str, Any]
) -> Spent:
    """Return the charge for one live response, from a model that was asked for as `named` and answered as `served`."""
    tokens = tokens_in(usage)
    hour_cache = caches_for_an_hour(usage)
    usd = prices.cost(tokens, named, served, hour_cache=hour_cache)
    return Spent(
        phase=phase,
        model=served,
        named=named,
        speaker=speaker,
        requests=1,
        tokens=tokens,
        usd=usd,
        hour_cache=hour_cache,
    )


def tokens_in(usage: Mapping[str, Any]) -> Tokens:
    return Tokens(
        input=usage.get("input_tokens") or 0,
        output=usage.get("output_tokens") or 0,
        cache_read=usage.get("cache_read_input_tokens") or 0,
        cache_write=usage.get("cache_creation_input_tokens") or 0,
    )


def tokens_in_total(total: Mapping[str, Any]) -> Tokens:
    return Tokens(
        input=total["inputTokens"],
        output=total["outputTokens"],
        cache_read=total["cacheReadInputTokens"],
        cache_write=total["cacheCreationInputTokens"],
    )


def written_again(tokens: Tokens, cached: int) -> int:
    """Return how many tokens a request wrote to the cache although it should have found `cached` there."""
    lost = max(0, cached - tokens.cache_read)
    return min(tokens.cache_write, lost)


def as_if_read(tokens: Tokens, written: int) -> Tokens:
    """Return a request's tokens as they would have been, had it read this many from the cache and not written them."""
    return tokens + Tokens(cache_read=written) - Tokens(cache_write=written)


def caches_for_an_hour(usage: Mapping[str, Any]) -> bool:
    writes = usage.get("cache_creation") or {}
    return bool(writes.get("ephemeral_1h_input_tokens"))


def is_batched(usage: Mapping[str, Any]) -> bool:
    return usage.get("service_tier") == BATCH_TIER
