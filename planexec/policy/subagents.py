"""Which model a subagent runs on. The subagent hook imports this, so it stays light."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from planexec.names import FAMILIES, family

_EXPLORERS = ("explore", "scout")


class Routing(NamedTuple):
    alias: str | None
    """None leaves the call as it is."""
    reason: str
    refused: bool = False


def explores(call: Mapping[str, Any]) -> bool:
    return str(call.get("subagent_type", "")).lower() in _EXPLORERS


def aliases_for(models: Sequence[str]) -> dict[str, str]:
    """An alias for each model id, since the Agent tool takes nothing else.

    The alias of a parent's own family always means the parent, so a model that cannot have its
    own family's alias borrows one that no model here belongs to.
    """
    spare = [alias for alias in FAMILIES if alias not in map(family, models)]
    aliases: dict[str, str] = {}
    for model in dict.fromkeys(models):
        own = family(model)
        aliases[model] = own if own in FAMILIES and own not in aliases.values() else spare.pop(0)
    return aliases


def route(
    call: Mapping[str, Any], *, default: str | None, scout: str, is_cleared: Callable[[str], bool], by_text: bool
) -> Routing:
    """For interactive Claude Code. `default` is the model that the subagent gets if it asks for none."""
    asked = str(call.get("model") or default or "")
    scout_alias = family(scout)
    if scout_alias and not is_cleared(scout_alias):
        scout_alias = None
    if scout_alias and explores(call):
        if is_cleared(asked) and _rank(asked) < _rank(scout_alias):
            return Routing(None, f"{asked} is already cheaper than the scout")
        return Routing(scout_alias, "exploring subagents go to the scout")
    if asked and not is_cleared(asked):
        # The nearest cleared model below the one asked for, or else the cheapest above it.
        rank = FAMILIES.index(own) if (own := family(asked)) in FAMILIES else 0
        nearest = [*reversed(FAMILIES[:rank]), *FAMILIES[rank:]]
        alias = next(filter(is_cleared, nearest), None)
        return Routing(alias, f"{asked} is not among the team's models", refused=alias is None)
    if not by_text:
        return Routing(None, "it is not exploring, and route-by-text is off")

    from planexec.policy.difficulty import assess

    easy, why = assess(str(call.get("prompt", "")))
    is_a_step_down = scout_alias and _rank(scout_alias) < _rank(asked)
    if easy and not is_a_step_down:
        return Routing(None, f"{why}, but the scout is no cheaper")
    return Routing(scout_alias if easy else None, why)


def _rank(model: str) -> int:
    own = family(model)
    return FAMILIES.index(own) if own in FAMILIES else len(FAMILIES)
