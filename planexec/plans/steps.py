"""Finds a plan's steps, whichever way its author marked them."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from planexec.plans.outline import Item, Outline, Section
from planexec.plans.vocabulary import DONE, NUMBERED, STEP_WORD, TESTS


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
    work = [item for item in outline.items if not item.parent and _is_work(item)]
    boxes = [item for item in work if item.ticked is not None]
    announced = [item for item in work if item.section.topic == "steps"]
    labelled, numbered = _headings(outline.sections)
    # The clearest signal wins. Ticked boxes in no particular section may be mere preconditions, so they come last.
    spans = (
        (_items(boxes) if _have_ids(boxes) else [])
        or labelled
        or numbered
        or _items(boxes if any(item.ticked is not None for item in announced) else [])
        or _items(_longest_ordered_list(announced))
        or _items([] if all(item.ticked for item in boxes) else boxes)
        or _items(_longest_ordered_list(work))
        or _items(boxes)
    )
    checkboxes = [item for item in outline.items if item.ticked is not None and _is_work(item)]
    if spans and all(_is_ticked(span, checkboxes) for span in spans):
        # Before a plan is called finished, any work that it lists elsewhere counts too.
        rest = [
            i for i in work if (i.ticked is False or (i.ordered and i.ticked is None)) and not _covers(spans, i.line)
        ]
        spans = sorted([*spans, *_items(rest)], key=lambda span: span.line)
    return [Step(n, _plain(s.title), s.line, s.end, _is_ticked(s, checkboxes)) for n, s in enumerate(spans, 1)]


def _is_work(item: Item) -> bool:
    """Boxes under "Prerequisites" or "Success criteria" are not; those under "Tests" are."""
    return item.section.topic in ("steps", None) or (
        item.ticked is not None and bool(TESTS.fullmatch(item.section.title))
    )


def _covers(spans: Sequence[_Span], line: int) -> bool:
    index = bisect_right(spans, line, key=lambda span: span.line) - 1
    return index >= 0 and line < spans[index].end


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

    def are_steps(group: list[Section]) -> bool:
        if all(section.parent and section.parent.topic == "steps" for section in group):
            return True
        # "1. Context, 2. Design, 3. Risks" are chapters.
        return len(group) > 1 and all(section.topic in (None, "steps") for section in group[:-1])

    usable = [group for group in labelled.values() if group[0].level > 1 or len(group) > 1]
    return spans(usable), spans([group for group in numbered.values() if are_steps(group)])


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
    return bool(DONE.search(span.title.partition("\n")[0][:300].strip("* ")))


def _plain(title: str) -> str:
    return title.partition("\n")[0].replace("**", "").strip()[:120]
