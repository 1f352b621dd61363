"""Finds the files that a plan names, and what it means to do with each."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple
from urllib.parse import unquote

from planexec.plans import vocabulary as words
from planexec.plans.outline import Block
from planexec.plans.vocabulary import Intent

_LATIN = r"A-Za-z0-9_\u00c0-\u024f\u0300-\u036f"
_CANDIDATE = re.compile(
    r"\[[^\[\]\n]{0,200}\]\((?:<(?P<spaced>[^<>\n]{1,300})>|(?P<link>[^()\s]{1,300}))\)"
    r"|`(?P<code>[^`\n]{1,300})`"
    rf"|(?<![{_LATIN}./@:\\~$*{{}}<>\]-])(?P<bare>[{_LATIN}.][{_LATIN}./\[\]-]{{0,300}}\.[A-Za-z][A-Za-z0-9]{{0,9}})"
    rf"(?![{_LATIN}/*{{<-])"
)
_LOCATOR = re.compile(r"(?:::.*|#.*|:L?\d[\d,:L~ –-]*|(?<=\.\w\w):[\w.()]+)$")
_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")
_NOT_A_PATH = re.compile(r"[*?<>{}|=\"'$;,:\\\x00-\x1f]|\.\.\.|…|^[-~@/]|\(\)")
_EXTENSION = re.compile(r"\.[A-Za-z][A-Za-z0-9]{0,9}$")
_PROGRAM = re.compile(r"(?:[a-z][a-z0-9-]*|\./\S+) ")
_PLAIN_NAMES = {"Makefile", "Dockerfile", "Justfile", "justfile", "Gemfile", "Rakefile", "LICENSE"}
_FILLER = re.compile(r"(?:[\W_]|\b(?:and|the|an?|file|files|existing|to)\b)*", re.IGNORECASE)
_TAG = re.compile(r"[\s*_]*(?:[(（\[|]|[—–:-]\s)[\s*_]*([^\W\d_]+)(?: file)?[\s*_]*(?:[)）\]|:,]|$)")
_NEW = (words.INTENTS["create"], words.MOVES)
_REMOVES = (words.INTENTS["delete"], words.MOVES)
_EDITS = (*words.INTENTS.values(), words.MOVES, words.WORKS_ON)
_NEARBY = 160


class Mention(NamedTuple):
    path: str
    line: int
    intent: Intent | None
    """Set only where the plan says so outright, as in "Modify: `a.py`"."""
    maybe_new: bool
    """Something near it speaks of creating or moving."""
    passive: bool
    """It is named as something to run, read or leave alone."""
    may_edit: bool
    may_delete: bool
    """Whether any word near it speaks of that."""


def find_mentions(blocks: Sequence[Block]) -> list[Mention]:
    return [
        mention
        for block in blocks
        if block.kind != "code"
        for offset, line in enumerate(block.text.split("\n"))
        if "." in line or "`" in line
        for mention in _in_line(line, block.line + offset, block)
    ]


def _in_line(line: str, number: int, block: Block) -> Iterator[Mention]:
    intent: Intent | None = None
    reached, colon = 0, line.find(":")
    for found in _CANDIDATE.finditer(line):
        before, after = (
            line[max(reached, found.start() - _NEARBY) : found.start()],
            line[found.end() : found.end() + _NEARBY],
        )
        if not _FILLER.fullmatch(before):
            intent = _label(before)
        elif not reached and block.lead.rstrip("*_ ").endswith((":", "：")):
            intent = _label(block.lead)
        reached = found.end()
        tag = _TAG.match(after)
        said = (_label(tag[1]) if tag else None) or intent
        if not (paths := list(_paths(found, said is not None))):
            continue
        nearby = f"{line[max(0, found.start() - _NEARBY) : found.start()]} {after}"
        topic, has_colon = block.section.topic, 0 <= colon < found.start() or ":" in block.lead[-3:]
        forbidden = topic == "excluded" or bool(words.NEGATION.search(before[-30:]))
        # Outside the steps, a verb may only be telling the story; a label with a colon is an order anywhere.
        is_aside = topic in ("background", "verification")
        if forbidden or (is_aside and not has_colon):
            said = None
        around = f"{nearby} {block.lead} {block.section.title[:_NEARBY]}"
        maybe_new = said == "create" or (not said and any(pattern.search(around) for pattern in _NEW))
        passive = not said and (forbidden or is_aside or bool(words.ONLY_RUNS.search(nearby)))
        may_edit = bool(said) or any(pattern.search(f"{nearby} {block.lead}") for pattern in _EDITS)
        may_delete = said == "delete" or (not said and any(pattern.search(nearby) for pattern in _REMOVES))
        yield from (Mention(path, number, said, maybe_new, passive, may_edit, may_delete) for path in paths)


def _label(text: str) -> Intent | None:
    """The verb that `text` ends on, as in "Files to modify:" or "Delete the"."""
    tail = text[-60:]
    for intent, pattern in words.INTENTS.items():
        if any(
            _FILLER.fullmatch(tail, found.end()) and "." not in tail[found.end() :] for found in pattern.finditer(tail)
        ):
            return None if words.TENTATIVE.search(tail) or words.NEGATION.search(tail) else intent
    return None


def _paths(found: re.Match[str], labelled: bool) -> Iterator[str]:
    link = found["spaced"] or found["link"]
    text = _LOCATOR.sub("", (unquote(link) if link else found["code"] or found["bare"]).strip())
    if braces := _BRACES.search(text):
        spellings = [text.replace(braces[0], choice.strip(), 1) for choice in braces[1].split(",")]
    else:
        spellings = [text]
    for spelling in spellings:
        if _EXTENSION.search(spelling):
            spelling = spelling.replace("\\", "/")
        path = spelling.removeprefix("./")
        if _NOT_A_PATH.search(path) or not path.strip("./"):
            continue
        name = path.rpartition("/")[2]
        is_file = bool(_EXTENSION.search(name)) or name in _PLAIN_NAMES
        if " " in path and (not is_file or " -" in path or (_PROGRAM.match(spelling) and not (labelled or link))):
            continue  # a command, or a phrase
        if is_file or "/" in path:
            yield path
