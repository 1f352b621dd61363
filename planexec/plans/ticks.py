"""Writes into a plan which of its steps are done, and changes no other byte."""

import codecs
import re
from collections import defaultdict, deque
from collections.abc import Collection, Iterator
from typing import NamedTuple

from planexec.errors import Invalid
from planexec.files import decode
from planexec.plans.document import Plan
from planexec.plans.listing import parse_like
from planexec.plans.outline import Mark
from planexec.plans.steps import Step
from planexec.plans.titles import own_words

_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n|\Z)")


class _Edit(NamedTuple):
    mark: Mark
    text: str


def mark_steps(data: bytes, original: Plan, done: Collection[str]) -> bytes:
    """Return a plan's file with the steps named in `done` ticked, and the other open steps of `original` open.

    `data` may have been edited since `original` was read, and a model may have ticked steps that did not pass.
    """
    try:
        current = parse_like(decode(data, "the plan"), original)
    except Invalid:
        return data
    was_open = {step.name: step for step in original.steps if not step.ticked}
    done_names = set(done)
    edits: list[_Edit] = []
    for step in current.steps:
        if step.name not in was_open:
            continue
        if step.name in done_names:
            edits += _tick(step)
        else:
            edits += _take_back(step, was_open[step.name])
    return _apply(edits, data)


def _tick(step: Step) -> Iterator[_Edit]:
    for mark in step.marks:
        if mark.done_text and not mark.is_done:
            yield _Edit(mark, mark.done_text)


def _take_back(step: Step, original: Step) -> Iterator[_Edit]:
    """Put each mark that has come to say done back as it was."""
    earlier: dict[str, deque[Mark]] = defaultdict(deque)
    for mark in original.marks:
        earlier[_subject(mark)].append(mark)
    for mark in step.marks:
        namesakes = earlier[_subject(mark)]
        before = namesakes.popleft() if namesakes else None
        if not mark.is_done:
            continue
        if before is None:
            yield _Edit(mark, mark.open_text)
        elif not before.is_done:
            yield _Edit(mark, before.text)


def _subject(mark: Mark) -> str:
    return own_words(mark.subject) or mark.subject


def _apply(edits: list[_Edit], data: bytes) -> bytes:
    edits_by_line: dict[int, list[_Edit]] = defaultdict(list)
    for edit in sorted(edits, key=lambda edit: edit.mark.column):
        edits_by_line[edit.mark.line].append(edit)
    pieces = []
    for number, line in enumerate(_LINE.findall(data.decode("utf-8-sig")), 1):
        position = 0
        for mark, text in edits_by_line.get(number, ()):
            pieces += [line[position : mark.column], text]
            position = mark.column + len(mark.text)
        pieces.append(line[position:])
    encoding = "utf-8-sig" if data.startswith(codecs.BOM_UTF8) else "utf-8"
    return "".join(pieces).encode(encoding)
