"""A Markdown document as a flat list of blocks, each knowing where it stands."""

import re
from dataclasses import dataclass, field
from functools import cache
from typing import Literal

from markdown_it import MarkdownIt

from planexec.plans import vocabulary
from planexec.plans.vocabulary import Topic

_CHECKBOX = re.compile(r"\[([ xX✓✔~-])\]\*?(?:\s+|$)")


@dataclass(slots=True)
class Section:
    title: str = ""
    level: int = 0
    line: int = 0
    end: int = 0
    topic: Topic | None = None
    """Its own, or else that of the section around it."""
    parent: "Section | None" = None


@dataclass(slots=True)
class Item:
    line: int
    end: int
    section: Section
    parent: "Item | None"
    ordered: bool
    text: str = ""
    ticked: bool | None = None
    """None without a checkbox."""


@dataclass(slots=True)
class Block:
    kind: Literal["heading", "text", "code"]
    line: int
    text: str
    section: Section
    item: Item | None
    lead: str
    """The words that introduce it: the paragraph before its list or fence, or the item that it is nested in."""
    language: str = ""


@dataclass
class Outline:
    sections: list[Section] = field(default_factory=list)
    items: list[Item] = field(default_factory=list)
    blocks: list[Block] = field(default_factory=list)


@cache
def _parser() -> MarkdownIt:
    # Inline parsing is most of the time, and a plan's structure is all in its blocks.
    return MarkdownIt("commonmark", {"html": False}).disable(["inline", "text_join", "reference", "html_block"])


def outline(body: str, first_line: int) -> Outline:
    """Lines count from `first_line`, and an `end` is the first line past its block."""
    found, end = Outline(), first_line + body.count("\n") + 1
    section = Section(end=end)
    items: list[Item] = []
    lists: list[tuple[bool, str]] = []
    previous, opener = "", None
    for token in _parser().parse(body):
        line, past = (first_line + edge for edge in token.map or (0, 0))
        item = items[-1] if items else None
        match token.type:
            case "bullet_list_open" | "ordered_list_open":
                lists.append((token.tag == "ol", previous))
            case "bullet_list_close" | "ordered_list_close":
                lists.pop()
                previous = ""
            case "list_item_open":
                items.append(Item(line, past, section, item, lists[-1][0]))
                found.items.append(items[-1])
            case "list_item_close":
                items.pop()
            case "fence" | "code_block":
                start, language = line + (token.type == "fence"), token.info.strip().lower().partition(" ")[0]
                found.blocks.append(Block("code", start, token.content, section, item, previous, language))
            case "inline" if opener and opener.type == "heading_open":
                section = _enter(section, token.content, int(opener.tag[1]), line, end)
                found.sections.append(section)
                found.blocks.append(Block("heading", line, token.content, section, item, previous := ""))
            case "inline":
                if item and not item.text:
                    box = _CHECKBOX.match(token.content)
                    item.text = token.content[box.end() :] if box else token.content
                    item.ticked = box[1] in "xX✓✔" if box else None
                found.blocks.append(Block("text", line, token.content, section, item, lists[-1][1] if lists else ""))
                previous = token.content.rpartition("\n")[2][-200:]
        opener = token
    return found


def _enter(current: Section, title: str, level: int, line: int, end: int) -> Section:
    while current.parent and current.level >= level:
        current.end, current = line, current.parent
    # A document's title names its subject, which may well be "Testing".
    is_title = level == 1 and len(title.split()) > 1 and not current.line
    # Under "Steps", "2. Tests" is a step whatever its words; under that step, a plain "Tests" is a topic again.
    is_step = current.topic == "steps" and vocabulary.NUMBERED.match(title)
    topic = None if is_title or is_step else vocabulary.topic(title)
    return Section(title, level, line, end, topic or current.topic, current)
