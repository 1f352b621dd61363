"""Tells plainly easy work from everything else, by its words. When in doubt it abstains."""

import re

_LONGEST = 700
_OPENING = r"(?:^|[\n.:;] *)(?:please |just |now |can you |could you )*"
_EASY = {
    "read-only": r"list|find|locate|search|grep|count|show|print|read|look up|fetch|where (?:is|are)|which files?"
    r"|how many|what (?:is the|version)|check (?:if|whether)|report",
    "mechanical": r"rename|reformat|format|sort|bump|replace|fix (?:the |a |all )?(?:typos?|spelling|indentation)"
    r"|(?:remove|delete|strip) (?:the |all )?(?:unused|trailing)|run (?:the )?\w+",
}
_HARD = re.compile(
    r"\b(?:why|design|architect|debug|diagnos|investigat|root.cause|caus|refactor|implement|rewrit|migrat|optimi[sz]"
    r"|secur|vulnerab|exploit|inject|auth[a-z]*ation|crypt|race|deadlock|concurren|thread.safe|leak|flak|intermittent"
    r"|review|audit|analy[sz]|assess|evaluat|compar|trade|decid|choos|recommend|propos|suggest|explain|prove|correct"
    r"|bugs?\b|regress|bottleneck|perform|slow|safe|ensur|without breaking|compatib|edge.case|best|better|should|could"
    r"|figure out|work out|determin|resolv|conflict|wrong|broken|crash"
    r"|fix(?! (?:the |a |all )?(?:typo|spelling|indent))"
    r"|a way|ways? to|problem|issue|risk|preserv|custom|hand-|home.?grown|algorithm|logic|semantic|behaviou?r|invariant"
    r"|(?:and|then) (?:add|build|write|create|make|update|change|port|convert)|might|would|can\b(?! you))"
)


def assess(text: str) -> tuple[bool, str]:
    """Whether the task is plainly easy, and why."""
    text = text.strip().lower()
    if len(text) > _LONGEST:
        return False, "a brief this long is not plainly easy"
    if hard := _HARD.search(text.replace("could you", "")):
        return False, f"{hard[0]!r} calls for judgement"
    for kind, verbs in _EASY.items():
        if easy := re.search(rf"{_OPENING}({verbs})\b", text):
            return True, f"{easy[1]!r} is {kind} work"
    return False, "nothing marks it as mechanical or read-only"
