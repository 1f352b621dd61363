"""Steps that are the rows of a table."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from planexec.plans import titles
from planexec.plans.outline import Block, Mark, Outline, Span, is_tick

_RULE = re.compile(r"\|(?: *:?-+:? *\|)+")  # | --- | :-: |
_CELL = re.compile(r"(?<=\|)(?<!\\\|)(?:\\.|[^|\\])*(?=\|)")  # from bar to bar, past any \|
_STATUS_COLUMN = re.compile(r"\W*(?:status|state|done|completed?|状態|状态|完了|完成)\W*|[✅✓✔]", re.IGNORECASE)
_TASK_COLUMN = re.compile(rf"\W*(?:{titles.STEP_WORDS})s?\W*", re.IGNORECASE)
_DONE_CELL = re.compile(r"[\s*]*(?:[✅✓✔☑].*|(?:x|yes|done|completed?|完了|已?完成)[\s*]*)", re.IGNORECASE)


class _Table(NamedTuple):
    header: list[str]
    rows: range
    is_announced: bool
    """It stands in a section of steps."""


def rows_with_ids(outline: Outline) -> list[Span]:
    """Return the rows of the tables in which every row opens with an id such as `TASK-001`."""
    spans = []
    for table in _tables(outline):
        rows = _spans(table, outline)
        if all(_has_id(row.title) for row in rows):
            spans += rows
    return spans


def rows_with_status(outline: Outline) -> list[Span]:
    """Return the rows of the tables of work that have a column such as "Status"."""
    spans = []
    for table in _tables(outline):
        lists_work = table.is_announced or any(_TASK_COLUMN.fullmatch(name) for name in table.header)
        if lists_work and _status_column(table) is not None:
            spans += _spans(table, outline)
    return spans


def _has_id(title: str) -> bool:
    label = titles.read_label(title)
    return bool(label and (label.word == "task" or titles.TASK_ID.match(title)))


def _tables(outline: Outline) -> Iterator[_Table]:
    for block in outline.blocks:
        if block.kind == "text" and block.section.may_hold_work and "|" in block.text:
            yield from _tables_in(block)


def _tables_in(block: Block) -> Iterator[_Table]:
    lines = [line.strip() for line in block.text.split("\n")]
    index = 1
    while index < len(lines):
        end = index + 1
        if _RULE.fullmatch(lines[index]):
            while end < len(lines) and lines[end].startswith("|"):
                end += 1
            header = [name.strip() for name in _CELL.findall(lines[index - 1])]
            rows = range(block.line + index + 1, block.line + end)
            yield _Table(header, rows, is_announced=block.section.topic == "steps")
        index = end


def _status_column(table: _Table) -> int | None:
    for column, name in enumerate(table.header):
        if _STATUS_COLUMN.fullmatch(name):
            return column
    return None


def _spans(table: _Table, outline: Outline) -> list[Span]:
    status_column = _status_column(table)
    spans = []
    for line in table.rows:
        cells = list(_CELL.finditer(outline.source(line)))
        status = None
        if status_column is not None and status_column < len(cells):
            status = _status(cells.pop(status_column), line)
        title = _title([cell[0].strip() for cell in cells])
        spans.append(Span("row", title, line, line + 1, line, status))
    return spans


def _title(cells: list[str]) -> str:
    """Return the first cell, with the second if the first is only a number or an id."""
    if len(cells) > 1 and not titles.own_words(cells[0], is_heading=True):
        return f"{cells[0]}: {cells[1]}"
    return "".join(cells[:1])


def _status(cell: re.Match[str], line: int) -> Mark:
    box = titles.BOX.search(cell[0])
    if box:
        return Mark(line, cell.start() + box.start("mark"), box["mark"], is_tick(box["mark"]), "status box")
    is_done = bool(_DONE_CELL.fullmatch(cell[0]))
    return Mark(line, cell.start(), cell[0], is_done, "status", done_text=None)
