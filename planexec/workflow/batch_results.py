"""What several runs that were started together return."""

from collections.abc import Iterable

from planexec.results import Result


class BatchResults(list[Result]):
    """A result for each plan, in the order given."""

    def __init__(self, results: Iterable[Result], whole: Result | None = None) -> None:
        super().__init__(results)
        self.whole = whole
        """If the plans build on each other, the result of their merged work, with its branch."""
