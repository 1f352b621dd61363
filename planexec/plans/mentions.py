"""Finds the files that a plan names, and what it means to do with each."""

import re
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from planexec.plans.outline import Block
from planexec.plans.paths import CANDIDATE, cited_line, paths_in
from planexec.plans.shapes import lists
from planexec.plans.vocabulary import (
    CAVEAT,
    INTENTS,
    MOVES,
    NEGATION,
    RUNS_OR_READS,
    STATES_A_RESULT,
    TENTATIVE,
    Intent,
)

Basis = Literal["label", "list", "hedged list", "prose"]
"""Where an intent is from: "Modify: `a.py`" or "(new)", a task's `<files>`, or a verb in a sentence."""

# What may stand between a verb and its file, or between two files of one verb.
_FILLER = re.compile(r"(?:[\W_]|\b(?:and|the|an?|file|files|existing|to)\b)*", re.IGNORECASE)
# One word after a path: "(new)", "— modify", "| Delete |", "[new file]".
_TAG = re.compile(
    r"""
    [\s*_]* (?:[(（\[|] | [—–:-]\s) [\s*_]*
    (?P<word>[^\W\d_]+) (?:[ ]file)?
    [\s*_]* (?:[)）\]|:,] | $)
    """,
    re.VERBOSE,
)
# All that stands before a path that is labelled: "**Files to modify:** ".
_LABEL = re.compile(r"(?:\[.\] )?[\W\d_]*(?:\w+ ){0,2}\w+[*_ ]*[:：][\W_]*")
_CLAUSE_END = re.compile(r"[.;] |[。；]")
_CREATING = (INTENTS["create"], MOVES)
_DELETING = (INTENTS["delete"], MOVES)

# How many characters away a word still bears on a path.
_NEARBY = 160
_VERB_REACH = 60
_CLAUSE_REACH = 40
_NEGATION_REACH = 30


class Mention(NamedTuple):
    path: str
    line: int
    intent: Intent | None
    """Set only where the plan says so outright, as in "Modify: `a.py`"."""
    maybe_new: bool
    """Something near it speaks of creating or moving."""
    passive: bool
    """It is named as something to run, read or leave alone."""
    may_delete: bool
    """Something near it speaks of deleting or moving."""
    cited_line: int | None = None
    """The line of the file that it points at, as in `app.py:150-170`."""
    basis: Basis = "prose"


class _Surroundings(NamedTuple):
    """The words around a path."""

    block: Block
    before: str
    """Back to the previous path on the line."""
    nearby: str
    """On both sides."""
    is_only_run: bool
    follows_colon: bool


def find_mentions(blocks: Sequence[Block]) -> list[Mention]:
    """Return every path that is named outside code, in order."""
    mentions: list[Mention] = []
    for block in blocks:
        if block.kind == "code":
            continue
        for number, line in enumerate(block.text.split("\n"), block.line):
            if "." in line or "`" in line:
                mentions += _mentions_in_line(line, number, block)
    return mentions


def _mentions_in_line(line: str, number: int, block: Block) -> Iterator[Mention]:
    # A verb holds for a whole series, "Modify `a.py`, `b.py` and `c.py`", and may stand above its list.
    series_intent = None
    is_series_labelled = False
    previous_end = 0
    first_colon = line.find(":")
    for candidate in CANDIDATE.finditer(line):
        start, end = candidate.span()
        window_start = max(0, start - _NEARBY)
        before = line[max(previous_end, window_start) : start]
        after = line[end : end + _NEARBY]
        if not _FILLER.fullmatch(before):
            series_intent = _closing_verb(before)
            is_series_labelled = previous_end == 0 and bool(_LABEL.fullmatch(before))
        elif previous_end == 0:
            series_intent = _verb_above(block)
            is_series_labelled = True
        previous_end = end

        tagged_intent = _tagged_intent(after)
        intent = tagged_intent or series_intent
        is_labelled = tagged_intent is not None or is_series_labelled
        for path in paths_in(candidate, is_labelled=intent is not None):
            nearby = f"{line[window_start:start]} {after}"
            follows_colon = 0 <= first_colon < start or ":" in block.lead[-3:]
            is_only_run = _is_only_run(line[max(0, start - _CLAUSE_REACH) : start], after[:_CLAUSE_REACH])
            mention = _mention(path, number, intent, _Surroundings(block, before, nearby, is_only_run, follows_colon))
            basis: Basis = "prose"
            if mention.intent and is_labelled and not CAVEAT.search(CANDIDATE.sub(" ", nearby)):
                basis = "label"
            yield mention._replace(cited_line=cited_line(candidate), basis=basis)


def _mention(path: str, line: int, intent: Intent | None, around: _Surroundings) -> Mention:
    """Weigh the verb that labels a path against where it stands, and fall back on the words near it."""
    section = around.block.section
    item = around.block.item
    is_in_a_task = item is not None and item.box is not None and lists.may_be_work(item)
    topic = None if is_in_a_task else section.topic
    is_forbidden = topic == "excluded" or bool(NEGATION.search(around.before[-_NEGATION_REACH:]))
    is_aside = topic in ("background", "verification")
    # Outside the steps, a verb may only be telling the story; a label with a colon is an order anywhere.
    is_only_told = is_aside and not around.follows_colon
    if intent and not is_forbidden and not is_only_told:
        return Mention(
            path,
            line,
            intent,
            maybe_new=intent == "create",
            passive=False,
            may_delete=intent == "delete",
        )
    with_heading = f"{around.nearby} {around.block.lead} {section.title[:_NEARBY]}"
    return Mention(
        path,
        line,
        intent=None,
        maybe_new=_speaks_of(_CREATING, with_heading),
        passive=is_forbidden or is_aside or around.is_only_run,
        may_delete=_speaks_of(_DELETING, around.nearby),
    )


def _is_only_run(before: str, after: str) -> bool:
    """Tell whether a path's own clause runs or reads it, as in "Run `a.py`" and "`test_a.py` passes"."""
    clause_before = _CLAUSE_END.split(before)[-1]
    clause_after = _CLAUSE_END.split(after)[0]
    return bool(RUNS_OR_READS.search(clause_before) or STATES_A_RESULT.search(clause_after))


def _speaks_of(patterns: Sequence[re.Pattern[str]], text: str) -> bool:
    return any(pattern.search(text) for pattern in patterns)


def _verb_above(block: Block) -> Intent | None:
    """Return the intent of a line such as "**Files to create:**" above a list."""
    if block.lead.rstrip("*_ ").endswith((":", "：")):
        return _closing_verb(block.lead)
    return None


def _tagged_intent(after: str) -> Intent | None:
    tag = _TAG.match(after)
    return _closing_verb(tag["word"]) if tag else None


def _closing_verb(text: str) -> Intent | None:
    """Return the intent of the verb that a text ends on, as in "Files to modify:" or "Delete the"."""
    tail = text[-_VERB_REACH:]
    for intent, verbs in INTENTS.items():
        for verb in verbs.finditer(tail):
            ends_sentence = "." in tail[verb.end() :]
            if ends_sentence or not _FILLER.fullmatch(tail, verb.end()):
                continue
            if TENTATIVE.search(tail) or NEGATION.search(tail):
                return None
            return intent
    return None
