"""Borderless tables."""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from rich.console import Console
from rich.table import Table

from planexec.ui.console import Part, text

_PIPE_WIDTH = 400


class Column(NamedTuple):
    title: str
    align: Literal["left", "right"] = "left"
    wraps: bool = False


def show_table(console: Console, columns: Sequence[Column], rows: Iterable[Sequence[Part]]) -> None:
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
