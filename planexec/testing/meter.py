"""Bills requests as the API would: four bytes a token, a prefix cache per model, each request priced alone."""

import hashlib
import json
from dataclasses import dataclass
from typing import Any

from genai_prices import Usage, calc_price

from planexec.testing.messages import Block, Request, blocks

LOOKBACK_BLOCKS = 20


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


def _encode(block: Block) -> bytes:
    return json.dumps({k: v for k, v in block.items() if k != "cache_control"}, ensure_ascii=False).encode()


def _tokens(encoded: bytes) -> int:
    return max(1, len(encoded) // 4)


def prompt_blocks(request: Request) -> list[Block]:
    tools = [tool for tool in request.body.get("tools", ()) if not tool.get("defer_loading")]
    # Claude Code opens the system prompt with a billing line that the API reads and drops.
    system = [b for b in blocks(request.body.get("system")) if not b["text"].startswith("x-anthropic-billing-header")]
    return [*tools, *system, *(block for message in request.messages for block in blocks(message["content"]))]


def count_tokens(content: list[Block]) -> int:
    return sum(_tokens(_encode(block)) for block in content)


class Meter:
    def __init__(self) -> None:
        self._cached: set[bytes] = set()

    def bill(self, request: Request, answer: list[Block], model: str) -> Bill:
        digest, total = hashlib.sha256(model.encode()), 0
        prefixes: list[tuple[bytes, int]] = []
        marks = []
        for position, block in enumerate(prompt_blocks(request)):
            encoded = _encode(block)
            digest.update(encoded)
            total += _tokens(encoded)
            prefixes.append((digest.digest(), total))
            if "cache_control" in block:
                marks.append(position)

        in_reach = (prefix for mark in marks for prefix in prefixes[max(0, mark - LOOKBACK_BLOCKS) : mark + 1])
        read = max((size for key, size in in_reach if key in self._cached), default=0)
        written = prefixes[marks[-1]][1] - read if marks else 0
        self._cached.update(prefixes[mark][0] for mark in marks)

        output = 1 if request.is_probe else count_tokens(answer)
        usage = Usage(input_tokens=total, cache_read_tokens=read, cache_write_tokens=written, output_tokens=output)
        try:
            usd = float(calc_price(usage, model, provider_id="anthropic").total_price)
        except LookupError:
            usd = 0.0  # a made-up gateway name has no list price to charge
        return Bill(total - read - written, read, written, output, usd)
