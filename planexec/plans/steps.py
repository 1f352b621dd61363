"""Finds a plan's steps, whichever way its author marked them."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from planexec.plans.outline import Item, Outline, Section
from planexec.plans.vocabulary import DONE, NUMBERED, STEP_WORD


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
    work = [item for item in outline.items if not item.parent and item.section.topic in ("steps", None)]
    boxes = [item for item in work if item.ticked is not None]
    announced = [item for item in work if item.section.topic == "steps"]
    labelled, numbered = _headings(outline.sections)
    # The clearest signal wins. Ticked boxes in no particular section may be mere preconditions, so they come last.
    spans = (
        (_items(boxes) if _have_ids(boxes) else [])
        or labelled
        or numbered
        or _items([item for item in announced if item.ticked is not None])
        or _items(_longest_ordered_list(announced))
        or _items([] if all(item.ticked for item in boxes) else boxes)
        or _items(_longest_ordered_list(work))
        or _items(boxes)
    )
    # A step's ticked "Prerequisites" or "Acceptance criteria" do not make it done.
    checkboxes = [item for item in outline.items if item.ticked is not None and item.section.topic in ("steps", None)]
    return [Step(n, _plain(s.title), s.line, s.end, _is_ticked(s, checkboxes)) for n, s in enumerate(spans, 1)]


def _have_ids(boxes: Sequence[Item]) -> bool:
    """`T017` and `2.1` are a plan's own step numbers; a "Step 1" under every heading is not."""
    ids = [found.groups() for item in boxes if (found := NUMBERED.match(item.text))]
    return len(ids) > max(1, len(boxes) * 0.8) and len(set(ids)) == len(ids)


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

    def is_work(group: list[Section]) -> bool:
        if all(section.parent and section.parent.topic == "steps" for section in group):
            return True
        # "1. Context, 2. Design, 3. Risks" are chapters.
        return len(group) > 1 and all(section.topic in (None, "steps") for section in group[:-1])

    usable = [group for group in labelled.values() if group[0].level > 1 or len(group) > 1]
    return spans(usable), spans([group for group in numbered.values() if is_work(group)])


def _longest_ordered_list(items: Sequence[Item]) -> list[Item]:
    by_section: dict[int, list[Item]] = defaultdict(list)
    for item in items:
        if item.ordered:
            by_section[item.section.line].append(item)
    return max(by_section.values(), key=len, default=[])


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
    return bool(DONE.search(span.title.partition("\n")[0][:300].replace("`[x]`", "")))


def _plain(title: str) -> str:
    return title.partition("\n")[0].replace("**", "").strip()[:120]
