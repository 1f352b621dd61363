"""Steps that are `<task>` elements, as GSD writes them. They hold bare `<` and `&`, so no XML parser takes them."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from planexec.plans.outline import Outline, Span

TAG = re.compile(r"</?[\w-]+(?:\s[^<>]*)?>")
_TITLE_ATTRIBUTE = re.compile(r"""\s(?:name|title)=(?P<quote>["'])(?P<title>.+?)(?P=quote)""")
_ENTITIES = {"&lt;": "<", "&gt;": ">", "&quot;": '"', "&apos;": "'", "&amp;": "&"}


class Element(NamedTuple):
    text: str
    line: int
    """Where its text begins."""

    @property
    def lines(self) -> range:
        return range(self.line, self.line + self.text.count("\n") + 1)


def task_elements(outline: Outline) -> list[Span]:
    """Return each `<task>` or, in a test-driven plan that has none, each `<feature>`."""
    for tag in ("task", "feature"):
        spans = [_step(outline, lines) for lines in _extents(outline, tag)]
        if any(spans):
            return [span for span in spans if span]
    return []


def children(outline: Outline, lines: range, tag: str) -> list[Element]:
    """Return the elements called `tag` within some lines."""
    text = "\n".join(outline.source(line) for line in lines)
    before, *pieces = re.split(rf"<{tag}(?: [^<>\n]*)?>", text)
    line = lines.start + before.count("\n")
    elements = []
    for piece in pieces:
        content, closing_tag, _ = piece.partition(f"</{tag}>")
        if closing_tag:
            elements.append(Element(content, line))
        line += piece.count("\n")
    return elements


def lines_of(outline: Outline, tag: str) -> set[int]:
    """Return the lines of all the plan's elements called `tag`."""
    return {line for element in children(outline, outline.all_lines, tag) for line in element.lines}


def unescape(text: str) -> str:
    """Replace XML's five entities and take off CDATA. `html.unescape` would also rewrite a shell line's `&copy`."""
    if "<![CDATA[" in text:
        return text.replace("<![CDATA[", "").replace("]]>", "")
    for entity, character in _ENTITIES.items():
        text = text.replace(entity, character)
    return text


def _extents(outline: Outline, tag: str) -> Iterator[range]:
    """Yield the lines of each element. One that is never closed ends where the next begins."""
    opening = re.compile(rf"\s*(?:[-*] )?<{tag}(?:\s[^<>]*)?>")
    start = None
    open_examples = 0
    # Markdown misses the end of a fence such as "```</action>", and takes the tasks after it for code.
    has_fence_leaked = False
    for line, source in enumerate(outline.lines, outline.first_line):
        is_fenced = line in outline.fenced_lines
        opens = opening.match(source)
        if opens and (has_fence_leaked or not is_fenced):
            if start:
                yield range(start, line)
            start = line
            open_examples = 0
        elif opens:
            open_examples += 1

        if f"</{tag}>" not in source:
            continue
        if open_examples:
            open_examples -= 1
        elif start:
            yield range(start, line + 1)
            start = None
            has_fence_leaked = is_fenced
    if start:
        yield range(start, outline.all_lines.stop)


def _step(outline: Outline, lines: range) -> Span | None:
    title = _title(outline, lines)
    if title is None:
        return None
    words = TAG.sub("", title.text).strip()
    return Span("xml", words, lines.start, lines.stop, title.line)


def _title(outline: Outline, lines: range) -> Element | None:
    opening_line = outline.source(lines.start)
    opening_tag = opening_line.partition(">")[0]
    attribute = _TITLE_ATTRIBUTE.search(opening_tag)
    if attribute:
        return Element(attribute["title"], lines.start)
    for tag in ("name", "title", "n", "description", "action", "what-built", "decision"):
        for element in children(outline, lines, tag):
            return element
    if "=" not in opening_tag:
        return None  # a plain `<task>` of prose is a prompt's way to quote the whole job
    for line in lines:
        words = TAG.sub("", outline.source(line)).strip("-* ")
        if words:
            return Element(words, line)
    return None
