"""Proof of model: whether the name on a response is the model that was named."""

from collections.abc import Mapping, Sequence

from planexec.names import bare, canonical, same_model


class Proof:
    def __init__(self, behind: Mapping[str, str]) -> None:
        self._served_as = dict(behind)

    def match(self, served: str, expected: Sequence[str]) -> str | None:
        """Which of the expected models answered, if any."""
        for model in expected:
            if same_model(served, model) or same_model(served, self._served_as.get(bare(model), model)):
                return model
        # A gateway echoes whatever name it likes, so the first one stands for an opaque name from then on.
        unheard = (model for model in expected if not canonical(model) and bare(model) not in self._served_as)
        if opaque := next(unheard, None):
            self._served_as[bare(opaque)] = served
        return opaque
