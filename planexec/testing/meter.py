"""Bills requests as the API would: four bytes a token, a prefix cache per model, each request priced alone."""

import hashlib
import json
from dataclasses import dataclass
from typing import Any, NamedTuple

from genai_prices import Usage, calc_price

from planexec.testing.messages import Block, Request, blocks, blocks_in

LOOKBACK_BLOCKS = 20
"""How far before a cache breakpoint the API looks for a prefix that it has cached."""


@dataclass(frozen=True)
class Bill:
    input: int
    cache_read: int
    cache_write: int
    output: int
    usd: float

    @property
    def prompt(self) -> int:
        return self.input + self.cache_read + self.cache_write

    def as_usage(self) -> dict[str, Any]:
        return {
            "input_tokens": self.input,
            "cache_read_input_tokens": self.cache_read,
            "cache_creation_input_tokens": self.cache_write,
            "output_tokens": self.output,
        }


class _Prefix(NamedTuple):
    """A prompt up to and including one of its blocks."""

    digest: bytes
    tokens: int
    is_breakpoint: bool


class Meter:
    def __init__(self) -> None:
        self._cached: set[bytes] = set()

    def bill(self, request: Request, answer: list[Block], model: str) -> Bill:
        """Price one exchange, and cache its prompt at each breakpoint."""
        prefixes = _prefixes(request, model)
        breakpoints = [prefix for prefix in prefixes if prefix.is_breakpoint]
        total = max((prefix.tokens for prefix in prefixes), default=0)
        cacheable = max((prefix.tokens for prefix in breakpoints), default=0)
        read = self._longest_cached(prefixes)
        written = cacheable - read
        self._cached.update(prefix.digest for prefix in breakpoints)

        output = 1 if request.is_probe else count_tokens(answer)
        usage = Usage(input_tokens=total, cache_read_tokens=read, cache_write_tokens=written, output_tokens=output)
        usd = _list_price(usage, model)
        return Bill(input=total - cacheable, cache_read=read, cache_write=written, output=output, usd=usd)

    def _longest_cached(self, prefixes: list[_Prefix]) -> int:
        """Return the tokens of the longest cached prefix that is within reach of a breakpoint."""
        in_reach = []
        for position, prefix in enumerate(prefixes):
            if prefix.is_breakpoint:
                first = max(0, position - LOOKBACK_BLOCKS)
                in_reach.extend(prefixes[first : position + 1])
        hits = [prefix.tokens for prefix in in_reach if prefix.digest in self._cached]
        return max(hits, default=0)


def prompt_blocks(request: Request) -> list[Block]:
    """Return the blocks that the model reads, in the order in which they are cached."""
    tools = [tool for tool in request.body.get("tools", ()) if not tool.get("defer_loading")]
    # Claude Code opens the system prompt with a billing line that the API reads and drops.
    system_as_sent = blocks(request.body.get("system"))
    system = [block for block in system_as_sent if not block["text"].startswith("x-anthropic-billing-header")]
    return [*tools, *system, *blocks_in(request.messages)]


def count_tokens(content: list[Block]) -> int:
    return sum(_tokens(_encode(block)) for block in content)


def _prefixes(request: Request, model: str) -> list[_Prefix]:
    running_hash = hashlib.sha256(model.encode())
    tokens = 0
    prefixes = []
    for block in prompt_blocks(request):
        encoded = _encode(block)
        running_hash.update(encoded)
        tokens += _tokens(encoded)
        prefixes.append(_Prefix(running_hash.digest(), tokens, is_breakpoint="cache_control" in block))
    return prefixes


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
