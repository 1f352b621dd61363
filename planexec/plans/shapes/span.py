"""The lines of a plan that make up one step."""

from bisect import bisect_right
from collections.abc import Sequence
from typing import Literal, NamedTuple

from planexec.plans.marks import Mark


class Span(NamedTuple):
    kind: Literal["heading", "paragraph", "item", "row", "xml"]
    title: str
    line: int
    end: int
    title_line: int
    status: Mark | None = None
    """A row's cell in the status column."""

    @property
    def lines(self) -> range:
        return range(self.line, self.end)


def covers(spans: Sequence[Span], line: int) -> bool:
    """Tell whether a line is in one of `spans`, which are in order."""
    index = bisect_right(spans, line, key=lambda span: span.line) - 1
    return index >= 0 and line < spans[index].end


def in_order(spans: Sequence[Span]) -> list[Span]:
    """Sort spans, and end each where the next begins, so that no line belongs to two steps."""
    ordered: list[Span] = []
    for span in sorted(spans, key=lambda span: span.line):
        if ordered and ordered[-1].end > span.line:
            ordered[-1] = ordered[-1]._replace(end=span.line)
        ordered.append(span)
    return ordered
