"""Amounts, for people."""

import re

from planexec.errors import Invalid


def dollars(usd: float | None) -> str:
    if usd is None:
        return "unknown"
    if 0 < usd < 0.0001:
        return "<$0.0001"
    return f"${usd:.4f}" if 0 < usd < 0.1 else f"${usd:,.2f}"


def switch_quote(target: str, context_tokens: int, cache_warm: bool, usd: float | None, guessed: bool) -> str:
    price = "at an unknown price" if usd is None else f"for about {dollars(usd)}{' (a guess)' if guessed else ''}"
    cache = "the present cache is warm" if cache_warm else "the present cache is already cold"
    return f"Switching to {target} re-caches {context_tokens:,} tokens {price}; {cache}."


def parse_tokens(text: str) -> int:
    """`80000`, `80,000` or `80k`."""
    found = re.fullmatch(r"(\d{1,3}(?:[,_]\d{3})+|\d+)|(\d+(?:\.\d+)?)([km])", text.strip().lower())
    if found and found[1]:
        tokens = int(re.sub("[,_]", "", found[1])[:12])
    elif found:
        tokens = round(min(1e9, float(found[2])) * (1e3 if found[3] == "k" else 1e6))
    if not found or tokens > 10_000_000:
        raise Invalid(f"--context {text} is not a number of tokens up to 10M.", "Write it like 80000 or 80k.")
    return tokens
