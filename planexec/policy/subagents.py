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
    """Return whether a call of the Agent tool starts an exploring subagent."""
    kind = str(call.get("subagent_type", ""))
    return kind.lower() in _EXPLORERS


def aliases_for(models: Sequence[str]) -> dict[str, str]:
    """Return an alias for each model id, since the Agent tool takes nothing else.

    The alias of a parent's own family always means the parent, so a model that cannot have its
    own family's alias borrows one that no model here belongs to.
    """
    families_in_use = {family(model) for model in models}
    spare = [alias for alias in FAMILIES if alias not in families_in_use]
    aliases: dict[str, str] = {}
    for model in dict.fromkeys(models):
        own = family(model)
        if own in FAMILIES and own not in aliases.values():
            aliases[model] = own
        else:
            aliases[model] = spare.pop(0)
    return aliases


def route(
    call: Mapping[str, Any], *, default: str | None, scout: str, is_cleared: Callable[[str], bool], by_text: bool
) -> Routing:
    """Choose the model of a subagent in interactive Claude Code. It gets `default` if it asks for none."""
    asked = str(call.get("model") or default or "")
    scout_alias = family(scout)
    if scout_alias and not is_cleared(scout_alias):
        scout_alias = None

    if scout_alias and explores(call):
        if is_cleared(asked) and _price_rank(asked) < _price_rank(scout_alias):
            return Routing(None, f"{asked} is already cheaper than the scout")
        return Routing(scout_alias, "exploring subagents go to the scout")
    if asked and not is_cleared(asked):
        alias = _nearest_cleared(asked, is_cleared)
        return Routing(alias, f"{asked} is not among the team's models", refused=alias is None)
    if by_text:
        return _route_by_text(str(call.get("prompt", "")), asked, scout_alias)
    return Routing(None, "it is not exploring, and route-by-text is off")


def _nearest_cleared(asked: str, is_cleared: Callable[[str], bool]) -> str | None:
    """Return the nearest cleared alias below the model that was asked for, or else the cheapest above it."""
    rank = _price_rank(asked)
    if rank == len(FAMILIES):
        rank = 0  # nothing is known to be near an unknown model, so it gets the cheapest
    for alias in (*reversed(FAMILIES[:rank]), *FAMILIES[rank:]):
        if is_cleared(alias):
            return alias
    return None


def _route_by_text(prompt: str, asked: str, scout_alias: str | None) -> Routing:
    from planexec.policy.difficulty import assess  # its patterns take time to compile

    is_easy, reason = assess(prompt)
    if not is_easy:
        return Routing(None, reason)
    if scout_alias and _price_rank(scout_alias) < _price_rank(asked):
        return Routing(scout_alias, reason)
    return Routing(None, f"{reason}, but the scout is no cheaper")


def _price_rank(model: str) -> int:
    """Return 0 for the cheapest family, and so on up. An unknown model ranks last."""
    own = family(model)
    if own in FAMILIES:
        return FAMILIES.index(own)
    return len(FAMILIES)
