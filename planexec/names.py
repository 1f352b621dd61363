"""Model names: how users write them, and when two spellings are one model."""

import re

from planexec.errors import Invalid
from planexec.spelling import one_slip_from

FAMILIES = ("haiku", "sonnet", "opus", "fable")
"""The aliases that Claude Code knows, cheapest first."""
EFFORTS = ("low", "medium", "high", "xhigh", "max")
LONG_CONTEXT = "[1m]"

_VERSION = r"\d{1,2}(?:[-.]\d{1,2})?(?!\d)"
_FAMILY = "|".join((*FAMILIES, "mythos"))
_CLAUDE_ID = rf"claude-(?:({_FAMILY})-({_VERSION})|({_VERSION})-({_FAMILY}))"


def split_effort(spec: str) -> tuple[str, str | None]:
    """`opus:high` is a name and an effort; any other colon belongs to the name."""
    name, _, suffix = spec.strip().rpartition(":")
    name, effort = (name, suffix.lower()) if name and suffix.lower() in EFFORTS else (spec.strip(), None)
    # Anthropic's own names have one case; gateways and ARNs may care about theirs.
    if bare(name).lower() in (*FAMILIES, "best", "default") or re.match(_CLAUDE_ID, name.lower()):
        name = name.lower()
    return name, effort


def bare(name: str) -> str:
    return name[: -len(LONG_CONTEXT)] if name.lower().endswith(LONG_CONTEXT) else name


def canonical(name: str) -> str | None:
    """The plain id inside any dated or provider spelling, or None for an alias or an opaque name."""
    if not (found := re.search(_CLAUDE_ID, name.lower())):
        return None
    version = (found[2] or found[3]).replace(".", "-").removesuffix("-0")
    return f"claude-{found[1] or found[4]}-{version}"


def family(name: str) -> str | None:
    if plain := canonical(name):
        return plain.split("-")[1]
    return alias if (alias := bare(name).lower()) in FAMILIES else None


def same_model(one: str, other: str) -> bool:
    return (canonical(one) or bare(one).lower()) == (canonical(other) or bare(other).lower())


def refuse_mistyped(spec: str, where: str) -> None:
    """Catch what a lenient gateway would accept and a strict API would reject only after the plan is paid for."""
    name = bare(split_effort(spec)[0]).lower()
    if not re.fullmatch(r"[!-~]+", name):
        raise Invalid(f"{where}: {spec!r} is not a model name.", "Use an alias such as opus, or a model id.")
    if name == "opusplan":
        raise Invalid(f"{where}: opusplan is two models.", "Use --plan opus --exec sonnet.")
    head, colon, suffix = name.partition(":")
    if colon and bare(head) in FAMILIES:
        raise Invalid(f"{where}: {suffix!r} is not an effort.", f"Choose from: {', '.join(EFFORTS)}.")
    word = name.removeprefix("claude-").split("-")[0] if name.startswith("claude-") else name
    if len(word) < 8 and word not in FAMILIES and (meant := one_slip_from(word).intersection(FAMILIES)):
        raise Invalid(f"{where}: unknown model {spec!r}.", f"Did you mean {name.replace(word, meant.pop())}?")
