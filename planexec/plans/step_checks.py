"""Finds the command that a plan gives as a step's own check, as in "Check: `pytest -q tests/test_price.py`".

Such a check can hold its step back, so no other command counts: a first step may well write a failing test.
"""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from planexec.plans import bare_commands, shell
from planexec.plans.commands import MEANT_TO_FAIL, expectation, is_shell
from planexec.plans.marks import split_checkbox
from planexec.plans.outline import Block, Outline
from planexec.plans.shapes import xml_tasks
from planexec.plans.shapes.span import Span
from planexec.plans.vocabulary import FORBIDS, TOLERATES_FAILURE

# "Check:", "**Verify:**", "**Verification**:"
_LABEL = re.compile(r"\s*[*_]{0,3}(?P<word>check|verify|verification)[*_]{0,3} ?[:：][*_]{0,3}\s*", re.IGNORECASE)
_RUN_LABEL = re.compile(r"\W*run[*_]*:", re.IGNORECASE)
_CODE = re.compile(r"``(?P<double>(?:[^`]|`(?!`))+)``|`(?P<single>[^`]+)`")
_JOINING_WORDS = re.compile(r"(?:[\s,;.&]|\b(?:and|then|run)\b)*", re.IGNORECASE)
_SAYS_IT_FAILS = re.compile(
    r"\b(?:fails?|non-?zero|(?:prints|finds|returns|matches) nothing|no (?:matches|output|results))\b", re.IGNORECASE
)
_SAYS_IT_PASSES = re.compile(r"\b(?:pass\w*|succeeds?|green|no longer|not|never|nothing fails)\b", re.IGNORECASE)
# "Write failing tests", "Pin the totals (RED)", "The new tests fail"
_LEAVES_TESTS_FAILING = re.compile(
    r"\bRED\b|(?i:\b(?:write|add|create) .{0,80}\bfailing\b|\btests? (?:\w+ ){0,2}fail\b)"
)
_MAKES_TESTS_PASS = re.compile(r"\b(?:green|pass(?:es|ing)?|implement|fix)\b", re.IGNORECASE)
_SPEAKS_OF_ABSENCE = re.compile(r"\b(?:0|zero|no|not|none|nothing|empty|removed?|deleted?|gone)\b", re.IGNORECASE)
# `src/a.py`, `docs/`, `total()`; but `./check.sh` and `./gradlew` are programs.
_PATH_OR_SYMBOL = re.compile(r"(?!\./(?:\S+\.sh|[^\s.]*[^\s./])$)\S*[./(]\S*")
# `grep -q x a.txt`, `! test -f a`, `CI=1 make`; not `x = 1`.
_PROGRAM_AND_ARGUMENTS = re.compile(r"[!(\[ ]*(?:\w+=\S* )*[\w./$\"-]+ (?![=<>+:])")


class Quote(NamedTuple):
    """Commands, and the words of the plan that give them."""

    commands: list[str]
    line: int
    text: str
    is_guess: bool = True
    """Neither our planner nor a plain `Check:` gives it."""


def find_step_check(span: Span, outline: Outline, *, by_planexec: bool) -> list[Quote]:
    """Return the parts of a step's own check. `by_planexec` says that planexec's planner wrote the plan."""
    if span.kind == "xml":
        quotes = _in_verify_elements(span, outline)
    else:
        first = bisect_left(outline.blocks, span.line, key=lambda block: block.line)
        last = bisect_left(outline.blocks, span.end, key=lambda block: block.line)
        quotes = _in_blocks(outline.blocks[first:last], by_planexec)
    found = [quote for quote in quotes if quote.commands]
    if not by_planexec and _leaves_tests_failing(span, outline):
        return [quote for quote in found if not quote.is_guess]
    return found


def _leaves_tests_failing(span: Span, outline: Outline) -> bool:
    """Tell whether a step is the first half of test-driven work."""
    descriptions = [span.title.partition("\n")[0]]
    if span.kind == "xml":
        descriptions.append(xml_tasks.text_of(outline, span, "done"))
    return any(_LEAVES_TESTS_FAILING.search(text) and not _MAKES_TESTS_PASS.search(text) for text in descriptions)


def as_command(quotes: Iterable[Quote]) -> str | None:
    """Return the one command that runs all the parts of a step's check."""
    commands = []
    for quote in quotes:
        commands += quote.commands
    if not commands:
        return None
    return shell.join_commands(list(dict.fromkeys(commands)))


def without_quotes(blocks: Sequence[Block], quotes: Iterable[Quote]) -> list[Block]:
    """Return the blocks with the steps' checks cut out, to be searched for files and for the whole plan's checks."""
    cuts: dict[int, list[str]] = defaultdict(list)
    for quote in quotes:
        for number, text in enumerate(quote.text.split("\n"), quote.line):
            cuts[number].append(text.strip())
    if not cuts:
        return list(blocks)
    remaining = []
    for block in blocks:
        lines = []
        for number, line in enumerate(block.text.split("\n"), block.line):
            for text in cuts.get(number, ()):
                line = line.replace(text, "", 1)
            lines.append(line)
        remaining.append(replace(block, text="\n".join(lines)))
    return remaining


