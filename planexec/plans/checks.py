"""The checks that a plan labels. A command among prose is for the cold reader to find."""

import inspect
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from planexec.plans import xml_tasks
from planexec.plans.outline import Block, Outline, Span, covers, split_checkbox

_SHELLS = ("sh", "bash", "shell", "zsh", "console")
# "Check:", "**Verify:**", "**Verification**:"
_LABEL = re.compile(r"\s*[*_]{0,3}(?P<word>check|verify|verification)[*_]{0,3} ?[:：][*_]{0,3}\s*", re.IGNORECASE)
_CODE = re.compile(r"``(?:[^`]|`(?!`))+``|`[^`]+`")
# "`a`", "`a` passes", "run `a`, then `b`."
_COMMANDS = re.compile(
    rf"(?:[Rr]un )?(?:(?:{_CODE.pattern})(?:[\s,;.&]|and |then |passes|succeeds|(?:should|must) pass)*)+"
)
_REMARK_OPENERS = ("(", "—", "–", "-")
_PATH_OR_SYMBOL = re.compile(r"\S*[./(]\S*")  # `src/a.py`, `docs/`, `total()`
_PROGRAM = re.compile(r"\S*/\S+\.sh|(?:\./|bin/|scripts?/)[^\s.]*[^\s./]")  # `ci/check.sh`, `./gradlew`, `bin/test`
_FENCE = re.compile(r"```\w*\n(?P<text>.*)```", re.DOTALL)
_OPTION_OR_PATH = re.compile(r"-+\w|\S*[./]\w")

_SETUP = re.compile(r"(?:cd|export|source|\.) [^;&|]+")
_CD = re.compile(r"cd [^;&|]+ && ")
_LONGEST_SETUP = 1000
_SPANS_LINES = re.compile(
    r"""
      ^[ ]*(?:for|while|until|if|case|set)[ ]
    | <<                 # a here-document
    | [{(|&][ ]*$        # a line that goes on
    | ^[ ]*\w+=\S*$      # a variable for later lines
    """,
    re.MULTILINE | re.VERBOSE,
)
# What would reach past an `&&`: a looser operator, or a change to the shell's own state.
_NEEDS_SUBSHELL = re.compile(r";|\|\||(?<![&>])&(?![&>])|(?:^|&& *)(?:cd|export|set|exit|exec|source|\.) ")
_BEFORE_BLOCKS = "set -e\n(\n"
_BETWEEN_BLOCKS = "\n)\n(\n"
_AFTER_BLOCKS = "\n)"


class PlanCheck(NamedTuple):
    command: str
    line: int
    is_firm: bool = False
    """It was written for planexec: by our planner, or after `Check:`. Other tools' checks may be set aside."""
    step: int | None = None
    """None for a check of the whole plan."""


def find_checks(outline: Outline, tasks: Sequence[Span], *, by_planexec: bool) -> list[PlanCheck]:
    """Return the labelled checks of a plan with these XML tasks. `by_planexec` says that our planner wrote it."""
    checks = [check for task in tasks for check in _in_task(task, outline)]
    verification_lines = xml_tasks.lines_of(outline, "verification")
    for block in outline.blocks:
        if block.section.topic == "excluded" or covers(tasks, block.line):
            continue
        is_verification = block.section.topic == "verification" or block.line in verification_lines
        if block.kind == "code":
            checks += _in_fence(block, is_verification, by_planexec)
        elif block.kind == "text":
            checks += _in_paragraph(block, is_verification, by_planexec)
    return checks


def unread_checks(outline: Outline, checks: Sequence[PlanCheck]) -> list[int]:
    """Return the lines that say "Check:" and have code, of which no check was made."""
    lines_of_checks = {check.line for check in checks}
    unread = []
    for block in outline.blocks:
        if block.kind != "text" or block.section.topic == "excluded":
            continue
        _, text = split_checkbox(block.text)
        for number, line in enumerate(text.split("\n"), block.line):
            label = _LABEL.match(line)
            if label and label["word"].lower() == "check" and "`" in line and number not in lines_of_checks:
                unread.append(number)
    return unread


def _in_fence(block: Block, is_verification: bool, by_planexec: bool) -> list[PlanCheck]:
    _, lead = split_checkbox(block.lead)
    is_labelled = bool(_LABEL.fullmatch(lead))
    # In other people's plans, a fence with no language is as likely to hold the expected output.
    is_shell = block.language in _SHELLS or (not block.language and (is_labelled or by_planexec))
    if not is_shell or not (is_labelled or is_verification):
        return []
    return [PlanCheck(command, block.line, by_planexec) for command in _commands_of_script(block.text)]


def _in_paragraph(block: Block, is_verification: bool, by_planexec: bool) -> Iterator[PlanCheck]:
    _, text = split_checkbox(block.text)
    # A label with nothing after it stands for the next line, or for each item of the list below it.
    is_below_label = bool(_LABEL.fullmatch(block.lead))
    for number, line in enumerate(text.split("\n"), block.line):
        label = _LABEL.match(line)
        if label:
            is_firm = by_planexec or label["word"].lower() == "check"
            # Our planner is told what a check is, so a remark that it sets apart changes nothing.
            commands = _commands_in_backticks(line[label.end() :], may_have_remark=by_planexec)
            yield from (PlanCheck(command, number, is_firm) for command in commands)
        elif is_below_label or (by_planexec and is_verification):
            yield from (PlanCheck(command, number, by_planexec) for command in _commands_in_backticks(line))
        is_below_label = bool(_LABEL.fullmatch(line))


