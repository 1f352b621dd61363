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


def covers(spans: Sequence[Span], line: int) -> bool:
    """Tell whether a line is in one of `spans`, which are in order."""
    index = bisect_right(spans, line, key=lambda span: span.line) - 1
    return index >= 0 and line < spans[index].end
