"""Picks the shape in which a plan marks its steps.

Nothing here asks whether a box is ticked. planexec ticks boxes itself, and must find the same steps afterwards.
"""

from collections.abc import Sequence

from planexec.plans import titles, vocabulary
from planexec.plans.outline import Item, Outline
from planexec.plans.shapes import headings, lists, tables, xml_tasks
from planexec.plans.shapes.span import Span, covers, in_order


def find_spans(outline: Outline) -> list[Span]:
    """Return the steps of the clearest shape, and any work that the plan lists outside them, in order."""
    tasks = xml_tasks.task_elements(outline)
    if tasks:
        return tasks
    spans = _clearest_shape(outline)
    if not spans:
        return []
    others = lists.item_spans(_work_outside(spans, outline))
    return in_order([*spans, *others])


def _clearest_shape(outline: Outline) -> list[Span]:
    work = [item for item in lists.outermost(_entries(outline)) if lists.is_work(item)]
    boxes = [item for item in work if item.box]
    if lists.have_ids(boxes):
        return lists.item_spans(boxes)
    labelled = (
        headings.labelled_headings(outline) or tables.rows_with_ids(outline) or headings.numbered_headings(outline)
    )
    if headings.only_group(labelled, boxes, outline):
        return lists.item_spans([item for item in boxes if covers(labelled, item.line)])
    return (
        labelled
        or headings.bold_paragraphs(outline)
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
        return lists.item_spans(announced)
    files = headings.file_headings(outline)
    if files and all(covers(files, item.line) for item in announced):
        return files
    return lists.item_spans(announced)


def _unannounced_steps(work: Sequence[Item], outline: Outline) -> list[Span]:
    """Return every box and numbered item, since no heading says which of them are the steps."""
    if _may_be_a_side_list(work, outline):
        return []
    return lists.item_spans(work)


def _may_be_a_side_list(items: Sequence[Item], outline: Outline) -> bool:
    """Tell whether the items are one section of boxes, such as "Investigation so far", in a plan written as prose.

    Ticking those would not finish the plan, so it is better taken whole.
    """
    if not items or any(item.ordered for item in items):
        return False
    section = items[0].section
    if section is not items[-1].section or section.level <= 1 or vocabulary.LISTS_WORK.search(section.title):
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
    counts_every_box = is_a_checklist and lists.are_in_numbered_groups(step_boxes)
    labels = {_step_label(span.title) for span in spans if span.kind != "item"} - {None}
    work = []
    for item in outside:
        if item.box:
            is_a_check = item.section.topic == "verification" and counts_every_box
            is_work = lists.may_be_work(item) or is_a_check or (is_a_checklist and lists.is_a_check_to_make(item))
        else:
            is_remaining = vocabulary.REMAINING.search(item.section.short_title)
            is_work = item.section.may_hold_work and bool(is_remaining or (item.ordered and is_all_history))
        # A list of contents repeats the headings: "- [ ] Task 2".
        if is_work and _step_label(item.text) not in labels:
            work.append(item)
    return lists.outermost(work)


def _is_called_done(span: Span) -> bool:
    return titles.says_done(titles.BOX.sub("", span.title))


def _step_label(title: str) -> tuple[str, str, str] | None:
    label = titles.read_label(title)
    if label and label.names_a_step:
        return label.word, label.number, label.subnumber
    return None
