"""Steps that are headings, or paragraphs in bold that serve as headings."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import zip_longest

from planexec.plans import vocabulary
from planexec.plans.outline import Block, Item, Outline, Section
from planexec.plans.shapes import lists
from planexec.plans.shapes.span import Span, covers
from planexec.plans.titles import names_a_group, read_label


def labelled_headings(outline: Outline) -> list[Span]:
    """Return the longest series of headings such as "Task 2"."""
    series = _series(outline.sections, names_a_step=True)
    # A lone "# Phase 2" is the document's title.
    return _longest([sections for sections in series if sections[0].level > 1 or len(sections) > 1])


def numbered_headings(outline: Outline) -> list[Span]:
    """Return the longest series of headings that are merely numbered, and are not chapters."""
    series = _series(outline.sections, names_a_step=False)
    return _longest([sections for sections in series if not _are_chapters(sections)])


def file_headings(outline: Outline) -> list[Span]:
    """Return the longest series of headings that name files, with the other work that stands among them."""
    children: dict[int, list[Section]] = defaultdict(list)
    for section in outline.sections:
        is_work = section.may_hold_work or vocabulary.is_about_tests(section.title)
        if section.parent and section.level > 1 and is_work:
            children[section.parent.line].append(section)
    return _longest([sections for sections in children.values() if _are_about_files(sections)])


def bold_paragraphs(outline: Outline) -> list[Span]:
    """Return the paragraphs such as "**Step 1: ...**", each with what follows it."""
    openers = [block for block in outline.blocks if _is_bold_step(block)]
    spans = []
    for opener, following in zip_longest(openers, openers[1:]):
        end = opener.section.end
        if following:
            end = min(end, following.line)
        spans.append(Span("paragraph", opener.text, opener.line, end, opener.line))
    return spans


def only_group(spans: Sequence[Span], boxes: Sequence[Item], outline: Outline) -> bool:
    """Tell whether headings such as "Phase 1" or "1. Model" hold little but boxes, which are then the steps."""
    if not spans or not all(span.kind == "heading" and names_a_group(span.title) for span in spans):
        return False
    box_lines = {item.line for item in boxes}
    if any(box_lines.isdisjoint(span.lines) for span in spans):
        return False
    box_spans = [lists.item_span(item) for item in boxes]
    within = [block for block in outline.blocks if block.kind != "heading" and covers(spans, block.line)]
    others = [block for block in within if not covers(box_spans, block.line)]
    # A heading with files or code of its own is one task, and its boxes are only the parts of that.
    has_own_work = any(block.kind == "code" or block.item for block in others)
    return not has_own_work and len(others) <= len(spans)


def _is_bold_step(block: Block) -> bool:
    if block.kind != "text" or block.item or not block.text.startswith("**"):
        return False
    label = read_label(block.text)
    return bool(label and label.names_a_step and block.section.may_hold_work)


def _series(sections: Sequence[Section], *, names_a_step: bool) -> list[list[Section]]:
    """Group the numbered headings by their level and by the word before the number."""
    groups: dict[tuple[int, str], list[Section]] = defaultdict(list)
    for section in sections:
        label = read_label(section.title)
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
    titles = [vocabulary.heading_words(section.title) for section in sections]
    files = sum(bool(vocabulary.FILE_HEADING.match(title)) for title in titles)
    fewest = 1 if _are_under_steps(sections) else 2
    return files >= fewest and 2 * files >= len(sections)
