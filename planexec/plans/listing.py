"""Anchors a list of steps that a model gives in the text of the plan."""

import hashlib
import re
from collections.abc import Collection, Sequence

from planexec.plans import titles
from planexec.plans.document import Plan, parse

_BOX = re.compile(r"\[[^\[\]\n]{0,3}\]")
_LONGEST_QUOTE = 200


class NotInPlan(Exception):
    """A quoted line is not in the plan, or not after the one before it."""

    def __init__(self, quote: str) -> None:
        super().__init__(quote)
        self.quote = quote[:_LONGEST_QUOTE]


def find_lines(quotes: Sequence[str], plan: Plan) -> tuple[int, ...]:
    """Return the number of the line that each quote is from. They must be in the plan's order."""
    lines = [_comparable(line) for line in plan.lines]
    numbers = []
    previous = plan.first_body_line - 1
    for quote in quotes:
        wanted = _comparable(quote.strip().partition("\n")[0])
        holding = [number for number, line in enumerate(lines[previous:], previous + 1) if wanted in line]
        if not wanted or not holding:
            raise NotInPlan(quote)
        exact = [number for number in holding if lines[number - 1] == wanted]
        previous = (exact or holding)[0]
        numbers.append(previous)
    return tuple(numbers)


def has_other_work(listed: Plan, plan: Plan) -> bool:
    """Tell whether a list has open steps, and not just those that the plan has without it."""
    listed_lines = [step.line for step in listed.select(None)]
    return bool(listed_lines) and listed_lines != [step.line for step in plan.select(None)]


def parse_like(text: str, model: Plan) -> Plan:
    """Read another version of a plan with the steps that were listed for `model`, if their lines are still there."""
    plan = parse(text)
    if not model.listed:
        return plan
    quotes = [model.lines[line - 1] for line in model.listed]
    try:
        return parse(text, find_lines(quotes, plan))
    except NotInPlan:
        return plan


def text_digest(text: str) -> str:
    """Return a hash of a plan that ticking its boxes does not change."""
    return hashlib.sha256(_BOX.sub("[]", text).encode(errors="replace")).hexdigest()[:16]


def would_lose_work(listed: Plan, open_names: Collection[str], edited: Plan) -> bool:
    """Tell whether an open step of a listed plan is still in the edited plan, but in none of its open steps."""
    if not edited.steps:
        return False
    if not listed.steps:
        return bool(open_names)
    first_lines = {_comparable(listed.lines[step.line - 1]) for step in listed.steps if step.name in open_names}
    for number, line in enumerate(edited.lines, 1):
        if _comparable(line) not in first_lines or titles.says_done(line):
            continue
        step = edited.step_at(number)
        if step is None or step.ticked:
            return True
    return False


def _comparable(line: str) -> str:
    return titles.even_spelling(_BOX.sub("[]", line))
