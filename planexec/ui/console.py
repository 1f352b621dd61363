"""The terminal. Text from users, plans and models reaches it only through `text`, and so stays text."""

import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from rich.console import Console
from rich.text import Text

from planexec.files import REPLACEMENT, replace_surrogates

Part = str | tuple[str, str]
"""A string, or a string and its style."""

_CONTROLS = re.compile(
    r"""
    [\x00-\x08\x0b-\x1f\x7f-\x9f]   # control characters other than tab and newline
    | [\u202a-\u202e\u2066-\u2069]  # those that reverse the direction of text
    """,
    re.VERBOSE,
)
_WORD = re.compile(r"(?:`[^`]+`|\S)+")  # a `quoted command` counts as one word
_MARGIN = re.compile(r" *(?:(?:[-*+]|\d+[.)]) +)?")  # a line's indentation, and its bullet if it has one
_LABEL_WIDTH = 10

out = Console(markup=False, emoji=False, highlight=False)
err = Console(markup=False, emoji=False, highlight=False, stderr=True)

_PIPE_WIDTH = 400

_LINE_STYLES = {
    r"(?m)^\+.*$": "green",
    r"(?m)^-.*$": "red",
    r"(?m)^@@.*$": "cyan",
    r"(?m)^diff .*$": "bold",
}


def text(*parts: Part) -> Text:
    """Join the parts, replacing any character that a terminal would obey or could not show."""
    joined = Text()
    for part in parts:
        if isinstance(part, str):
            joined.append(_printable(part))
        else:
            value, style = part
            joined.append(_printable(value), style)
    return joined


def _printable(value: str) -> str:
    value = value.replace("\r\n", "\n")
    value = replace_surrogates(value)
    return _CONTROLS.sub(REPLACEMENT, value)


def say(console: Console, *parts: Part, indent: int = 0) -> None:
    """Print a message. A terminal gets it wrapped, but never inside a path or a `command`, so those can be copied.

    There, every line after the first is indented by `indent` columns. A line that is indented or has a bullet
    wraps under its own text.
    """
    show_text(console, text(*parts), indent=indent)


def show_text(console: Console, message: Text, *, indent: int = 0) -> None:
    """Print as `say` does, for a message that `text` has made already."""
    if not console.is_terminal:
        console.print(message, soft_wrap=True)
        return
    margin = 0
    for line in message.split(allow_blank=True):
        wrap_margin = indent or min(_own_margin(line.plain), console.width // 2)
        offsets = list(_line_breaks(line.plain, console.width - margin, console.width - wrap_margin))
        for piece in line.divide(offsets):
            piece.pad_left(margin)
            if len(piece) > console.width:
                piece.rstrip()
            console.print(piece, soft_wrap=True)
            margin = wrap_margin
        margin = indent


def say_labelled(console: Console, label: str, value: str) -> None:
    """Print a line of a receipt, with the label in a column of its own."""
    say(console, (label.ljust(_LABEL_WIDTH), "dim"), value, indent=_LABEL_WIDTH)


def _own_margin(line: str) -> int:
    found = _MARGIN.match(line)
    return found.end() if found else 0


def _line_breaks(line: str, first_width: int, later_width: int) -> Iterator[int]:
    """Yield the offset of each word that must start a new line."""
    line_start = 0
    width = first_width
    for word in _WORD.finditer(line):
        overflows = word.end() - line_start > width
        # A break that gains no room would only part a long path from its label.
        gains_room = width - (word.start() - line_start) < later_width
        text_before = line[line_start : word.start()]
        if overflows and gains_room and text_before.strip():
            line_start = word.start()
            width = later_width
            yield line_start


class Column(NamedTuple):
    title: str
    align: Literal["left", "right"] = "left"
    wraps: bool = False


def show_table(console: Console, columns: Sequence[Column], rows: Iterable[Sequence[Part]]) -> None:
    from rich.table import Table

    table = Table(box=None, header_style="dim", pad_edge=False, padding=(0, 1))
    for column in columns:
        table.add_column(column.title, justify=column.align, no_wrap=not column.wraps, overflow="fold")
    for row in rows:
        table.add_row(*map(text, row))

    if console.is_terminal:
        console.print(table, crop=False)
    else:
        # A pipe or a log has no width to fit.
        wide_console = Console(file=console.file, width=_PIPE_WIDTH, markup=False, emoji=False, highlight=False)
        wide_console.print(table)


def show_diff(patch: str) -> None:
    """Print a patch: coloured on a terminal, and unaltered anywhere else, so that `git apply` can take it."""
    if not out.is_terminal:
        sys.stdout.buffer.write(patch.encode(errors="surrogateescape"))
        return
    coloured = text(patch.removesuffix("\n") or "The run changed nothing.")
    for pattern, style in _LINE_STYLES.items():
        coloured.highlight_regex(pattern, style)
    out.print(coloured, soft_wrap=True)
