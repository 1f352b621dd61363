"""Amounts, for people."""

import re

from planexec.errors import Invalid

_WHOLE_NUMBER = re.compile(r"\d{1,3}(?:[,_]\d{3})+|\d+")  # 80,000 or 80000
_ABBREVIATED_NUMBER = re.compile(r"(?P<number>\d+(?:\.\d+)?)(?P<unit>[km])")  # 80k or 1.5m
_UNITS = {"k": 1_000, "m": 1_000_000}
_MAX_TOKENS = 10_000_000


def dollars(usd: float | None) -> str:
    """Format an amount, with more digits if it is small. An unknown amount is never shown as $0."""
    if usd is None:
        return "unknown"
    if 0 < usd < 0.0001:
        return "<$0.0001"
    if 0 < usd < 0.1:
        return f"${usd:.4f}"
    return f"${usd:,.2f}"


def switch_quote(target: str, context_tokens: int, cache_warm: bool, usd: float | None, guessed: bool) -> str:
    """Return a sentence that says what a switch to the model `target` costs."""
    if usd is None:
        price = "at an unknown price"
    elif guessed:
        price = f"for about {dollars(usd)} (a guess)"
    else:
        price = f"for about {dollars(usd)}"
    cache = "warm" if cache_warm else "already cold"
    return f"Switching to {target} re-caches {context_tokens:,} tokens {price}; the present cache is {cache}."


def parse_tokens(text: str) -> int:
    """Read a number of tokens, written as `80000`, `80,000` or `80k`."""
    tokens = _parse_number(text.strip().lower())
    if tokens is None or tokens > _MAX_TOKENS:
        raise Invalid(f"--context {text} is not a number of tokens up to 10M.", "Write it like 80000 or 80k.")
    return round(tokens)


def _parse_number(text: str) -> float | None:
    # Unlike int(), float() takes any number of digits.
    if _WHOLE_NUMBER.fullmatch(text):
        return float(text.replace(",", ""))
    abbreviated = _ABBREVIATED_NUMBER.fullmatch(text)
    if abbreviated:
        return float(abbreviated["number"]) * _UNITS[abbreviated["unit"]]
    return None
