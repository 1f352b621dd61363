"""Bills requests as the API would: four bytes a token, a prefix cache per model, each request priced alone."""

import hashlib
import json
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from genai_prices import Usage, calc_price

from planexec.testing.messages import Block, Request, blocks, blocks_in

LOOKBACK_BLOCKS = 20
"""How far before a cache breakpoint the API looks for a prefix that it has cached."""
_LIFETIME_SECONDS = {"5m": 300, "1h": 3600}
_BATCH_SHARE_OF_PRICE = 0.5
_BILLING = "x-anthropic-billing-header"
"""Claude Code opens the system prompt with this line, which the API reads and drops."""


@dataclass(frozen=True)
class Bill:
    input: int
    cache_read: int
    cache_write: int
    output: int
    usd: float
    cache_write_1h: int = 0
    """The part of `cache_write` that is kept for an hour."""

    @property
    def prompt(self) -> int:
        return self.input + self.cache_read + self.cache_write

    def as_usage(self) -> dict[str, Any]:
        return {
            "input_tokens": self.input,
            "cache_read_input_tokens": self.cache_read,
            "cache_creation_input_tokens": self.cache_write,
            "cache_creation": {
                "ephemeral_5m_input_tokens": self.cache_write - self.cache_write_1h,
                "ephemeral_1h_input_tokens": self.cache_write_1h,
            },
            "output_tokens": self.output,
        }


class _Prefix(NamedTuple):
    """A prompt up to and including one of its blocks."""

    digest: bytes
    tokens: int
    ttl: str | None
    """How long it is to be cached, if the block is a breakpoint."""


class _Entry(NamedTuple):
    lifetime: float
    used_at: float


class Meter:
    """`clock` returns seconds. An entry of the cache lives for five minutes, or an hour, from its last use."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._cache: dict[bytes, _Entry] = {}

    def bill(
        self, request: Request, answer: list[Block], model: str, *, batched: bool = False, misses: bool = False
    ) -> Bill:
        """Price one exchange, and cache its prompt at each breakpoint. Batches cost half, and have their own cache."""
        # Whether a batch's cache passes over the billing line is not documented, so here it does not.
        prefixes = _prefixes(request, cache_name=f"{model} batched {_billing_line(request)}" if batched else model)
        total = max((prefix.tokens for prefix in prefixes), default=0)
        cacheable = max((prefix.tokens for prefix in prefixes if prefix.ttl), default=0)
        cacheable_for_an_hour = max((prefix.tokens for prefix in prefixes if prefix.ttl == "1h"), default=0)
        read = 0 if misses else self._read_cache(prefixes)
        self._write_cache(prefixes)
        written = cacheable - read
        written_for_an_hour = max(0, cacheable_for_an_hour - read)

        output = min(count_tokens(answer), request.body.get("max_tokens", 0))
        usage = Usage(
            input_tokens=total,
            cache_read_tokens=read,
            cache_write_tokens=written,
            cache_write_1h_tokens=written_for_an_hour,
            output_tokens=output,
        )
        usd = _list_price(usage, model)
        if batched:
            usd *= _BATCH_SHARE_OF_PRICE
        return Bill(total - cacheable, read, written, output, usd, written_for_an_hour)

    def _read_cache(self, prefixes: list[_Prefix]) -> int:
        """Return the tokens of the longest cached prefix that is within reach of a breakpoint, and renew it."""
        in_reach = []
        for position, prefix in enumerate(prefixes):
            if prefix.ttl:
                first = max(0, position - LOOKBACK_BLOCKS)
                in_reach.extend(prefixes[first : position + 1])
        hits = [prefix for prefix in in_reach if self._is_cached(prefix)]
        if not hits:
            return 0
        longest = max(hits, key=lambda prefix: prefix.tokens)
        self._renew(longest)
        return longest.tokens

    def _write_cache(self, prefixes: list[_Prefix]) -> None:
        for prefix in prefixes:
            if prefix.ttl and self._is_cached(prefix):
                self._renew(prefix)  # for as long as was paid for, whatever is asked for now
            elif prefix.ttl:
                self._cache[prefix.digest] = _Entry(_LIFETIME_SECONDS[prefix.ttl], self._clock())

    def _is_cached(self, prefix: _Prefix) -> bool:
        entry = self._cache.get(prefix.digest)
        return entry is not None and self._clock() - entry.used_at <= entry.lifetime

    def _renew(self, prefix: _Prefix) -> None:
        self._cache[prefix.digest] = self._cache[prefix.digest]._replace(used_at=self._clock())


def prompt_blocks(request: Request) -> list[Block]:
    """Return the blocks that the model reads, in the order in which they are cached."""
    tools = [tool for tool in request.body.get("tools", ()) if not tool.get("defer_loading")]
    system = [block for block in blocks(request.body.get("system")) if not block["text"].startswith(_BILLING)]
    return [*tools, *system, *blocks_in(request.messages)]


def _billing_line(request: Request) -> str:
    system = blocks(request.body.get("system"))
    return "".join(block["text"] for block in system if block["text"].startswith(_BILLING))


def count_tokens(content: list[Block]) -> int:
    return sum(_tokens(_encode(block)) for block in content)


def _prefixes(request: Request, cache_name: str) -> list[_Prefix]:
    running_hash = hashlib.sha256(cache_name.encode())
    tokens = 0
    prefixes = []
    for block in prompt_blocks(request):
        encoded = _encode(block)
        running_hash.update(encoded)
        tokens += _tokens(encoded)
        prefixes.append(_Prefix(running_hash.digest(), tokens, _ttl(block)))
    return prefixes


def _ttl(block: Block) -> str | None:
    if "cache_control" not in block:
        return None
    return str(block["cache_control"].get("ttl", "5m"))


def _encode(block: Block) -> bytes:
    content = {key: value for key, value in block.items() if key != "cache_control"}
    return json.dumps(content, ensure_ascii=False).encode()


def _tokens(encoded: bytes) -> int:
    return max(1, len(encoded) // 4)


def _list_price(usage: Usage, model: str) -> float:
    try:
        price = calc_price(usage, model, provider_id="anthropic")
    except LookupError:
        return 0.0  # a made-up gateway name has no list price to charge
    return float(price.total_price)
