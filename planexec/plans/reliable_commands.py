"""Decides how much of a command in an XML task has an exit code that says whether the task is done."""

import re
from typing import NamedTuple

from planexec.plans import shell
from planexec.plans.expected_failures import speaks_of_absence

_OPERATOR = re.compile(r" *(?:&&|\|\||;|\n) *")
_ASSERTION = re.compile(
    r"""
    (?:![ ])?
    (?: (?:test|\[\[?) [ ] [-!$_]
      | (?:ls|cat|head|wc|file|jq|diff|cmp) [ ] .*[./]
      | (?:echo|exit|true|false) (?:[ ]|$)
      | (?:\w+=\S+[ ])* (?:(?:uv|poetry)[ ]run[ ]|\S+/)? (?:python3?[ ]-c|node[ ]-e) [ ] _++ (?![ ][^\W\d])
      | (?:node[ ]--check|(?:ba)?sh[ ]-n|php[ ]-l) [ ]
      | \w+=\S+$
      | [a-z.]\S* [ ] .* --dry-run $
    )
    """,
    re.VERBOSE,
)
_SEARCH = re.compile(r"(?:! )?(?:grep|rg) ")
_QUIET_SEARCH = re.compile(r"(?:grep|rg) (?:[^|]* )?-[a-zA-Z]*q[^|]*$|^! ")
_SEARCH_FOR_SUCCESS = re.compile(r"\| *grep (?!-\w*v).*\bpassed\b")  # `vitest run | grep passed`
_LOOKS_FOR_SOMETHING = re.compile(r"\b(?:grep|rg|ls|cat|head|wc|file|test|jq) |\[ ")
_SAYS_ALL_BY_ITS_EXIT_CODE = re.compile(r"(?:! )?(?:grep -[a-zA-Z]*q|test -|(?:ba)?sh -n |node --check |php -l )")
_IN_THE_BACKGROUND = re.compile(r" & ")
_NEEDS_MORE_THAN_FILES = re.compile(
    r"""
      \b (?:curl|wget|ssh|psql|redis-cli|kubectl|aws|gcloud|gh|localhost) [ :/]
    | \b git [ ] (?!check-ignore|grep)    # GSD commits after each task, and planexec does not
    | \b docker (?:[ -]compose)? [ ] (?:\S+[ ])*? (?:exec|ps|logs|inspect) \b
    """,
    re.VERBOSE,
)
_HAS_SIDE_EFFECTS = re.compile(
    r"(?:^|[|(] *|xargs )(?:rm|mv|cp|kill|pkill|open|sleep) |\b(?:preview|clean|seed|apply)(?: |$)|\bsed -i"
)
_SPEAKS_OF_RAISING = re.compile(r"\b(?:raises?|throws?|errors out|rejects?)\b", re.IGNORECASE)


class Context(NamedTuple):
    """What the rest of a task says about its commands."""

    is_automated: bool
    """They are in `<automated>`, so their author means them as checks, whatever their programs."""
    may_expect_no_match: bool
    """A search that finds nothing may be a success."""


def reliable_part(command: str, context: Context) -> str | None:
    """Return the command if its exit code can be relied on. Of a chain of `&&`, return as much of its start as can."""
    masked = shell.mask_quotes(command)
    if _IN_THE_BACKGROUND.search(masked):
        return None
    operators = list(_OPERATOR.finditer(masked))
    starts = [0, *(operator.end() for operator in operators)]
    ends = [*(operator.start() for operator in operators), len(masked)]
    has_asserted = False
    reliable_end = 0
    for start, end in zip(starts, ends, strict=True):
        part = masked[start:end].strip("() ")
        # An author who puts an operator after a search has thought of its exit code.
        is_last = end == len(masked)
        if is_last and context.may_expect_no_match and _ends_in_a_loud_search(part):
            break
        if not _can_judge(part, command[start:end], context):
            break
        if not shell.is_setup(part) and not part.startswith("echo"):
            has_asserted = True
        reliable_end = end

    is_whole = reliable_end == len(masked)
    is_a_plain_chain = "(" not in masked and all("&&" in operator[0] for operator in operators)
    if not has_asserted:
        return None
    if is_whole:
        return command
    if is_a_plain_chain and context.is_automated:
        # Without the rest of its chain, an unknown program may be no more than a preparation.
        return reliable_part(command, context._replace(is_automated=False))
    return command[:reliable_end] if is_a_plain_chain else None


def holds_despite(prose: str, command: str) -> bool:
    """Tell whether an assertion is still meant to succeed, given the words beside it."""
    if _SPEAKS_OF_RAISING.search(prose):
        return False
    return not (_LOOKS_FOR_SOMETHING.search(command) and speaks_of_absence(prose))


def prints_nothing_to_read(command: str) -> bool:
    """Tell whether a command, such as `grep -q` or `test -f`, can only be meant for its exit code."""
    return bool(_SAYS_ALL_BY_ITS_EXIT_CODE.match(command))


def _can_judge(masked: str, written: str, context: Context) -> bool:
    """Tell whether one part of a chain may be in a check."""
    if _SEARCH.match(masked):
        return not _NEEDS_MORE_THAN_FILES.search(masked)  # its pattern may say anything
    if _NEEDS_MORE_THAN_FILES.search(written):
        return False
    if _SEARCH_FOR_SUCCESS.search(written):
        masked = masked.partition("|")[0].rstrip()
    if shell.is_setup(masked) or shell.looks_like_a_check(masked) or _ASSERTION.match(masked):
        return True
    return context.is_automated and not shell.is_unfit(masked) and not _HAS_SIDE_EFFECTS.search(masked)


def _ends_in_a_loud_search(part: str) -> bool:
    """Tell whether a command ends in a search that prints its matches, for a person to read."""
    last_in_pipe = part.rpartition("|")[2].strip()
    return bool(_SEARCH.match(last_in_pipe)) and not _QUIET_SEARCH.search(part)
