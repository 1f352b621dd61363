"""Reads what was spent: from the `usage` of each response, from Claude Code's totals, and from its transcripts."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any, Literal, NamedTuple

import msgspec

from planexec.cost.prices import Prices
from planexec.events import Spent
from planexec.project import claude_home
from planexec.results import Speaker, Tokens
from planexec.store import lines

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


class Response(NamedTuple):
    speaker: Speaker
    model: str
    usage: dict[str, Any]
    at: float


class _Message(msgspec.Struct):
    id: str
    model: str
    usage: dict[str, Any]


class _Block(msgspec.Struct):
    type: Literal["assistant"]
    timestamp: datetime
    message: _Message


class _CostState(msgspec.Struct, rename="camel"):
    type: Literal["cost-state"]
    model_usage: dict[str, dict[str, Any]]


def responses_of(session: str, since: float) -> list[Response]:
    """Return the responses that a session and its subagents have had since a time."""
    responses = []
    for transcript in paths_of(session):
        responses += _responses_in(transcript, "main")
        for subagents in transcript.with_suffix("").glob("subagents/**/*.jsonl"):
            responses += _responses_in(subagents, "subagent")
    return [response for response in responses if response.at >= since]


def last_totals_of(session: str) -> Totals:
    """Return the totals that Claude Code last wrote down. It does so as it exits, unless it gets SIGKILL itself."""
    totals: Totals = {}
    for transcript in paths_of(session):
        for state in lines.read(transcript, msgspec.json.Decoder(_CostState)):
            totals = state.model_usage
    return totals


def paths_of(session: str) -> Iterator[Path]:
    return claude_home().glob(f"projects/*/{session}.jsonl")


def _responses_in(transcript: Path, speaker: Speaker) -> list[Response]:
    by_id = {}
    for block in lines.read(transcript, msgspec.json.Decoder(_Block)):
        message = block.message
        if message.model != NOT_A_MODEL:  # a response's last block has its final count
            by_id[message.id] = Response(speaker, message.model, message.usage, block.timestamp.timestamp())
    return list(by_id.values())
