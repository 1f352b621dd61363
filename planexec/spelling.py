"""Slips of the keyboard, and readable names."""

import re
from collections.abc import Iterable

_KEYS = "abcdefghijklmnopqrstuvwxyz_-."


def one_slip_from(word: str) -> set[str]:
    """Every spelling with one letter dropped, added, changed or swapped with the next.

    Digits are left alone: `v1` beside `v2` is a sequence, not a slip.
    """
    slips = set()
    for position in range(len(word) + 1):
        head, tail = word[:position], word[position:]
        slips.update([head + key + tail for key in _KEYS])
        if tail and not tail[0].isdigit():
            rest = tail[1:]
            slips.update([head + key + rest for key in _KEYS], (head + rest, head + rest[:1] + tail[0] + rest[1:]))
    return slips - {word}


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    from difflib import get_close_matches  # only errors pay for this import

    options = sorted(choices)
    close = get_close_matches(word.lower().replace("_", "-"), options, n=1, cutoff=0.5)
    return f"Did you mean {close[0]}?" if close else f"Choose from: {', '.join(options)}."


def slug(text: str, fallback: str = "plan") -> str:
    """A few of the first words of `text`, fit for a file name or a branch."""
    words = re.findall(r"[^\W_]+", text[:200].lower())
    kept = [word for word in words if word not in {"a", "an", "the", "plan", "implementation"}]
    return "-".join(kept[:4])[:32].strip("-") or fallback
