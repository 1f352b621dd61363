"""Finds the command that a plan gives as a step's own check, as in "Check: `pytest -q tests/test_price.py`".

Such a check can hold its step back, so no other command counts: a first step may well write a failing test.
"""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from planexec.plans import bare_commands, expected_failures, shell
from planexec.plans.commands import is_shell
from planexec.plans.expected_failures import warns_against_command
from planexec.plans.marks import split_checkbox
from planexec.plans.outline import Block, Outline
from planexec.plans.reliable_commands import Context, holds_despite, reliable_part
from planexec.plans.shapes import xml_tasks
from planexec.plans.shapes.span import Span
from planexec.plans.vocabulary import TOLERATES_FAILURE

# "Check:", "**Verify:**", "**Verification**:"
_LABEL = re.compile(r"\s*[*_]{0,3}(?P<word>check|verify|verification)[*_]{0,3} ?[:：][*_]{0,3}\s*", re.IGNORECASE)
_RUN_LABEL = re.compile(r"\W*run[*_]*:", re.IGNORECASE)
_CODE = re.compile(r"``(?P<double>(?:[^`]|`(?!`))+)``|`(?P<single>[^`]+)`")
_JOINING_WORDS = re.compile(r"(?:[\s,;.&]|\b(?:and|then|run)\b)*", re.IGNORECASE)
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
    if not by_planexec and leaves_tests_failing(span, outline):
        return [quote for quote in found if not quote.is_guess]
    return found


def leaves_tests_failing(span: Span, outline: Outline) -> bool:
    """Tell whether a step is the first half of test-driven work."""
    descriptions = [span.title.partition("\n")[0]]
    if span.kind == "xml":
        descriptions.append(xml_tasks.text_of(outline, span, "done"))
    return any(expected_failures.leaves_tests_failing(text) for text in descriptions)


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
    return bool(_LABEL.match(words)) and "`" not in words and not warns_against_command(words, following)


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
        if is_labelled and not warns_against_command(words, next_line):
            is_exact = bool(label and label["word"].lower() == "check" and _CODE.fullmatch(words.rstrip(". ")))
            yield from _in_line(words, block.line + index, is_trusted=by_planexec or is_exact)
        label_above = _LABEL.fullmatch(line)


def _in_line(words: str, line: int, *, is_trusted: bool) -> Iterator[Quote]:
    """Yield the commands after a label. Trust reaches only those that come before any prose."""
    has_prose = not _JOINING_WORDS.fullmatch(_CODE.sub("", words))
    position = 0
    for found in _CODE.finditer(words):
        if not _JOINING_WORDS.fullmatch(words, position, found.start()):
            is_trusted = False
        position = found.end()
        code = _code_of(found)
        if _PATH_OR_SYMBOL.fullmatch(code) and " " not in code:
            continue
        could_be_a_command = not has_prose or _PROGRAM_AND_ARGUMENTS.match(code)
        if code and ((is_trusted and could_be_a_command) or shell.looks_like_a_check(code)):
            yield Quote([shell.portable(code)], line, found[0], is_guess=not is_trusted)


def _code_of(backticks: re.Match[str]) -> str:
    return (backticks["double"] or backticks["single"]).strip()


def _in_verify_elements(span: Span, outline: Outline) -> Iterator[Quote]:
    automated = xml_tasks.children(outline, span.lines, "automated")
    outcome = f"{span.title}\n{xml_tasks.text_of(outline, span, 'done')}"
    context = Context(is_automated=bool(automated), may_expect_no_match=expected_failures.speaks_of_absence(outcome))
    for element in automated or xml_tasks.children(outline, span.lines, "verify"):
        yield from _in_element(element, context)


def _in_element(element: xml_tasks.Element, context: Context) -> list[Quote]:
    """Return the checks of an element, which may hold a fence, lines with backticks, or bare commands."""
    text = xml_tasks.unescape(element.text)
    unquoted = shell.mask_quotes(text)
    if expected_failures.MEANT_TO_FAIL.search(unquoted) or text.strip().startswith("MISSING"):
        return []
    may_expect_no_match = context.may_expect_no_match or expected_failures.speaks_of_absence(unquoted)
    bare_context = context._replace(may_expect_no_match=may_expect_no_match)
    if "`" not in unquoted and not TOLERATES_FAILURE.search(unquoted):
        commands = bare_commands.checks_in_text(text, bare_context)
        if commands:
            return [Quote(commands, element.line, element.text)]

    checks: list[Quote] = []
    assertions: list[Quote] = []
    if "```" in text:
        checks.append(Quote(shell.checks_in_fence(text), element.line, element.text))
        assertions.append(Quote(bare_commands.assertions_in_fences(text, bare_context), element.line, element.text))
    for line, words in enumerate(text.split("\n"), element.line):
        if warns_against_command(words):
            continue
        checks += _in_line(words, line, is_trusted=False)
        assertions += _assertions_in_line(words, line, context)
    # Among prose, a `grep` or a `cat` is often only there to be looked at. It counts where there is nothing better.
    return checks if as_command(checks) else assertions


def _assertions_in_line(words: str, line: int, context: Context) -> Iterator[Quote]:
    """Yield the assertions that a line has in backticks, unless its prose may expect them to fail."""
    prose = expected_failures.without_code(words)
    if not _JOINING_WORDS.fullmatch(prose):
        context = context._replace(is_automated=False)
    for found in _CODE.finditer(words):
        code = _code_of(found)
        is_an_assertion = _PROGRAM_AND_ARGUMENTS.match(code) and reliable_part(code, context) == code
        if is_an_assertion and holds_despite(prose, code):
            yield Quote([shell.portable(code)], line, found[0])
