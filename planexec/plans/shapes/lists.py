"""Steps that are list items. A box is work unless it is plainly something else."""

from collections.abc import Sequence

from planexec.plans import vocabulary
from planexec.plans.outline import Item, Section
from planexec.plans.shapes.span import Span
from planexec.plans.titles import TASK_ID, names_a_group, read_label

_SHARE_WITH_IDS = 0.7


def is_work(item: Item) -> bool:
    """Tell whether an item is something to do. Those under "Prerequisites" or "Success criteria" are not."""
    section = item.section
    if section.may_hold_work:
        return True
    if not item.box:
        return False
    if TASK_ID.match(item.text) or vocabulary.is_about_tests(section.short_title):
        return True
    if vocabulary.CRITERIA.search(section.short_title):
        return False
    label = read_label(item.text)
    section_label = read_label(section.short_title)
    if label and label.subnumber and not label.word:
        # Even "3. Rollback" is one more part of the work, if it numbers its boxes "3.1", "3.2".
        is_numbered_after_section = section_label is not None and label.number == section_label.number
        if is_numbered_after_section or section.topic != "excluded":
            return True
    return section_label is not None and section.topic == "verification"


def may_be_work(item: Item) -> bool:
    """Tell whether a box is work, or else stands under a heading that only sounds like something else."""
    if is_work(item):
        return True
    return item.section.topic != "verification" and not is_plainly_no_work(item.section)


def is_a_check_to_make(item: Item) -> bool:
    """Tell whether a box is one such as "Run the linter" under "Validation", as opposed to a criterion."""
    section = item.section
    return section.topic == "verification" and not vocabulary.CRITERIA.search(section.short_title)


def is_plainly_no_work(section: Section | None) -> bool:
    """Tell whether a section is background or out of scope, by more than a word that happens to be in a heading."""
    while section and section.topic in ("background", "excluded"):
        if vocabulary.is_plainly_about(section.topic, section.short_title):
            return True
        section = section.parent
    return False


def outermost(items: Sequence[Item]) -> list[Item]:
    """Return those of the items that are not nested in another of them."""
    kept: list[Item] = []
    for item in items:
        if not kept or item.line >= kept[-1].end:
            kept.append(item)
    return kept


def have_ids(boxes: Sequence[Item]) -> bool:
    """Tell whether most boxes have ids of their own, such as `T017` or `2.1`. A "Step 1" under each heading is none."""
    ids = set()
    for item in boxes:
        label = read_label(item.text)
        if label and not label.names_a_step:
            first_word = item.text.split(maxsplit=1)[0]  # tells T001a from T001
            ids.add((first_word, item.text[: label.end]))
    return len(ids) > max(1, len(boxes) * _SHARE_WITH_IDS)


def are_in_numbered_groups(boxes: Sequence[Item]) -> bool:
    """Tell whether boxes are laid out as OpenSpec has them, whose own tools count even a criterion as a task."""
    has_task_ids = any(TASK_ID.match(item.text) for item in boxes)
    return not has_task_ids and any(names_a_group(item.section.short_title) for item in boxes)


def item_span(item: Item) -> Span:
    return Span("item", item.text, item.line, item.end, item.text_line or item.line)


def item_spans(items: Sequence[Item]) -> list[Span]:
    """Make a step of each item, except that 1.1 belongs to the 1 before it, though it is not indented."""
    spans: list[Span] = []
    open_number = None
    for item in items:
        label = read_label(item.text)
        if label and label.subnumber and label.number == open_number:
            spans[-1] = spans[-1]._replace(end=item.end)
            continue
        spans.append(item_span(item))
        open_number = None
        if label and not label.subnumber:
            open_number = label.number
    return spans
