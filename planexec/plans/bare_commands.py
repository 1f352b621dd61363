"""Reads commands that stand in no backticks or fence, as in `<verify>npm run build succeeds</verify>`.

Where such a command ends is a guess, and so is whether its exit code is what was meant. In doubt, it is no check.
"""

import re

from planexec.plans import shell

_QUOTED = re.compile(r"""\\.|'[^']*'|"(?:[^"\\]|\\.)*"|\$\([^()]*\)""", re.DOTALL)
_OPENING_WORDS = re.compile(r"^[ \t]*(?:[-*] |\d+\. )?(?:Run:? )?", re.MULTILINE)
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
    (?: (?:test|\[\[?) [ ] [-!"$x]
      | (?:ls|cat|head|wc|file|jq|diff|cmp) [ ] .*[./]
      | (?:echo|exit|true|false) (?:[ ]|$)
      | (?:\w+=\S+[ ])* (?:(?:uv|poetry)[ ]run[ ]|\S+/)? (?:python3?[ ]-c|node[ ]-e) [ ] x
      | (?:node[ ]--check|(?:ba)?sh[ ]-n|php[ ]-l) [ ]
      | \w+=\S+$
    )
    """,
    re.VERBOSE,
)
_SEARCH = re.compile(r"(?:! )?(?:grep|rg) ")
_QUIET_SEARCH = re.compile(r"(?:grep|rg) (?:[^|]* )?-[a-zA-Z]*q[^|]*$|^! ")


def checks_in_text(text: str, *, may_expect_no_match: bool = True) -> list[str]:
    """Return the checks in a text. With `may_expect_no_match`, a search that finds nothing may be a success."""
    text = _OPENING_WORDS.sub("", text.strip())
    masked = mask(text)
    if "\n" not in masked:
        lines = [shell.FenceLine("", text)]
    elif shell.is_a_script(masked):
        return []
    else:
        lines = list(shell.fence_lines(text))

    checks = []
    for line in lines:
        check = _check_in_line(line.command, may_expect_no_match)
        if check:
            checks.append(line.setup + shell.portable(check))
    return checks


def mask(command: str) -> str:
    """Return a command of the same length, with an x for each character that is quoted."""
    return _QUOTED.sub(lambda quoted: "x" * len(quoted[0]), command)


def _check_in_line(line: str, may_expect_no_match: bool) -> str | None:
    masked = mask(line).partition(" #")[0].rstrip()
    prose = _PROSE_BEGINS.search(masked)
    if prose:
        command = line[: prose.start()]
        is_check = shell.looks_like_a_check(command) and not _QUALIFIES.search(line, prose.start())
        return command if is_check else None
    if _ENDS_IN_WORDS.search(masked) or "'" in masked or '"' in masked:
        return None
    return _assertions(line[: len(masked)], masked, may_expect_no_match)


def _assertions(command: str, masked: str, may_expect_no_match: bool) -> str | None:
    """Return a command whose exit code can be relied on or, of a chain of `&&`, as much as can."""
    operators = list(_OPERATOR.finditer(masked))
    starts = [0, *(operator.end() for operator in operators)]
    ends = [*(operator.start() for operator in operators), len(masked)]
    has_asserted = False
    sound_end = 0
    for start, end in zip(starts, ends, strict=True):
        part = masked[start:end].strip("() ")
        # An author who puts an operator after a search has thought of its exit code.
        is_search_plain = end < len(masked) or not may_expect_no_match
        is_setup = shell.is_setup(part)
        if _NEEDS_MORE_THAN_FILES.search(command, start, end) or not (is_setup or _asserts(part, is_search_plain)):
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