def _in_blocks(blocks: Sequence[Block], by_planexec: bool) -> Iterator[Quote]:
    for index, block in enumerate(blocks):
        if block.section.topic == "excluded":
            continue
        following = "".join(other.text for other in blocks[index + 1 : index + 2])
        if block.kind == "text":
            yield from _in_paragraph(block, following, by_planexec)
        elif is_shell(block) and _introduces_a_check(block.lead, following):
            read = shell.all_in_fence if by_planexec else shell.checks_in_fence
            yield Quote(read(block.text), block.line, block.text, is_guess=not by_planexec)


def _introduces_a_check(lead: str, following: str) -> bool:
    """Tell whether the line before a fence is a label that has no command of its own."""
    _, words = split_checkbox(lead)
    return bool(_LABEL.match(words)) and "`" not in words and not _is_warned_against(words, following)


def _in_paragraph(block: Block, following: str, by_planexec: bool) -> Iterator[Quote]:
    _, text = split_checkbox(block.text)
    lines = text.split("\n")
    # A label with nothing after it stands for the next line, or for each item of the list below it.
    label_above = _LABEL.fullmatch(block.lead)
    for index, line in enumerate(lines):
        label = _LABEL.match(line)
        words = line[label.end() :] if label else line
        is_labelled = label or (label_above and not _RUN_LABEL.match(line))
        next_line = lines[index + 1] if index + 1 < len(lines) else following
        if is_labelled and not _is_warned_against(words, next_line):
            is_exact = bool(label and label["word"].lower() == "check" and _CODE.fullmatch(words.rstrip(". ")))
            yield from _in_line(words, block.line + index, is_trusted=by_planexec or is_exact)
        label_above = _LABEL.fullmatch(line)


def _is_warned_against(words: str, following: str) -> bool:
    """Tell whether the prose around a command says that it fails, or is not to be run."""
    prose = _CODE.sub(" ", words)
    if MEANT_TO_FAIL.search(expectation(following)) or FORBIDS.search(words.partition("`")[0]):
        return True
    if TOLERATES_FAILURE.search(prose):
        return True
    # "Fails before this step, and passes after it" describes a good check.
    says_it_fails = MEANT_TO_FAIL.search(prose) or _SAYS_IT_FAILS.search(prose)
    return bool(says_it_fails) and not _SAYS_IT_PASSES.search(prose)


def _in_line(words: str, line: int, *, is_trusted: bool) -> Iterator[Quote]:
    """Yield the commands after a label. Trust reaches only those that come before any prose."""
    has_prose = not _JOINING_WORDS.fullmatch(_CODE.sub("", words))
    position = 0
    for found in _CODE.finditer(words):
        if not _JOINING_WORDS.fullmatch(words, position, found.start()):
            is_trusted = False
        position = found.end()
        code = (found["double"] or found["single"]).strip()
        if _PATH_OR_SYMBOL.fullmatch(code) and " " not in code:
            continue
        could_be_a_command = not has_prose or _PROGRAM_AND_ARGUMENTS.match(code)
        if code and ((is_trusted and could_be_a_command) or shell.looks_like_a_check(code)):
            yield Quote([shell.portable(code)], line, found[0], is_guess=not is_trusted)


def _in_verify_elements(span: Span, outline: Outline) -> Iterator[Quote]:
    automated = xml_tasks.children(outline, span.lines, "automated")
    outcome = f"{span.title}\n{xml_tasks.text_of(outline, span, 'done')}"
    for element in automated or xml_tasks.children(outline, span.lines, "verify"):
        text = xml_tasks.unescape(element.text)
        unquoted = bare_commands.mask(text)
        may_expect_no_match = bool(_SPEAKS_OF_ABSENCE.search(f"{outcome}\n{unquoted}"))
        bare_checks = bare_commands.checks_in_text(text, bare_commands.Reading(bool(automated), may_expect_no_match))
        is_marked_up = "```" in text or "`" in unquoted or ("`" in text and not bare_checks)
        if MEANT_TO_FAIL.search(unquoted) or text.strip().startswith("MISSING"):
            continue
        if "```" in text:
            yield Quote(shell.checks_in_fence(text), element.line, element.text)
        if is_marked_up:
            for line, words in enumerate(text.split("\n"), element.line):
                if not _is_warned_against(words, following=""):
                    yield from _in_line(words, line, is_trusted=False)
        elif not TOLERATES_FAILURE.search(unquoted):
            yield Quote(bare_checks, element.line, element.text)
