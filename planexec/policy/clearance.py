"""Whether a name in the policy covers a model. The subagent hook imports this, so it stays light."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from planexec.names import FAMILIES, bare, canonical, family, same_model, split_effort


class Identity(NamedTuple):
    id: str
    known_as: str | None = None
    """For an opaque id: the alias that reached it, or the model that the user says is behind it."""

    def is_a(self, name: str) -> bool:
        """A family's alias covers the whole family; any other name covers one model."""
        name = bare(split_effort(name)[0])
        spellings = filter(None, self)
        return any(family(one) == name if name in FAMILIES else same_model(one, name) for one in spellings)

    def is_among(self, names: Iterable[str]) -> bool:
        return any(map(self.is_a, names))


def identify(model: str, asked: str | None = None, behind: Mapping[str, str] | None = None) -> Identity:
    """A recognisable id speaks for itself, whichever alias was pointed at it."""
    return Identity(model, None if canonical(model) else (behind or {}).get(bare(model), asked))


def pinned_aliases(environment: Mapping[str, str]) -> dict[str, str]:
    """The alias that Claude Code's variables point at each id."""
    pins = ((environment.get(f"ANTHROPIC_DEFAULT_{alias.upper()}_MODEL"), alias) for alias in FAMILIES)
    return {bare(model): alias for model, alias in pins if model}
