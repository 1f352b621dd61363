"""Finds a plan's steps, whichever way its author marked them."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from planexec.plans.outline import Item, Outline, Section
from planexec.plans.vocabulary import DONE, NUMBERED, REMAINING, STEP_WORD, TESTS

_TASK_ID = re.compile(r"\W*T\d{2,}")


class Step(NamedTuple):
    number: int
    """Its place in the plan, from 1, whatever the author's own label."""
    title: str
    line: int
    end: int
    ticked: bool


class _Span(NamedTuple):
    title: str
    line: int
    end: int


def find_steps(outline: Outline) -> list[Step]:
    spans = _marked_steps(outline)
    checkboxes = [item for item in outline.items if item.ticked is not None and _is_work(item)]
    if spans and all(_is_ticked(span, checkboxes) for span in spans):
        # Before a plan is called finished, any work that it lists elsewhere counts too.
        rest = [item for item in outline.items if not (item.parent or _covers(spans, item.line)) and _may_be_open(item)]
        spans = sorted([*spans, *_items(rest)], key=lambda span: span.line)
    return [Step(n, _plain(s.title), s.line, s.end, _is_ticked(s, checkboxes)) for n, s in enumerate(spans, 1)]


def _marked_steps(outline: Outline) -> list[_Span]:
    """The clearest signal wins."""
    work = [item for item in outline.items if not item.parent and _is_work(item)]
    boxes = [item for item in work if item.ticked is not None]
    announced = [item for item in work if item.section.topic == "steps"]
    labelled, numbered = _headings(outline.sections)
    return (
        _items(boxes if _have_ids(boxes) else [])
        or labelled
        or numbered
        or _bold_steps(outline)
        or _items(boxes if any(item.ticked is not None for item in announced) else [])
        or _items([item for item in announced if item.ordered])
        or _items([] if all(item.ticked for item in boxes) else boxes)
        or _items([item for item in work if item.ordered])
        or _items([] if _has_prose_beside(boxes, outline) else boxes)
    )


def _is_work(item: Item) -> bool:
    """Boxes under "Prerequisites" or "Success criteria" are not; those under "Tests", or with a task's id, are."""
    if item.section.topic in ("steps", None):
        return True
    return item.ticked is not None and bool(TESTS.fullmatch(item.section.title) or _TASK_ID.match(item.text))


def _may_be_open(item: Item) -> bool:
    if item.ticked is None:
        return (item.ordered and _is_work(item)) or bool(REMAINING.search(item.section.title))
    return not item.ticked and (_is_work(item) or item.section.topic == "background")


def _has_prose_beside(boxes: Sequence[Item], outline: Outline) -> bool:
    """Then boxes that are all ticked, in no section of steps, may be only the story so far."""
    boxed = {item.section.line for item in boxes}
    sections = (block.section for block in outline.blocks if block.kind != "heading")
    return any(s.level > 1 and s.topic in ("steps", None) and s.line not in boxed for s in sections)


def _bold_steps(outline: Outline) -> list[_Span]:
    """Paragraphs such as "**Step 1: ...**", used as headings."""
    openers = [
        block
        for block in outline.blocks
        if block.kind == "text"
        and not block.item
        and block.text.startswith("**")
        and block.section.topic in ("steps", None)
        if (found := NUMBERED.match(block.text)) and STEP_WORD.fullmatch(found[1] or "")
    ]
    ends = [min(this.section.end, following.line) for this, following in pairwise(openers)]
    ends += [block.section.end for block in openers[-1:]]
    return [_Span(block.text, block.line, end) for block, end in zip(openers, ends, strict=True)]


def _covers(spans: Sequence[_Span], line: int) -> bool:
    index = bisect_right(spans, line, key=lambda span: span.line) - 1
    return index >= 0 and line < spans[index].end


def _have_ids(boxes: Sequence[Item]) -> bool:
    """`T017` and `2.1` are a plan's own step numbers; a "Step 1" under every heading is not."""
    labels = (NUMBERED.match(item.text) for item in boxes)
    ids = [found.string.split()[0] + found[0] for found in labels if found and not STEP_WORD.fullmatch(found[1] or "")]
    return len(set(ids)) > max(1, len(boxes) * 0.7)


def _headings(sections: Sequence[Section]) -> tuple[list[_Span], list[_Span]]:
    """Headings such as "Task 2", and headings that are merely numbered."""
    labelled: dict[tuple[int, str], list[Section]] = defaultdict(list)
    numbered: dict[tuple[int, str], list[Section]] = defaultdict(list)
    for section in sections:
        if found := NUMBERED.match(section.title):
            word = (found[1] or "").lower()
            (labelled if STEP_WORD.fullmatch(word) else numbered)[section.level, word].append(section)

    def spans(groups: list[list[Section]]) -> list[_Span]:
        return [_Span(section.title, section.line, section.end) for section in max(groups, key=len, default=[])]

    def are_steps(group: list[Section]) -> bool:
        if all(section.parent and section.parent.topic == "steps" for section in group):
            return True
        # "1. Context, 2. Design, 3. Risks" are chapters.
        return len(group) > max(1, 2 * sum(section.topic not in (None, "steps") for section in group))

    usable = [group for group in labelled.values() if group[0].level > 1 or len(group) > 1]
    return spans(usable), spans([group for group in numbered.values() if are_steps(group)])


def _items(items: Sequence[Item]) -> list[_Span]:
    spans: list[_Span] = []
    parent = None
    for item in items:
        found = NUMBERED.match(item.text)
        if found and found[3] and found[2] == parent:
            spans[-1] = spans[-1]._replace(end=item.end)  # 1.1 belongs to 1, though it is not indented
        else:
            spans.append(_Span(item.text, item.line, item.end))
            parent = found[2] if found and not found[3] else None
    return spans


def _is_ticked(span: _Span, checkboxes: Sequence[Item]) -> bool:
    first, last = (bisect_left(checkboxes, line, key=lambda item: item.line) for line in (span.line, span.end))
    if first < last:
        return all(item.ticked for item in checkboxes[first:last])
    return bool(DONE.search(span.title.partition("\n")[0][:300].strip("* ")))


def _plain(title: str) -> str:
    return title.partition("\n")[0].replace("**", "").strip()[:120]
