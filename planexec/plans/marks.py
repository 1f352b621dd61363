"""The places in a plan that say whether a step is done."""

import re
from typing import NamedTuple

from planexec.plans import titles

_CHECKBOX = re.compile(
    r"""
    \[ (?P<mark> [ ]{0,2} (?:[xX]|[^\w\s\[\]]\ufe0f?)? [ ]? ) \] \*? (?:\s+|$)    # [ ], [x], [/], []; not [1] or [P]
    | \[ (?P<tight>[ xX]) \] (?=[^\W_]|[*`])                                      # with no space after it
    """,
    re.VERBOSE,
)
_TICKS = frozenset("xX✓✔✅☑√")


class Mark(NamedTuple):
    """The inside of a box, a todo's status, a cell of a status column, or a done mark in a title."""

    line: int
    column: int
    text: str
    is_done: bool
    subject: str
    """What it is a mark for, which finds it again in an edited plan."""
    done_text: str | None = "x"
    """What planexec writes to call it done. None where it writes nothing."""
    open_text: str = " "


def split_checkbox(text: str) -> tuple[str | None, str]:
    """Return what is inside the box that a list item opens with (None if it has no box), and the rest of the item."""
    found = _CHECKBOX.match(text)
    if not found:
        return None, text
    return found["tight"] or found["mark"], text[found.end() :]


def is_tick(mark: str) -> bool:
    """Tell whether the inside of a box says done. Whatever else an author puts there, the work is open."""
    return not _TICKS.isdisjoint(mark)


def title_marks(line: str, number: int, *, with_boxes: bool) -> list[Mark]:
    """Return the done marks on the line that holds a step's title, and its boxes if asked."""
    marks = []
    for found in titles.DONE_MARK.finditer(line):
        subject = found[0].strip()
        marks.append(Mark(number, found.start(), found[0], True, subject, done_text=None, open_text=""))
    if with_boxes:
        for found in titles.BOX.finditer(line):
            marks.append(Mark(number, found.start("mark"), found["mark"], is_tick(found["mark"]), "[]"))
    return marks
