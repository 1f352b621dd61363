"""Tells plainly easy work from everything else, by its words. When in doubt it abstains.

An easy verb proves little: "find the race" opens like "find the file". So every clause has to be a
known kind of chore, and the task has to name something that can be matched literally.
"""

import re

_MOST_WORDS = 60
_CHORE = re.compile(
    r"(?:list|find|locate|search|grep|count|show|print|read|look up|fetch|where (?:is|are)|which files?|how many"
    r"|what (?:is the (?:value|version)|version)|check (?:if|whether)"
    r"|rename|reformat|format|sort|bump|replace|run"
    r"|fix (?:the |a |all )?(?:typos?|spelling|indentation)"
    r"|(?:remove|delete|strip) (?:the |all )?(?:unused|trailing))\b"
)
_REPORTING = re.compile(
    r"(?:report|return|tell me|give me|send me|paste|put the results|output|include|skip|no edits|just)\b"
)
_CLAUSE_BREAK = re.compile(
    r"[.;?!](?:\s+|$)|\n+|,? (?:and )?then "
    r"|,? and (?=\w+ (?:the|it|them|me|a|an|any|all|with|whatever|sure|what|out|up|their|its)\b)"
)
_COURTESY = re.compile(r"^(?:please |just |now |also |can you |could you )*")
_LITERAL = re.compile(
    r"`[^`]+`|\w[./_]\w|\s[./@-]+\w|[a-z][A-Z]|\w/|\(\)|\b(?:files?|lines?|folders?|directory|linter|formatter|commits?|typos?)\b"
)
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
    """Whether the task is plainly easy, and why."""
    if len(text.split(maxsplit=_MOST_WORDS)) > _MOST_WORDS:
        return False, "a brief this long is not plainly easy"
    clauses = [_COURTESY.sub("", clause.strip().lower()) for clause in _CLAUSE_BREAK.split(text) if clause.strip()]
    if hard := _HARD.search(" ".join(clauses)):
        return False, f"{hard[0]!r} calls for judgement"
    if not (chore := _CHORE.match(clauses[0]) if clauses else None):
        return False, "nothing marks it as mechanical or read-only"
    if other := next((clause for clause in clauses if not (_CHORE.match(clause) or _REPORTING.match(clause))), None):
        return False, f"{other[:40]!r} may be more than a chore"
    if not _LITERAL.search(text):
        return False, "it names nothing that can be matched literally"
    return True, f"{chore[0]!r} is mechanical or read-only work"