def _commands_in_backticks(text: str, *, may_have_remark: bool = False) -> list[str]:
    """Return the commands that a text consists of. Other words could say that one is to fail, so they rule it out."""
    found = _COMMANDS.match(text)
    if not found:
        return []
    rest = text[found.end() :]
    if rest and not (may_have_remark and rest.startswith(_REMARK_OPENERS)):
        return []
    commands = [_without_backticks(code) for code in _CODE.findall(found[0])]
    return [command for command in commands if _may_be_a_command(command)]


def _may_be_a_command(code: str) -> bool:
    return bool(code) and (bool(_PROGRAM.fullmatch(code)) or not _PATH_OR_SYMBOL.fullmatch(code))


def _without_backticks(code: str) -> str:
    width = 2 if code.startswith("``") else 1
    return code[width:-width].strip()


def _in_task(task: Span, outline: Outline) -> Iterator[PlanCheck]:
    automated = xml_tasks.children(outline, task.lines, "automated")
    for element in automated or xml_tasks.children(outline, task.lines, "verify"):
        text = inspect.cleandoc(xml_tasks.unescape(element.text)).strip()
        for command in _commands_of_element(text, is_automated=bool(automated)):
            yield PlanCheck(command, element.line)


def _commands_of_element(text: str, *, is_automated: bool) -> list[str]:
    """Return the commands of an `<automated>`, or of a `<verify>` that holds nothing else."""
    fence = _FENCE.fullmatch(text)
    if fence:
        return _commands_of_script(fence["text"])
    if "`" in text:
        return _commands_in_backticks(text)
    if not is_automated:
        return [text] if _is_plainly_a_command(text) else []
    if text.startswith("MISSING"):
        return []  # GSD's word for a test that nobody has written yet
    return _commands_of_script(text)


def _is_plainly_a_command(text: str) -> bool:
    """Tell `pytest -q a.py` from a sentence: it has an option, and ends in an option or a path."""
    program, option, arguments = text.partition(" -")
    if "\n" in text or not option or not program[:1].islower():
        return False
    words = f"-{arguments}".split()
    has_phrase = any(word.isalpha() and following.isalpha() for word, following in pairwise(words))
    return not has_phrase and all(_OPTION_OR_PATH.match(word) for word in (words[0], words[-1]))


def _commands_of_script(text: str) -> list[str]:
    """Return each line as a command that can run alone, or the text as one script if its lines cannot run apart."""
    if _SPANS_LINES.search(text) or _has_open_quote(text):
        return [f"set -e\n{text.strip()}"]
    commands = []
    setup = ""  # each command gets a shell of its own, and needs the `cd` and `export` lines above it
    for command in _typed_lines(text):
        if _SETUP.fullmatch(command) and len(setup) < _LONGEST_SETUP:
            setup += f"{command} && "
            continue
        # Authors repeat `cd web &&` on each line as often as they rely on the one above.
        if command.startswith("cd ") and not command.startswith("cd .."):
            setup = _CD.sub("", setup)
        commands.append(setup + command)
        moved = _CD.match(command)
        if moved and len(setup) < _LONGEST_SETUP:
            setup += moved[0]
    return commands


def _has_open_quote(text: str) -> bool:
    uncommented = [line for line in text.split("\n") if "#" not in line]
    return any(line.count("'") % 2 or line.count('"') % 2 for line in uncommented)


def _typed_lines(text: str) -> Iterator[str]:
    """Yield the lines of a script without comments, and without the output if it shows a `$` prompt."""
    lines = [line.strip() for line in text.replace("\\\n", " ").split("\n")]
    prompted = [line.removeprefix("$ ") for line in lines if line.startswith("$ ")]
    for line in prompted or lines:
        has_quotes = "'" in line or '"' in line
        if not has_quotes:
            line = line.partition(" #")[0].strip()
        if line and not line.startswith("#"):
            yield line


def join_commands(commands: Sequence[str]) -> str:
    """Return one command that passes only if all of `commands` do, each as if it ran alone."""
    if len(commands) == 1:
        return commands[0]
    # Before an `&&`, even a subshell ignores `set -e`; and a comment would swallow its closing parenthesis.
    if any("\n" in command or " #" in command for command in commands):
        return _BEFORE_BLOCKS + _BETWEEN_BLOCKS.join(commands) + _AFTER_BLOCKS
    return " && ".join(_enclosed(command) for command in commands)


def split_blocks(command: str) -> list[str]:
    """Return the commands that `join_commands` put in a block each, or nothing for any other command."""
    if not (command.startswith(_BEFORE_BLOCKS) and command.endswith(_AFTER_BLOCKS)):
        return []
    blocks = command.removeprefix(_BEFORE_BLOCKS).removesuffix(_AFTER_BLOCKS).split(_BETWEEN_BLOCKS)
    return blocks if len(blocks) > 1 else []


def _enclosed(command: str) -> str:
    if _NEEDS_SUBSHELL.search(command):
        return f"( {command} )" if command.startswith("(") else f"({command})"
    return command
