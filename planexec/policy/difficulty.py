"""Tells plainly easy work from everything else, by its words. When in doubt it abstains.

An easy verb proves little: "find the race" opens like "find the file". So every clause has to be a
known kind of chore, and the task has to name something that can be matched literally.
"""

import re

_MAX_WORDS = 60

# How a clause opens if it is a chore: "list the ...", "fix the typo ...".
_CHORE = re.compile(
    r"(?:list|find|locate|search|grep|count|show|print|read|look up|fetch|where (?:is|are)|which files?|how many"
    r"|what (?:is the (?:value|version)|version)|check (?:if|whether)"
    r"|rename|reformat|format|sort|bump|replace|run"
    r"|fix (?:the |a |all )?(?:typos?|spelling|indentation)"
    r"|(?:remove|delete|strip) (?:the |all )?(?:unused|trailing))\b"
)
# How a clause opens if it only says what to send back.
_REPORTING = re.compile(
    r"(?:report|return|tell me|give me|send me|paste|put the results|output|include|skip|no edits|just)\b"
)
_CLAUSE_BREAK = re.compile(
    r"""
      [.;?!](?:\s+|$)
    | \n+
    | ,?[ ](?:and[ ])?then[ ]
    # An "and" that a verb and its object follow, as in "and fix them", but not in "a.py and b.py".
    | ,?[ ]and[ ](?=\w+[ ](?:the|it|them|me|a|an|any|all|with|whatever|sure|what|out|up|their|its)\b)
    """,
    re.VERBOSE,
)
_COURTESY = re.compile(r"^(?:please |just |now |also |can you |could you )*")
_LITERAL = re.compile(
    r"""
      `[^`]+`
    | \w[./_]\w | \w/       # app.py, load_all, src/
    | \s[./@-]+\w           # .env, @cache, --force
    | [a-z][A-Z] | \(\)     # loadAll, load()
    | \b(?:files?|lines?|folders?|directory|linter|formatter|commits?|typos?)\b
    """,
    re.VERBOSE,
)
# The beginnings of words that call for judgement: "diagnos" is also "diagnose" and "diagnosis".
_HARD = re.compile(
    r"\b(?:why|reason|design|architect|debug|diagnos|investigat|caus|refactor|implement|rewrit|migrat|optimi[sz]|secur"
    r"|vulnerab|exploit|inject|race|deadlock|leak|flak|intermittent|review|audit|analy[sz]|assess|evaluat|trade|decid"
    r"|choos|recommend|propos|suggest|explain|prove|correct|bugs?\b|regress|bottleneck|slow|safe|unsafe|ensur|break"
    r"|compatib|best|better|should|could|must|might|would|can\b|may\b|need|figure|determin|resolv|conflict|wrong|broken"
    r"|crash|ways?\b|problem|issue|risk|preserv|without|so that|so (?:it|they|the)|until|unless|while|actually|really"
    r"|truly|silently|assum|rel(?:y|ies)|depends? on|logic|semantic|behav|invariant|equivalent|appropriate|meaning"
    r"|proper|responsible|violat|stale|dead\b|affected|across|whatever|with (?:a|an|our)\b|fix(?:es|ing)\b)"
)


def assess(text: str) -> tuple[bool, str]:
    """Return whether the task is plainly easy, and why."""
    if len(text.split(maxsplit=_MAX_WORDS)) > _MAX_WORDS:
        return False, "a brief this long is not plainly easy"

    clauses = _clauses(text)
    hard_word = _HARD.search(" ".join(clauses))
    if hard_word:
        return False, f"{hard_word[0]!r} calls for judgement"

    first_clause = next(iter(clauses), "")
    chore = _CHORE.match(first_clause)
    if not chore:
        return False, "nothing marks it as mechanical or read-only"
    for clause in clauses:
        if not _CHORE.match(clause) and not _REPORTING.match(clause):
            return False, f"{clause[:40]!r} may be more than a chore"

    if not _LITERAL.search(text):
        return False, "it names nothing that can be matched literally"
    return True, f"{chore[0]!r} is mechanical or read-only work"


def _clauses(text: str) -> list[str]:
    """Split a task into lower-case clauses, each without its opening "please"."""
    clauses = []
    for part in _CLAUSE_BREAK.split(text):
        clause = part.strip().lower()
        if clause:
            clauses.append(_COURTESY.sub("", clause))
    return clauses
