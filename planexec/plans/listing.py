"""Work that a plan's shape does not show: whether there may be any, and the steps that a cold reader lists for it."""

import hashlib
import re
from collections.abc import Collection, Sequence
from itertools import islice
from pathlib import Path

from planexec.plans import shapes, titles
from planexec.plans.document import Plan, parse
from planexec.plans.outline import Block, Section, outline
from planexec.project import Project
from planexec.store.runs import Runs

LISTED_NOTE = "steps-listed"
"""The code of the note on the receipt of a run whose steps were listed."""
_RUNS_LOOKED_AT = 200
_CODE = re.compile(r"`[^`]*`")
_OPEN_BOX = re.compile(r"(?<![\w\]])\[[ /~>-]?\](?![(\[])|[☐⬜🔲]")  # not `string[]` or a link
_ITEM_WITH_OPEN_BOX = re.compile(r"^[ \t]*[-*+] \[ \] ", re.MULTILINE)
_BOX = re.compile(r"\[[^\[\]\n]{0,3}\]")
_LONGEST_QUOTE = 200


class NotInPlan(Exception):
    """A quoted line is not in the plan, or not after the one before it."""

    def __init__(self, quote: str) -> None:
        super().__init__(quote)
        self.quote = quote[:_LONGEST_QUOTE]


def may_hide_work(plan: Plan) -> bool:
    """Tell whether a plan has an open box, or text beside its steps, anywhere that is not plainly background."""
    if plan.is_labelled:
        return False
    first_step = next((step for step in plan.steps if step.end > step.line), None)
    for block in outline(plan.body, plan.first_body_line).blocks:
        if shapes.is_plainly_no_work(block.section):
            continue
        if _has_open_box(block):
            return True
        # Todos stand for the whole text below them, and the words under the title introduce the steps.
        is_introduction = first_step is None or (block.section.level <= 1 and block.line < first_step.line)
        if not is_introduction and plan.step_at(block.line) is None and _may_describe_work(block):
            return True
    return False


def _has_open_box(block: Block) -> bool:
    if block.kind == "code":
        return bool(_ITEM_WITH_OPEN_BOX.search(block.text))  # a stray fence or indent makes code of a list
    return bool(_OPEN_BOX.search(_CODE.sub("", block.text)))


def _may_describe_work(block: Block) -> bool:
    is_ticked_box = block.item is not None and block.item.box is not None
    if block.kind == "heading" or is_ticked_box:
        return False
    is_about_checks = block.section.topic == "verification" and not titles.is_about_tests(block.section.title)
    return not is_about_checks and not _only_orders_steps(block.section)


def _only_orders_steps(section: Section | None) -> bool:
    """Tell whether a section is under a heading such as "Dependencies", with which OpenSpec's lists often end."""
    while section:
        if titles.ORDERS_STEPS.fullmatch(titles.heading_words(section.title)):
            return True
        section = section.parent
    return False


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
    if text == model.text:
        return model
    plan = parse(text)
    if not model.listed:
        return plan
    quotes = [model.lines[line - 1] for line in model.listed]
    try:
        return parse(text, find_lines(quotes, plan))
    except NotInPlan:
        return plan


def with_earlier_list(plan: Plan, path: Path, project: Project) -> Plan:
    """Return a plan with the steps that were last listed for its file, unless its text has changed since."""
    if plan.is_labelled:
        return plan
    shown = project.display(path)
    for folder, result in islice(Runs(project).results(), _RUNS_LOOKED_AT):
        if result.plan != shown or all(finding.code != LISTED_NOTE for finding in result.findings):
            continue
        from planexec.store.state import RunState

        listed = RunState(folder).planning.listed_lines(text_digest(plan.text))
        return parse(plan.text, listed) if listed else plan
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
