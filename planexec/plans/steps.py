"""A plan's steps: what each is called, whether it is done, and what identifies it when the plan is edited."""

import hashlib
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from planexec.plans import shapes, titles
from planexec.plans.frontmatter import Todo
from planexec.plans.outline import Item, Mark, Outline, Span, is_tick
from planexec.plans.titles import CHECKED_BEFOREHAND

_LONGEST_TITLE = 120


class Step(NamedTuple):
    number: int
    """Its place in the plan, from 1, whatever the author's own label."""
    title: str
    line: int
    end: int
    ticked: bool
    check: str | None = None
    """The command that the plan gives as this step's own check."""
    name: str = ""
    """Its identity across edits of the plan: unique, and unchanged by renumbering or ticking."""
    digest: str = ""
    """A hash of its words, which changes when the step is edited."""
    marks: tuple[Mark, ...] = ()


def steps_from_todos(todos: Sequence[Todo]) -> list[Step]:
    """Return a step for each todo of the front matter. None of the plan's lines belongs to it."""
    names = _Names()
    steps = []
    for number, todo in enumerate(todos, 1):
        words = titles.own_words(todo.title)
        step = Step(
            number=number,
            title=todo.title[:_LONGEST_TITLE],
            line=1,
            end=1,
            ticked=todo.done,
            name=names.claim(words),
            digest=_digest(words),
            marks=todo.marks,
        )
        steps.append(step)
    return steps


def steps_from_spans(spans: Sequence[Span], outline: Outline, *, after: Sequence[Step]) -> list[Step]:
    """Return a step for each span, to follow the steps `after`."""
    names = _Names(step.name for step in after)
    steps = []
    for number, span in enumerate(spans, len(after) + 1):
        items = _items_within(span, outline)
        boxes = [item for item in items if item.box and _is_the_steps_box(item)]
        marks = _marks(span, boxes, outline)
        title = span.title.partition("\n")[0]
        words = titles.own_words(title, is_heading=span.kind in ("heading", "row"))
        step = Step(
            number=number,
            title=title.replace("**", "").strip()[:_LONGEST_TITLE],
            line=span.line,
            end=span.end,
            ticked=_is_ticked(span, boxes, marks),
            name=names.claim(words),
            digest=_digest(words, *_body(span, items, outline)),
            marks=marks,
        )
        steps.append(step)
    return steps


class _Names:
    """Hands out a different name each time: "add tests", then "add tests #2"."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._occurrences: Counter[str] = Counter()
        self._taken = set(taken)

    def claim(self, words: str) -> str:
        stem = words.casefold() or "step"
        name = stem
        while name in self._taken:
            self._occurrences[stem] += 1
            name = f"{stem} #{self._occurrences[stem] + 1}"
        self._taken.add(name)
        return name


def _items_within(span: Span, outline: Outline) -> list[Item]:
    first = bisect_left(outline.items, span.line, key=lambda item: item.line)
    last = bisect_left(outline.items, span.end, key=lambda item: item.line)
    return outline.items[first:last]


def _is_the_steps_box(item: Item) -> bool:
    """Tell a step's work and its criteria from, say, its prerequisites."""
    if shapes.may_be_work(item):
        return True
    return item.section.topic == "verification" and not CHECKED_BEFOREHAND.search(item.section.short_title)


def _marks(span: Span, boxes: Sequence[Item], outline: Outline) -> tuple[Mark, ...]:
    """Return all that may say that a step is done, so that it can be ticked, and a model's tick taken back."""
    if span.status:
        return (span.status, *_strikes(span.title_line, outline))
    marks = _title_marks(span.title_line, outline, with_boxes=span.kind != "item")
    box_marks = []
    for box in (item.box for item in boxes if item.box):
        if titles.is_struck_out(box.subject):
            box = box._replace(done_text=None)  # it was called off, and is not to be ticked
            if box.line != span.title_line:
                marks += _strikes(box.line, outline)
        box_marks.append(box)
    # The ✅ of "- [✅]" is the box's.
    taken = {(box.line, box.column) for box in box_marks}
    marks = [mark for mark in marks if (mark.line, mark.column) not in taken]
    return (*marks, *box_marks)


def _title_marks(line: int, outline: Outline, *, with_boxes: bool) -> list[Mark]:
    """Return the done marks on a line, and its boxes if asked."""
    marks = []
    for found in titles.DONE_MARK.finditer(outline.source(line)):
        subject = found[0].strip()
        marks.append(Mark(line, found.start(), found[0], True, subject, done_text=None, open_text=""))
    if with_boxes:
        for found in titles.BOX.finditer(outline.source(line)):
            marks.append(Mark(line, found.start("mark"), found["mark"], is_tick(found["mark"]), "[]"))
    return marks


def _strikes(line: int, outline: Outline) -> list[Mark]:
    return [mark for mark in _title_marks(line, outline, with_boxes=False) if mark.text == "~~"]


def _is_ticked(span: Span, boxes: Sequence[Item], marks: Sequence[Mark]) -> bool:
    """Let a step's boxes of work decide; without any, its title, or whatever other boxes it has."""
    if titles.is_struck_out(span.title):
        return True
    if span.status:
        return span.status.is_done
    work = [item.box for item in boxes if item.box and shapes.may_be_work(item)]
    if work:
        return all(box.is_done or titles.is_struck_out(box.subject) for box in work)
    if titles.says_done(span.title):
        return True
    other_boxes = [mark for mark in marks if mark.done_text]
    return bool(other_boxes) and all(box.is_done for box in other_boxes)


def _body(span: Span, items: Sequence[Item], outline: Outline) -> list[str]:
    """Return a step's lines apart from its title, without the numbers and boxes of its list items."""
    lines = {line: outline.source(line) for line in range(span.line, span.end)}
    for item in items:
        if item.text_line in lines:
            lines[item.text_line] = titles.own_words(item.text.partition("\n")[0])
            if item.line != item.text_line:
                lines[item.line] = ""
    if span.kind == "row":
        lines[span.line] = _other_cells(span, outline)
    elif span.kind == "xml":
        title = span.title.partition("\n")[0]
        lines = {line: text.replace(title, "", 1) for line, text in lines.items()}
    else:
        lines[span.title_line] = ""
    return list(lines.values())


def _other_cells(row: Span, outline: Outline) -> str:
    """Return a row without its status and its first cell, which is in the title."""
    text = outline.source(row.line)
    if row.status:
        before = text[: row.status.column].rpartition("|")[0]
        after = text[row.status.column :].partition("|")[2]
        text = f"{before}|{after}"
    cells = text.split("|")
    return " ".join(cells[2:])


def _digest(*texts: str) -> str:
    words = titles.even_spelling(" ".join(texts))
    return hashlib.sha256(words.encode(errors="replace")).hexdigest()[:12]
