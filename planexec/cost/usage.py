"""Reads the `usage` that the API reports with each response."""

from collections.abc import Mapping
from typing import Any

from planexec.results import Tokens

BATCH_TIER = "batch"
BATCH_SHARE_OF_PRICE = 0.5


def tokens_in(usage: Mapping[str, Any]) -> Tokens:
    return Tokens(
        input=usage.get("input_tokens") or 0,
        output=usage.get("output_tokens") or 0,
        cache_read=usage.get("cache_read_input_tokens") or 0,
        cache_write=usage.get("cache_creation_input_tokens") or 0,
    )


def caches_for_an_hour(usage: Mapping[str, Any]) -> bool:
    writes = usage.get("cache_creation") or {}
    return bool(writes.get("ephemeral_1h_input_tokens"))


def is_batched(usage: Mapping[str, Any]) -> bool:
    return usage.get("service_tier") == BATCH_TIER
