"""Finds the commands by which a plan says that the whole of it can be verified.

Plans also hold commands that are meant to fail, that never exit, or that are listed as forbidden.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import zip_longest

from planexec.plans import shell
from planexec.plans.expected_failures import MEANT_TO_FAIL, expectation, without_code
from planexec.plans.outline import Block
from planexec.plans.vocabulary import FORBIDS, TOLERATES_FAILURE

_SHELLS = ("", "sh", "bash", "shell", "zsh", "console")
_CODE = re.compile(r"`([^`\n]{2,300})`")
_SAYS_RUN = re.compile(r"\b(?:run|verify|verification|test|check)\b|実行", re.IGNORECASE)
_NEARBY = 80


def find_commands(blocks: Sequence[Block], *, by_planexec: bool) -> list[str]:
    """Return the checks of the verification section, and those of the steps that it does not stand in for."""
    stated: list[str] = []
    scattered: list[str] = []
    for block, following in zip_longest(_with_indented_code(blocks), blocks[1:]):
        topic = block.section.topic
        if topic in ("excluded", "background") or not _may_hold_commands(block):
            continue
        if by_planexec and topic == "verification" and is_shell(block):
            stated += shell.all_in_fence(block.text)  # our planner is told to put nothing but checks here
        elif _is_warned_against(block, following):
            continue
        elif topic == "verification":
            stated += _checks_in(block)
        else:
            scattered += _checks_in(block)
    if by_planexec and stated:
        return list(dict.fromkeys(stated))
    # A final `pytest` stands in for each step's `pytest a.py`, but not for a step's `npm test`.
    programs = {shell.program(command) for command in stated}
    others = [command for command in scattered if shell.program(command) not in programs]
    return list(dict.fromkeys([*others, *stated]))


def is_shell(block: Block) -> bool:
    """Tell whether a block is code in a shell's language, or in none."""
    return block.kind == "code" and block.language in _SHELLS


def _with_indented_code(blocks: Sequence[Block]) -> Iterator[Block]:
    """Yield the blocks, with a bare command below "2. Run:" as code.

    Its author indented it by four spaces, which inside a list item is too few for Markdown.
    """
    previous = None
    for block in blocks:
        if previous and _continues_item(block, previous) and shell.checks_in_fence(block.text):
            lead = previous.text.rpartition("\n")[2]
            yield replace(block, kind="code", lead=lead)
        else:
            yield block
        previous = block


def _continues_item(block: Block, previous: Block) -> bool:
    """Tell whether a paragraph with no backticks follows a colon in the same list item."""
    if block.kind != "text" or block.item is None or block.item is not previous.item:
        return False
    return previous.text.endswith(":") and "`" not in block.text


def _may_hold_commands(block: Block) -> bool:
    if block.kind == "code":
        return is_shell(block)
    return "`" in block.text


def _is_warned_against(block: Block, following: Block | None) -> bool:
    expected = expectation(following.text) if following else ""
    is_meant_to_fail = MEANT_TO_FAIL.search(f"{block.lead}\n{block.text}\n{expected}")
    return bool(is_meant_to_fail or FORBIDS.search(block.lead))


def _checks_in(block: Block) -> Iterator[str]:
    if block.kind != "code":
        for line in block.text.split("\n"):
            yield from _checks_in_prose(line, is_verification=block.section.topic == "verification")
    elif block.section.topic or _SAYS_RUN.search(block.lead):
        yield from shell.checks_in_fence(block.text)


def _checks_in_prose(line: str, *, is_verification: bool) -> Iterator[str]:
    if TOLERATES_FAILURE.search(without_code(line)):
        return
    for found in _CODE.finditer(line):
        before = line[max(0, found.start() - _NEARBY) : found.start()]
        is_called_for = is_verification or _SAYS_RUN.search(before)
        command = found[1].strip()
        if is_called_for and not FORBIDS.search(before) and shell.looks_like_a_check(command):
            yield shell.portable(command)
