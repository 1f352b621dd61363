"""A Markdown document as a flat list of blocks, each knowing where it stands."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING, Literal, NamedTuple

from msgspec import Struct

from planexec.plans import titles
from planexec.plans.titles import Topic

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

_COLOUR_CODE = re.compile(r"\x1b\[[0-9;]*m")
# A box that Markdown would not take for one: "[ ] a", "-[ ] a" or "- 1.2 [ ] a".
_LOOSE_BOX = re.compile(
    r"""
    ^ (?P<indent>[ ]*)
    (?: [-*+•] | •[ ] | (?:[-*+][ ])? (?P<number>\d+(?:\.\d+)+\.?[ ]) )?
    (?P<box>\[[ xX]\][ ])
    """,
    re.MULTILINE | re.VERBOSE,
)
_CHECKBOX = re.compile(
    r"""
    \[ (?P<mark> [ ]{0,2} (?:[xX]|[^\w\s\[\]]\ufe0f?)? [ ]? ) \] \*? (?:\s+|$)    # [ ], [x], [/], []; not [1] or [P]
    | \[ (?P<tight>[ xX]) \] (?=[^\W_]|[*`])                                      # with no space after it
    """,
    re.VERBOSE,
)
_TICKS = frozenset("xX✓✔✅☑√")
_LONGEST_LEAD = 200


class Mark(NamedTuple):
    """The inside of a box, a todo's status, a cell of a status column, or a done mark in a title."""

    line: int
    column: int
    text: str
    is_done: bool
    subject: str
    """What it is a mark for, which finds it again in an edited plan."""
    done_text: str | None = "x"
    """What planexec writes to call it done. None where it writes nothing."""
    open_text: str = " "


class Section(Struct):
    title: str = ""
    level: int = 0
    line: int = 0
    end: int = 0
    topic: Topic | None = None
    """Its own, or else that of the section around it."""
    parent: "Section | None" = None

    @property
    def short_title(self) -> str:
        """As much of the title as is worth searching once for every item below it."""
        return self.title[:_LONGEST_LEAD]

    @property
    def may_hold_work(self) -> bool:
        return self.topic in ("steps", None)


class Item(Struct):
    line: int
    end: int
    section: Section
    parent: "Item | None"
    ordered: bool
    text: str = ""
    """Its first paragraph, without the box."""
    text_line: int = 0
    box: Mark | None = None


class Block(Struct):
    kind: Literal["heading", "text", "code"]
    line: int
    text: str
    section: Section
    item: Item | None
    lead: str
    """The words that introduce it: the paragraph before its list or fence, or the item that it is nested in."""
    language: str = ""


class Outline(Struct):
    """Lines are numbered as in the whole file, and an `end` is the first line past its block."""

    lines: list[str]
    first_line: int
    sections: list[Section] = []
    items: list[Item] = []
    blocks: list[Block] = []
    fenced_lines: set[int] = set()

    @property
    def all_lines(self) -> range:
        return range(self.first_line, self.first_line + len(self.lines))

    def source(self, line: int) -> str:
        """Return a line with every character in the column where the file has it."""
        return self.lines[line - self.first_line]


class Span(NamedTuple):
    kind: Literal["heading", "paragraph", "item", "row", "xml"]
    title: str
    line: int
    end: int
    title_line: int
    status: Mark | None = None
    """A row's cell in the status column."""

    @property
    def lines(self) -> range:
        return range(self.line, self.end)


def covers(spans: Sequence[Span], line: int) -> bool:
    """Tell whether a line is in one of `spans`, which are in order."""
    index = bisect_right(spans, line, key=lambda span: span.line) - 1
    return index >= 0 and line < spans[index].end


def split_checkbox(text: str) -> tuple[str | None, str]:
    """Return what is inside the box that a list item opens with (None if it has no box), and the rest of the item."""
    found = _CHECKBOX.match(text)
    if not found:
        return None, text
    return found["tight"] or found["mark"], text[found.end() :]


def is_tick(mark: str) -> bool:
    """Tell whether the inside of a box says done. Whatever else an author puts there, the work is open."""
    return not _TICKS.isdisjoint(mark)


def outline(body: str, first_line: int) -> Outline:
    """Read a document whose first line has the number `first_line`."""
    # Markdown would end a line at a stray carriage return, and nothing else that counts lines does.
    body = body.replace("\r", " ")
    # Plans are pasted from web pages, with no-break spaces, and from terminals, with colours.
    body = body.replace("\xa0", " ")
    plain = _COLOUR_CODE.sub("", body)
    plain = _LOOSE_BOX.sub(r"\g<indent>- \g<box>\g<number>", plain)
    same_columns = _COLOUR_CODE.sub(lambda code: "\t" * len(code[0]), body)
    reader = _Reader(Outline(same_columns.split("\n"), first_line))
    for token in markdown_parser().parse(plain):
        reader.read(token)
    return reader.outline


@cache
def markdown_parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    # Inline parsing is most of the time, and a plan's structure is all in its blocks.
    return MarkdownIt("commonmark", {"html": False}).disable(["inline", "text_join", "reference", "html_block"])


class _List(Struct):
    ordered: bool
    lead: str


class _Reader:
    """Fills an outline from Markdown tokens, keeping track of the section, lists and items that are open."""

    def __init__(self, empty: Outline) -> None:
        self.outline = empty
        self._end = empty.all_lines.stop
        self._section = Section(end=self._end)
        self._lists: list[_List] = []
        self._item: Item | None = None
        self._heading_level = 0
        self._last_words = ""

    def read(self, token: "Token") -> None:
        match token.type:
            case "inline" if self._heading_level:
                self._add_heading(token)
            case "inline":
                self._add_paragraph(token)
            case "heading_open":
                self._heading_level = int(token.tag[1])
            case "heading_close":
                self._heading_level = 0
            case "bullet_list_open" | "ordered_list_open":
                self._lists.append(_List(ordered=token.tag == "ol", lead=self._last_words))
            case "bullet_list_close" | "ordered_list_close":
                self._lists.pop()
                self._last_words = ""
            case "list_item_open":
                self._open_item(token)
            case "list_item_close" if self._item:
                self._item = self._item.parent
            case "fence" | "code_block":
                self._add_code(token)

    def _lines_of(self, token: "Token") -> range:
        start, end = token.map or (0, 0)
        return range(self.outline.first_line + start, self.outline.first_line + end)

    def _open_item(self, token: "Token") -> None:
        lines = self._lines_of(token)
        self._item = Item(lines.start, lines.stop, self._section, self._item, self._lists[-1].ordered)
        self.outline.items.append(self._item)

    def _add_code(self, token: "Token") -> None:
        lines = self._lines_of(token)
        start = lines.start
        if token.type == "fence":
            self.outline.fenced_lines.update(lines)
            start += 1
        language = token.info.strip().lower().partition(" ")[0]
        block = Block("code", start, token.content, self._section, self._item, self._last_words, language)
        self.outline.blocks.append(block)

    def _add_heading(self, token: "Token") -> None:
        line = self._lines_of(token).start
        parent = self._section
        while parent.parent and parent.level >= self._heading_level:
            parent.end = line
            parent = parent.parent
        topic = _own_topic(token.content, self._heading_level, parent) or parent.topic
        self._section = Section(token.content, self._heading_level, line, self._end, topic, parent)
        self.outline.sections.append(self._section)
        self.outline.blocks.append(Block("heading", line, token.content, self._section, self._item, lead=""))
        self._last_words = ""

    def _add_paragraph(self, token: "Token") -> None:
        line = self._lines_of(token).start
        if self._item and not self._item.text_line:
            self._fill_item(self._item, token.content, line)
        lead = self._lists[-1].lead if self._lists else ""
        self.outline.blocks.append(Block("text", line, token.content, self._section, self._item, lead))
        last_line = token.content.rpartition("\n")[2]
        self._last_words = last_line[-_LONGEST_LEAD:]

    def _fill_item(self, item: Item, paragraph: str, line: int) -> None:
        mark, item.text = split_checkbox(paragraph)
        item.text_line = line
        if mark is None:
            return
        # Only indentation and list markers can come before the box.
        column = self.outline.source(line).find("[") + 1
        item.box = Mark(line, column, mark, is_tick(mark), subject=item.text)


def _own_topic(title: str, level: int, parent: Section) -> Topic | None:
    # A document's title names its subject, which may well be "Testing".
    if level == 1 and len(title.split()) > 1 and not parent.line:
        return None
    # Under "Steps", "2. Tests" is a step whatever its words; under that step, a plain "Tests" is a topic again.
    if parent.topic == "steps" and titles.read_label(title):
        return None
    return titles.topic(title)
