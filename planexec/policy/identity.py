"""Which model a name stands for, in the policy and on a response. A hook imports this, so it stays light."""

from collections.abc import Iterable, Mapping, Sequence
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


class Proof:
    """Proof of model: whether the name on a response is the model that was named."""

    def __init__(self, model_aliases: Mapping[str, str]) -> None:
        self._served_as = dict(model_aliases)

    def match(self, served: str, expected: Sequence[str]) -> str | None:
        """Return which of the expected models answered under the name `served`, if any."""
        for model in expected:
            other_name = self._served_as.get(bare(model), model)
            if same_model(served, model) or same_model(served, other_name):
                self._served_as.setdefault(bare(model), served)
                return model

        # A gateway echoes whatever name it likes, so its first answer stands for an opaque name from then on.
        for model in expected:
            if not canonical(model) and bare(model) not in self._served_as:
                self._served_as[bare(model)] = served
                return model
        return None
