"""Reads commands that stand in no backticks or fence, as in `<verify>npm run build succeeds</verify>`.

Where such a command ends is a guess, and so is whether its exit code is what was meant. In doubt, it is no check.
"""

import re
import textwrap
from typing import NamedTuple

from planexec.plans import shell

_APOSTROPHE = re.compile(r"(?<=[a-z])'(?=[a-z])")
_QUOTED = re.compile(r"""\\.|(?<![a-z])'[^']*'|"(?:[^"\\]|\\.)*"|\$\([^()]*\)""", re.DOTALL)
_OPENING_WORDS = re.compile(r"^[ \t]*(?:[-*] |\d+\. )?(?:Run:? )?", re.MULTILINE)
_SENTENCE_END = re.compile(r"(?<=[a-z])\. ")
_LONGEST_TEXT = 10_000
_QUOTED_NEWLINE = "\0"
"""Stands for a line break in quotes, while a text is divided into commands."""
_PROSE_BEGINS = re.compile(
    r"""
      [ ] (?: passes|succeeds?|should|must|shows|returns|exits|completes|compiles|builds|runs|works|outputs|prints
            | reports|produces|confirms|finds|is|are|has|with|without|and|or|to|in|from|for|still|green|clean$
          ) (?![^\s,.;:])
    | [ ] (?: - | -> | => ) [ ]
    | (?<![&|;!]) [ ] \(          # "(0 errors)", but no subshell
    | (?<=\w) [.,] (?:[ ]|$)      # the end of a clause
    | [ ] [^\x00-\x7f]            # a dash, an arrow or another language
    """,
    re.VERBOSE,
)
_QUALIFIES = re.compile(r"\b(?:in|from|inside|except|if|fails?)\b")  # "passes in web/"
_ENDS_IN_WORDS = re.compile(r" (?:build|tests?|lint|check|\S*[./-]\S*)(?: (?!src|tests?|lib|app|run|build)[a-z]+){2,}$")
_NEEDS_MORE_THAN_FILES = re.compile(r"\b(?:curl|wget|ssh|psql|localhost)\b|\$\((?:git|docker) ")
_OPERATOR = re.compile(r" *(?:&&|\|\||;) *")
_ASSERTION = re.compile(
    r"""
    (?:![ ])?
    (?: (?:test|\[\[?) [ ] [-!$_]
      | (?:ls|cat|head|wc|file|jq|diff|cmp) [ ] .*[./]
      | (?:echo|exit|true|false) (?:[ ]|$)
      | (?:\w+=\S+[ ])* (?:(?:uv|poetry)[ ]run[ ]|\S+/)? (?:python3?[ ]-c|node[ ]-e) [ ] _
      | (?:node[ ]--check|(?:ba)?sh[ ]-n|php[ ]-l) [ ]
      | \w+=\S+$
    )
    """,
    re.VERBOSE,
)
_OWN_SCRIPT = re.compile(r"(?:(?:npm|pnpm|yarn|bun) run|make|just) (?!preview|clean|run)|\./")
_SEARCH = re.compile(r"(?:! )?(?:grep|rg) ")
_QUIET_SEARCH = re.compile(r"(?:grep|rg) (?:[^|]* )?-[a-zA-Z]*q[^|]*$|^! ")


class Reading(NamedTuple):
    """What the rest of a task says about how to read its commands."""

    is_automated: bool
    """The text is given as a command that checks, so any of the project's own scripts is one."""
    may_expect_no_match: bool
    """A search that finds nothing may be a success."""


def checks_in_text(text: str, reading: Reading) -> list[str]:
    """Return the checks in a text of commands, of prose, or of both."""
    if len(text) > _LONGEST_TEXT:
        return []
    text = _QUOTED.sub(_on_one_line, text.strip())
    if shell.is_a_script(_APOSTROPHE.sub("", mask(text))):
        return []
    for sentence_end in _SENTENCE_END.finditer(mask(text)):
        text = f"{text[: sentence_end.start()]}.\n{text[sentence_end.end() :]}"

    checks = []
    for line in shell.fence_lines(_OPENING_WORDS.sub("", text)):
        check = _check_in_line(line.command, reading)
        if check:
            checks.append(line.setup + check.replace(_QUOTED_NEWLINE, "\n"))
    return checks


def _on_one_line(quoted: re.Match[str]) -> str:
    """Return a quoted script without the indentation of the plan around it, which Python would refuse."""
    if quoted[0] == "\\\n":
        return " "
    first_line, newline, rest = quoted[0].partition("\n")
    if len(first_line) == 1:
        rest = textwrap.dedent(rest[:-1]) + rest[-1:]
    return f"{first_line}{newline}{rest}".replace("\n", _QUOTED_NEWLINE)


def mask(command: str) -> str:
    """Return a command of the same length, with an underscore for each character that is quoted."""
    return _QUOTED.sub(lambda quoted: "_" * len(quoted[0]), command)


def _check_in_line(line: str, reading: Reading) -> str | None:
    masked = mask(line).partition(" #")[0].rstrip()
    prose = _PROSE_BEGINS.search(masked)
    if prose:
        command = line[: prose.start()]
        is_check = shell.looks_like_a_check(command) and not _QUALIFIES.search(line, prose.start())
        return command if is_check else None
    if _ENDS_IN_WORDS.search(masked) or "'" in masked or '"' in masked:
        return None
    return _assertions(line[: len(masked)], masked, reading)


def _assertions(command: str, masked: str, reading: Reading) -> str | None:
    """Return a command whose exit code can be relied on or, of a chain of `&&`, as much as can."""
    operators = list(_OPERATOR.finditer(masked))
    starts = [0, *(operator.end() for operator in operators)]
    ends = [*(operator.start() for operator in operators), len(masked)]
    has_asserted = False
    sound_end = 0
    for start, end in zip(starts, ends, strict=True):
        part = masked[start:end].strip("() ")
        # An author who puts an operator after a search has thought of its exit code.
        is_search_plain = end < len(masked) or not reading.may_expect_no_match
        is_setup = shell.is_setup(part)
        is_own_script = reading.is_automated and _OWN_SCRIPT.match(part) and not shell.is_unfit(part)
        is_sound = is_setup or is_own_script or _asserts(part, is_search_plain)
        if not is_sound or _NEEDS_MORE_THAN_FILES.search(command, start, end):
            break
        has_asserted = has_asserted or not (is_setup or part.startswith("echo"))
        sound_end = end

    is_a_plain_chain = "(" not in masked and all("&&" in operator[0] for operator in operators)
    if has_asserted and (sound_end == len(masked) or is_a_plain_chain):
        return command[:sound_end]
    return None


def _asserts(part: str, is_search_plain: bool) -> bool:
    if shell.looks_like_a_check(part):
        return True
    if not _SEARCH.match(part) and not _ASSERTION.match(part):
        return False
    ends_in_search = _SEARCH.match(part.rpartition("|")[2].strip())
    return not ends_in_search or is_search_plain or bool(_QUIET_SEARCH.search(part))
