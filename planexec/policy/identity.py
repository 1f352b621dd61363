"""Whether a name in the policy covers a model. The subagent hook imports this, so it stays light."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from planexec.names import FAMILIES, bare, canonical, family, same_model, split_effort


class Identity(NamedTuple):
    """The names under which the policy may list a model."""

    id: str
    known_as: str | None = None
    """For an opaque id: the alias that reached it, or the model that the user says it stands for."""

    def is_a(self, name: str) -> bool:
        """Return whether `name` covers this model. An alias covers its whole family, and an id one model."""
        without_effort, _ = split_effort(name)
        wanted = bare(without_effort)
        own_names = [own for own in (self.id, self.known_as) if own]
        if wanted in FAMILIES:
            return any(family(own) == wanted for own in own_names)
        return any(same_model(own, wanted) for own in own_names)

    def is_among(self, names: Iterable[str]) -> bool:
        return any(self.is_a(name) for name in names)


def identify(model: str, asked: str | None, model_aliases: Mapping[str, str]) -> Identity:
    """Return the identity of the id `model`, which was reached by asking for the name `asked`."""
    if canonical(model):
        # A recognisable id speaks for itself, whichever alias was pointed at it.
        return Identity(model)
    return Identity(model, known_as=model_aliases.get(bare(model), asked))


def pinned_aliases(environment: Mapping[str, str]) -> dict[str, str]:
    """Return, for each id that one of Claude Code's variables names, the alias that now means it."""
    aliases = {}
    for alias in FAMILIES:
        model = environment.get(f"ANTHROPIC_DEFAULT_{alias.upper()}_MODEL")
        if model:
            aliases[bare(model)] = alias
    return aliases
