"""Steps that someone has pointed out by their first lines, where the plan's shape does not show them."""

from collections.abc import Sequence

from planexec.plans import titles
from planexec.plans.outline import Outline
from planexec.plans.shapes import lists
from planexec.plans.shapes.span import Span, covers, in_order


def listed_spans(first_lines: Sequence[int], parsed: Sequence[Span], outline: Outline) -> list[Span]:
    """Return a step for each of the lines, and whatever of the `parsed` steps is surely work and is left out."""
    shapes = _spans_by_first_line(parsed, outline)
    listed = in_order([shapes.get(line) or _prose(line, outline) for line in first_lines])

    boxes = [item for item in outline.items if item.box and covers(parsed, item.line)]
    box_lines = {item.line for item in boxes}
    kept = []
    for span in parsed:
        is_left_out = not any(covers(listed, line) for line in span.lines)
        if is_left_out and (_is_called_a_step(span) or not box_lines.isdisjoint(span.lines)):
            kept.append(span)
    spans = in_order([*listed, *kept])

    stray_boxes = lists.outermost([item for item in boxes if not covers(spans, item.line)])
    return in_order([*spans, *map(lists.item_span, stray_boxes)])


def _is_called_a_step(span: Span) -> bool:
    label = titles.read_label(span.title)
    is_labelled = label is not None and label.names_a_step
    return is_labelled or span.kind in ("row", "xml") or bool(titles.BOX.search(span.title))


def _spans_by_first_line(parsed: Sequence[Span], outline: Outline) -> dict[int, Span]:
    spans = {item.line: lists.item_span(item) for item in outline.items}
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
