"""Proof of model: whether the name on a response is the model that was named."""

from collections.abc import Mapping, Sequence

from planexec.names import bare, canonical, same_model


class Proof:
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
