"""Tells from a plan's words that a command is meant to fail, or is not to be run."""

import re

from planexec.plans.vocabulary import FORBIDS, TOLERATES_FAILURE

_NEARBY = 80
_CODE = re.compile(r"``(?:[^`]|`(?!`))+``|`[^`]+`")
MEANT_TO_FAIL = re.compile(
    r"""
    (?:expect\w*|should|must|will|to[ ]verify|confirm)\b
    (?: (?!\b(?:no|not|never|none|nothing|zero|0|without|pass\w*)\b) [^.\n] ){1,25}    # a few words that deny nothing
    \b(?:fail|red\b)
    """,
    re.IGNORECASE | re.VERBOSE,
)
_SAYS_IT_FAILS = re.compile(
    r"""
      \b (?: fails? | non-?zero | (?:prints|finds|returns|matches)[ ]nothing | no[ ](?:matches|output|results)
           | fall(?:a|an|ar) | falh(?:a|am|ar) | échou\w+
         ) \b
    | 失[败敗]
    """,
    re.IGNORECASE | re.VERBOSE,
)
_SAYS_IT_PASSES = re.compile(r"\b(?:pass\w*|succeeds?|green|no longer|not|never|nothing fails)\b", re.IGNORECASE)
_LEAVES_TESTS_FAILING = re.compile(
    r"""
      (?<![A-Za-z]) (?:RED|FAIL(?:S|ED|ING)?) (?![A-Za-z])
    | (?i: \b(?:write|add|create) [ ] .{0,80} \bfailing\b
         | \bfailing [ ] (?:\w+[ ])? tests? [ ] (?:written|exist|added|created)
         | \btests? [ ] (?:\w+[ ]){0,2} fail\b
      )
    | (?:测试|テスト) .{0,6} 失[败敗]
    """,
    re.VERBOSE,
)
_MAKES_TESTS_PASS = re.compile(r"\b(?:green|pass(?:es|ing)?|implement|fix)\b|通过", re.IGNORECASE)
_SPEAKS_OF_ABSENCE = re.compile(
    r"""
      \b (?: (?<!exit[ ])(?<!exits[ ])0 | zero|no|not|none|nothing|empty|removed?|deleted?|gone|absent
           | sem|sin|nenhuma?|ninguna?|keine?|aucune?
         ) \b
      (?! [ ] (?:\w+[ ])? (?:erro\w+|warnings?|regressions?) \b )    # that is said of a build, and not of a search
    | 不再 | 删除 | 移除 | 削除 | (?:没有|无) (?!.{0,4}(?:错|警告))
    """,
    re.IGNORECASE | re.VERBOSE,
)


def expectation(text: str) -> str:
    """Return the start of a text such as "Expected: FAIL", and nothing for any other text."""
    if text.lstrip("*_ ").startswith("Expect"):
        return text[:_NEARBY]
    return ""


def without_code(line: str) -> str:
    """Return a line without what it has in backticks."""
    return _CODE.sub(" ", line)


def warns_against_command(line: str, following: str = "") -> bool:
    """Tell whether the prose around a command says that it fails, or is not to be run."""
    if MEANT_TO_FAIL.search(expectation(following)) or FORBIDS.search(line.partition("`")[0]):
        return True
    prose = without_code(line)
    if TOLERATES_FAILURE.search(prose):
        return True
    # "Fails before this step, and passes after it" describes a good check.
    says_it_fails = MEANT_TO_FAIL.search(prose) or _SAYS_IT_FAILS.search(prose)
    return bool(says_it_fails) and not _SAYS_IT_PASSES.search(prose)


def leaves_tests_failing(description: str) -> bool:
    """Tell whether a step is the first half of test-driven work: "Write failing tests", "Pin the totals (RED)"."""
    return bool(_LEAVES_TESTS_FAILING.search(description)) and not _MAKES_TESTS_PASS.search(description)


def speaks_of_absence(text: str) -> bool:
    """Tell whether a text may want something to be gone, so that a search for it would rightly fail."""
    return bool(_SPEAKS_OF_ABSENCE.search(text))
