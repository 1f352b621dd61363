"""Steps that are `<task>` elements, as GSD writes them. They hold bare `<` and `&`, so no XML parser takes them."""

import re
from typing import NamedTuple

from planexec.plans.outline import Outline
from planexec.plans.shapes.span import Span

_TASK_OPENS = re.compile(r"\s*<task(?:\s[^<>]*)?>")
_TAG = re.compile(r"</?\w+(?:\s[^<>]*)?>")
_ENTITIES = {"&lt;": "<", "&gt;": ">", "&quot;": '"', "&apos;": "'", "&amp;": "&"}


class Element(NamedTuple):
    text: str
    line: int
    """Where its text begins."""


def task_elements(outline: Outline) -> list[Span]:
    """Return each `<task>`, titled by its `<name>`. One that is never closed ends where the next begins."""
    starts = []
    for line, source in enumerate(outline.lines, outline.first_line):
        if "<task" in source and _TASK_OPENS.match(source) and line not in outline.fenced_lines:
            starts.append(line)
    limits = [*starts[1:], outline.first_line + len(outline.lines)]
    spans = [_task(outline, start, limit) for start, limit in zip(starts, limits, strict=False)]
    return [span for span in spans if span]


def children(outline: Outline, lines: range, tag: str) -> list[Element]:
    """Return the elements called `tag` within some lines."""
    text = "\n".join(outline.source(line) for line in lines)
    before, *pieces = text.split(f"<{tag}>")
    line = lines.start + before.count("\n")
    elements = []
    for piece in pieces:
        content, closing_tag, _ = piece.partition(f"</{tag}>")
        if closing_tag:
            elements.append(Element(content, line))
        line += piece.count("\n")
    return elements


def unescape(text: str) -> str:
    """Replace XML's five entities. `html.unescape` would also rewrite the `&copy` of a shell line."""
    for entity, character in _ENTITIES.items():
        text = text.replace(entity, character)
    return text


def _task(outline: Outline, start: int, limit: int) -> Span | None:
    end = limit
    for line in range(start, limit):
        if "</task>" in outline.source(line):
            end = line + 1
            break
    lines = range(start, end)
    for tag in ("name", "title", "action", "what-built", "decision"):
        for element in children(outline, lines, tag):
            title = _TAG.sub("", element.text).strip()
            return Span("xml", title, start, end, element.line)
    return None  # a `<task>` of plain prose is a prompt's way to quote the whole job
