"""Finds a plan's steps, in whichever shape its author marks them: headings, list items, table rows or XML.

Nothing here asks whether a box is ticked. planexec ticks boxes itself, and must find the same steps afterwards.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import zip_longest

from planexec.plans import tables, titles, xml_tasks
from planexec.plans.outline import Block, Item, Outline, Section, Span, covers

_SHARE_WITH_IDS = 0.7


def find_spans(outline: Outline) -> list[Span]:
    """Return the steps of the clearest shape, and any work that the plan lists outside them, in order."""
    tasks = xml_tasks.task_elements(outline)
    if tasks:
        return tasks
    spans = _clearest_shape(outline)
    if not spans:
        return []
    others = _item_spans(_work_outside(spans, outline))
    return _in_order([*spans, *others])


def _clearest_shape(outline: Outline) -> list[Span]:
    work = [item for item in _outermost(_entries(outline)) if _is_work(item)]
    boxes = [item for item in work if item.box]
    if _have_ids(boxes):
        return _item_spans(boxes)
    labelled = _labelled_headings(outline) or tables.rows_with_ids(outline) or _numbered_headings(outline)
    if _only_group(labelled, boxes, outline):
        return _item_spans([item for item in boxes if covers(labelled, item.line)])
    return (
        labelled
        or _bold_paragraphs(outline)
        or _announced_steps(work, outline)
        or tables.rows_with_status(outline)
        or _unannounced_steps(work, outline)
    )


def _entries(outline: Outline) -> list[Item]:
    """Return the boxes at any depth, and the numbered items at the top. A plain bullet may only group boxes."""
    return [item for item in outline.items if item.box or (item.ordered and not item.parent)]


def _announced_steps(work: Sequence[Item], outline: Outline) -> list[Span]:
    """Return the boxes and numbered items under a heading such as "Steps", or else the headings that name files."""
    announced = [item for item in work if item.section.topic == "steps"]
    if any(item.box for item in announced):
        return _item_spans(announced)
    files = _file_headings(outline)
    if files and all(covers(files, item.line) for item in announced):
        return files
    return _item_spans(announced)


def _unannounced_steps(work: Sequence[Item], outline: Outline) -> list[Span]:
    """Return every box and numbered item, since no heading says which of them are the steps."""
    if _may_be_a_side_list(work, outline):
        return []
    return _item_spans(work)


def _may_be_a_side_list(items: Sequence[Item], outline: Outline) -> bool:
    """Tell whether the items are one section of boxes, such as "Investigation so far", in a plan written as prose.

    Ticking those would not finish the plan, so it is better taken whole.
    """
    if not items or any(item.ordered for item in items):
        return False
    section = items[0].section
    if section is not items[-1].section or section.level <= 1 or titles.LISTS_WORK.search(section.title):
        return False
    with_text = (block.section for block in outline.blocks if block.kind != "heading")
    return any(other is not section and other.level > 1 and other.may_hold_work for other in with_text)


def _work_outside(spans: Sequence[Span], outline: Outline) -> list[Item]:
    """Return the items that no step holds, and that would be left undone if they were not steps too."""
    candidates = [item for item in outline.items if item.box or not item.parent]
    outside = [item for item in candidates if not covers(spans, item.line)]
    if not outside:
        return []
    # Headings that say "done" in so many words were not ticked by planexec, which only fills boxes.
    is_all_history = all(_is_called_done(span) for span in spans)
    step_lines = {span.line for span in spans}
    step_boxes = [item for item in outline.items if item.box and item.line in step_lines]
    is_a_checklist = len(step_boxes) == len(spans)
    counts_every_box = is_a_checklist and _are_in_numbered_groups(step_boxes)
    labels = {_step_label(span.title) for span in spans if span.kind != "item"} - {None}
    work = []
    for item in outside:
        if item.box:
            is_a_check = item.section.topic == "verification" and counts_every_box
            is_a_step = may_be_work(item) or is_a_check or (is_a_checklist and _is_a_check_to_make(item))
        else:
            is_remaining = titles.REMAINING.search(item.section.short_title)
            is_a_step = item.section.may_hold_work and bool(is_remaining or (item.ordered and is_all_history))
        # A list of contents repeats the headings: "- [ ] Task 2".
        if is_a_step and _step_label(item.text) not in labels:
            work.append(item)
    return _outermost(work)


def _is_called_done(span: Span) -> bool:
    return titles.says_done(titles.BOX.sub("", span.title))


def _step_label(title: str) -> tuple[str, str, str] | None:
    label = titles.read_label(title)
    if label and label.names_a_step:
        return label.word, label.number, label.subnumber
    return None


# Steps that a cold reader has pointed out by their first lines.


def listed_spans(first_lines: Sequence[int], parsed: Sequence[Span], outline: Outline) -> list[Span]:
    """Return a step for each of the lines, and whatever of the `parsed` steps is surely work and is left out."""
    shapes = _spans_by_first_line(parsed, outline)
    listed = _in_order([shapes.get(line) or _prose(line, outline) for line in first_lines])

    boxes = [item for item in outline.items if item.box and covers(parsed, item.line)]
    announced = [item for item in outline.items if item.section.topic == "steps"]
    lines_of_work = {item.line for item in [*boxes, *announced]}
    kept = []
    for span in parsed:
        is_left_out = not any(covers(listed, line) for line in span.lines)
        if is_left_out and (_is_called_a_step(span) or not lines_of_work.isdisjoint(span.lines)):
            kept.append(span)
    spans = _in_order([*listed, *kept])

    stray_boxes = _outermost([item for item in boxes if not covers(spans, item.line)])
    return _in_order([*spans, *map(_item_span, stray_boxes)])


def _is_called_a_step(span: Span) -> bool:
    label = titles.read_label(span.title)
    is_labelled = label is not None and label.names_a_step
    return is_labelled or span.kind in ("row", "xml") or bool(titles.BOX.search(span.title))


def _spans_by_first_line(parsed: Sequence[Span], outline: Outline) -> dict[int, Span]:
    spans = {item.line: _item_span(item) for item in outline.items}
    for section in outline.sections:
        spans[section.line] = Span("heading", section.title, section.line, section.end, section.line)
    for span in parsed:
        if span.kind in ("row", "xml"):
            spans[span.line] = span
    return spans


def _prose(line: int, outline: Outline) -> Span:
    """Return the text from a line to the next heading or box, whose tick would say nothing about that text."""
    stops = [section.line for section in outline.sections]
    stops += [item.line for item in outline.items if item.box]
    end = min((stop for stop in stops if stop > line), default=outline.all_lines.stop)
    return Span("paragraph", outline.source(line).strip(), line, end, line)


# Steps that are headings, or paragraphs in bold that serve as headings.


def _labelled_headings(outline: Outline) -> list[Span]:
    """Return the longest series of headings such as "Task 2"."""
    series = _series(outline.sections, names_a_step=True)
    # A lone "# Phase 2" is the document's title.
    return _longest([sections for sections in series if sections[0].level > 1 or len(sections) > 1])


def _numbered_headings(outline: Outline) -> list[Span]:
    """Return the longest series of headings that are merely numbered, and are not chapters."""
    series = _series(outline.sections, names_a_step=False)
    return _longest([sections for sections in series if not _are_chapters(sections)])


def _file_headings(outline: Outline) -> list[Span]:
    """Return the longest series of headings that name files, with the other work that stands among them."""
    children: dict[int, list[Section]] = defaultdict(list)
    for section in outline.sections:
        may_hold_work = section.may_hold_work or titles.is_about_tests(section.title)
        if section.parent and section.level > 1 and may_hold_work:
            children[section.parent.line].append(section)
    return _longest([sections for sections in children.values() if _are_about_files(sections)])


def _bold_paragraphs(outline: Outline) -> list[Span]:
    """Return the paragraphs such as "**Step 1: ...**", each with what follows it."""
    openers = [block for block in outline.blocks if _is_bold_step(block)]
    spans = []
    for opener, following in zip_longest(openers, openers[1:]):
        end = opener.section.end
        if following:
            end = min(end, following.line)
        spans.append(Span("paragraph", opener.text, opener.line, end, opener.line))
    return spans


def _only_group(spans: Sequence[Span], boxes: Sequence[Item], outline: Outline) -> bool:
    """Tell whether headings such as "Phase 1" or "1. Model" hold little but boxes, which are then the steps."""
    if not spans or not all(span.kind == "heading" and titles.names_a_group(span.title) for span in spans):
        return False
    box_lines = {item.line for item in boxes}
    if any(box_lines.isdisjoint(span.lines) for span in spans):
        return False
    box_spans = [_item_span(item) for item in boxes]
    within = [block for block in outline.blocks if block.kind != "heading" and covers(spans, block.line)]
    others = [block for block in within if not covers(box_spans, block.line)]
    # A heading with files or code of its own is one task, and its boxes are only the parts of that.
    has_own_work = any(block.kind == "code" or block.item for block in others)
    return not has_own_work and len(others) <= len(spans)


def _is_bold_step(block: Block) -> bool:
    if block.kind != "text" or block.item or not block.text.startswith("**"):
        return False
    label = titles.read_label(block.text)
    return bool(label and label.names_a_step and block.section.may_hold_work)


def _series(sections: Sequence[Section], *, names_a_step: bool) -> list[list[Section]]:
    """Group the numbered headings by their level and by the word before the number."""
    groups: dict[tuple[int, str], list[Section]] = defaultdict(list)
    for section in sections:
        label = titles.read_label(section.title)
        if label and names_a_step == (label.names_a_step or label.word == "t"):
            groups[section.level, label.word].append(section)
    return list(groups.values())


def _longest(series: list[list[Section]]) -> list[Span]:
    sections = max(series, key=len, default=[])
    return [Span("heading", section.title, section.line, section.end, section.line) for section in sections]


def _are_under_steps(sections: Sequence[Section]) -> bool:
    return all(section.parent and section.parent.topic == "steps" for section in sections)


def _are_chapters(sections: Sequence[Section]) -> bool:
    """Tell whether numbered headings are like "1. Context, 2. Design, 3. Risks"."""
    if _are_under_steps(sections):
        return False
    other_topics = sum(not section.may_hold_work for section in sections)
    return len(sections) <= max(1, 2 * other_topics)


def _are_about_files(sections: Sequence[Section]) -> bool:
    headings = [titles.heading_words(section.title) for section in sections]
    files = sum(bool(titles.FILE_HEADING.match(heading)) for heading in headings)
    fewest = 1 if _are_under_steps(sections) else 2
    return files >= fewest and 2 * files >= len(sections)


# Steps that are list items. A box is work unless it is plainly something else.


def _is_work(item: Item) -> bool:
    """Tell whether an item is something to do. Those under "Prerequisites" or "Success criteria" are not."""
    section = item.section
    if section.may_hold_work:
        return True
    if not item.box:
        return False
    if titles.TASK_ID.match(item.text) or titles.is_about_tests(section.short_title):
        return True
    if titles.CRITERIA.search(section.short_title):
        return False
    label = titles.read_label(item.text)
    section_label = titles.read_label(section.short_title)
    if label and label.subnumber and not label.word:
        # Even "3. Rollback" is one more part of the work, if it numbers its boxes "3.1", "3.2".
        is_numbered_after_section = section_label is not None and label.number == section_label.number
        if is_numbered_after_section or section.topic != "excluded":
            return True
    return section_label is not None and section.topic == "verification"


def may_be_work(item: Item) -> bool:
    """Tell whether a box is work, or else stands under a heading that only sounds like something else."""
    if _is_work(item):
        return True
    return item.section.topic != "verification" and not is_plainly_no_work(item.section)


def _is_a_check_to_make(item: Item) -> bool:
    """Tell whether a box is one such as "Run the linter" under "Validation", as opposed to a criterion."""
    section = item.section
    return section.topic == "verification" and not titles.CRITERIA.search(section.short_title)


def is_plainly_no_work(section: Section | None) -> bool:
    """Tell whether a section is background or out of scope, by more than a word that happens to be in a heading."""
    while section and section.topic in ("background", "excluded"):
        if titles.is_plainly_about(section.topic, section.short_title):
            return True
        section = section.parent
    return False


def _outermost(items: Sequence[Item]) -> list[Item]:
    """Return those of the items that are not nested in another of them."""
    kept: list[Item] = []
    for item in items:
        if not kept or item.line >= kept[-1].end:
            kept.append(item)
    return kept


def _have_ids(boxes: Sequence[Item]) -> bool:
    """Tell whether most boxes have ids of their own, such as `T017` or `2.1`. A "Step 1" under each heading is none."""
    ids = set()
    for item in boxes:
        label = titles.read_label(item.text)
        if label and not label.names_a_step:
            first_word = item.text.split(maxsplit=1)[0]  # tells T001a from T001
            ids.add((first_word, item.text[: label.end]))
    return len(ids) > max(1, len(boxes) * _SHARE_WITH_IDS)


def _are_in_numbered_groups(boxes: Sequence[Item]) -> bool:
    """Tell whether boxes are laid out as OpenSpec has them, whose own tools count even a criterion as a task."""
    has_task_ids = any(titles.TASK_ID.match(item.text) for item in boxes)
    return not has_task_ids and any(titles.names_a_group(item.section.short_title) for item in boxes)


def _item_span(item: Item) -> Span:
    return Span("item", item.text, item.line, item.end, item.text_line or item.line)


def _item_spans(items: Sequence[Item]) -> list[Span]:
    """Make a step of each item, except that 1.1 belongs to the 1 before it, though it is not indented."""
    spans: list[Span] = []
    open_number = None
    for item in items:
        label = titles.read_label(item.text)
        if label and label.subnumber and label.number == open_number:
            spans[-1] = spans[-1]._replace(end=item.end)
            continue
        spans.append(_item_span(item))
        open_number = None
        if label and not label.subnumber:
            open_number = label.number
    return spans


def _in_order(spans: Sequence[Span]) -> list[Span]:
    """Sort spans, and end each where the next begins, so that no line belongs to two steps."""
    ordered: list[Span] = []
    for span in sorted(spans, key=lambda span: span.line):
        if ordered and ordered[-1].end > span.line:
            ordered[-1] = ordered[-1]._replace(end=span.line)
        ordered.append(span)
    return ordered
