"""Typos, and readable names."""

import re
from collections.abc import Iterable, Mapping, Sequence

_LETTERS = "abcdefghijklmnopqrstuvwxyz_-."
_WORD = r"[^\W_]+"  # letters and digits, in any script
_FILLER_WORDS = {"a", "an", "the", "plan", "implementation"}


def one_typo_from(word: str) -> set[str]:
    """Return every spelling with one letter dropped, added, changed or swapped with the next.

    Digits are left alone: `v1` beside `v2` is a sequence, not a typo.
    """
    spellings: set[str] = set()
    for position in range(len(word) + 1):
        before = word[:position]
        current = word[position : position + 1]
        after = word[position + 1 :]
        spellings.update([before + added + current + after for added in _LETTERS])
        if not current or current.isdigit():
            continue
        spellings.update([before + changed + after for changed in _LETTERS])
        spellings.add(before + after)
        spellings.add(before + after[:1] + current + after[1:])
    return spellings - {word}


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """Return a sentence that suggests the closest choice, or lists them all if none is close."""
    from difflib import get_close_matches  # only errors pay for this import

    options = sorted(choices)
    normalised = word.lower().replace("_", "-")
    close = get_close_matches(normalised, options, n=1, cutoff=0.5)
    if close:
        return f"Did you mean {close[0]}?"
    return f"Choose from: {', '.join(options)}."


def slug(text: str, fallback: str = "plan") -> str:
    """Return a few of the first words of `text`, fit for a file name or a branch."""
    words = re.findall(_WORD, text[:200].lower())
    kept = [word for word in words if word not in _FILLER_WORDS]
    joined = "-".join(kept[:4])
    return joined[:32].strip("-") or fallback


def list_some(items: Sequence[str], most: int = 12) -> str:
    """Return the first few items with commas between them, and how many more there are."""
    listed = ", ".join(items[:most])
    if len(items) > most:
        return f"{listed} and {len(items) - most} more"
    return listed


def by_reason(reasons: Mapping[str, str]) -> dict[str, list[str]]:
    """Turn a reason for each item into the items for each reason."""
    items: dict[str, list[str]] = {}
    for item, reason in reasons.items():
        items.setdefault(reason, []).append(item)
    return items
