"""Model names: how users write them, and when two spellings are one model."""

import re
from collections.abc import Collection
from functools import lru_cache

from planexec.errors import Invalid
from planexec.spelling import one_typo_from

FAMILIES = ("haiku", "sonnet", "opus", "fable")
"""The aliases that Claude Code knows, cheapest first."""
EFFORTS = ("low", "medium", "high", "xhigh", "max")
LONG_CONTEXT = "[1m]"

_VERSION = r"\d{1,2}(?:[-.]\d{1,2})?(?!\d)"  # 5, 5-6 or 3.5, but not the start of a date
_FAMILY = "|".join((*FAMILIES, "mythos"))
# claude-opus-5-6 or, in the older order, claude-3-5-haiku. It is not compiled here, since not every hook needs it.
_CLAUDE_ID = (
    rf"claude-(?:(?P<family>{_FAMILY})-(?P<version>{_VERSION})|(?P<old_version>{_VERSION})-(?P<old_family>{_FAMILY}))"
)
_PRINTABLE_ASCII = r"[!-~]+"
_LONGEST_TYPO = max(len(alias) for alias in FAMILIES) + 1


def split_effort(spec: str) -> tuple[str, str | None]:
    """Split `opus:high` into a name and an effort. Any other colon belongs to the name."""
    name = spec.strip()
    effort = None
    head, _, suffix = name.rpartition(":")
    if head and suffix.lower() in EFFORTS:
        name = head
        effort = suffix.lower()

    # Anthropic's own names have one case; gateways and ARNs may care about theirs.
    is_alias = bare(name).lower() in (*FAMILIES, "best", "default")
    if is_alias or re.match(_CLAUDE_ID, name.lower()):
        name = name.lower()
    return name, effort


def nearest_effort(wanted: str, supported: Collection[str]) -> str | None:
    """Return the highest supported effort that is not above the wanted one, or None if there is none."""
    up_to_wanted = EFFORTS[: EFFORTS.index(wanted) + 1]
    for effort in reversed(up_to_wanted):
        if effort in supported:
            return effort
    return None


def describe_lost_effort(spec: str, model_id: str, applied: str | None) -> str | None:
    """Return a warning if a model does not run at the effort that its name asks for."""
    _, wanted = split_effort(spec)
    if wanted == applied:
        return None
    if applied:
        return f"{model_id} cannot be given the effort {wanted}, so it runs at {applied}"
    return f"{model_id} takes no effort, so :{wanted} is left out"


def bare(name: str) -> str:
    """Return the name without its `[1m]`."""
    if name.lower().endswith(LONG_CONTEXT):
        return name[: -len(LONG_CONTEXT)]
    return name


@lru_cache(maxsize=256)
def canonical(name: str) -> str | None:
    """Return the plain id inside any dated or provider spelling, or None for an alias or an opaque name."""
    found = re.search(_CLAUDE_ID, name.lower())
    if not found:
        return None
    family_name = found["family"] or found["old_family"]
    written_version = found["version"] or found["old_version"]
    version = written_version.replace(".", "-").removesuffix("-0")
    return f"claude-{family_name}-{version}"


def family(name: str) -> str | None:
    """Return the family of an id or an alias, such as `opus`, or None for an opaque name."""
    plain_id = canonical(name)
    if plain_id:
        return plain_id.split("-")[1]
    alias = bare(name).lower()
    if alias in FAMILIES:
        return alias
    return None


def same_model(one: str, other: str) -> bool:
    return _comparable(one) == _comparable(other)


def _comparable(name: str) -> str:
    return canonical(name) or bare(name).lower()


def refuse_mistyped(spec: str, where: str) -> None:
    """Catch what a lenient gateway would accept and a strict API would reject only after the plan is paid for."""
    without_effort, _ = split_effort(spec)
    name = bare(without_effort).lower()
    if not re.fullmatch(_PRINTABLE_ASCII, name):
        raise Invalid(f"{where}: {spec!r} is not a model name.", "Use an alias such as opus, or a model id.")
    if name == "opusplan":
        raise Invalid(f"{where}: opusplan is two models.", "Use --plan opus --exec sonnet.")

    head, colon, suffix = name.partition(":")
    if colon and bare(head) in FAMILIES:
        raise Invalid(f"{where}: {suffix!r} is not an effort.", f"Choose from: {', '.join(EFFORTS)}.")

    family_word = name
    if name.startswith("claude-"):
        family_word = name.split("-")[1]
    meant = _family_one_typo_from(family_word)
    if meant:
        raise Invalid(f"{where}: unknown model {spec!r}.", f"Did you mean {name.replace(family_word, meant)}?")


def _family_one_typo_from(word: str) -> str | None:
    if word in FAMILIES or len(word) > _LONGEST_TYPO:
        return None
    spellings = one_typo_from(word)
    for alias in FAMILIES:
        if alias in spellings:
            return alias
    return None
