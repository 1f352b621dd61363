"""A plan, read. What is found here guides planexec; a model gets the author's own words."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from planexec.errors import Invalid
from planexec.files import read_text
from planexec.plans.checks import PlanCheck, find_checks, join_commands, unread_checks
from planexec.plans.frontmatter import Links, Provenance, read_header
from planexec.plans.mentions import Mention, find_mentions, with_listed_files
from planexec.plans.outline import Outline, outline
from planexec.plans.shapes import find_spans, listed_spans
from planexec.plans.steps import Step, steps_from_spans, steps_from_todos

GAP = "[…]"
"""Stands where a part of a plan is left out."""
_RANGE = re.compile(r"\s*(?P<first>\d{1,6})(?:\s*-\s*(?P<last>\d{1,6}))?\s*")


class DroppedCheck(NamedTuple):
    """A check that a plan gives, and that cannot run in this project."""

    step: int | None
    """None for a final check."""
    command: str
    reason: str


class Plan(Struct, frozen=True, dict=True):
    text: str
    body: str
    """The text without its front matter."""
    title: str
    provenance: Provenance | None
    """Set when planexec wrote the plan."""
    steps: list[Step]
    mentions: list[Mention]
    checks: list[PlanCheck]
    """Those that it labels, as they are written. What is to run is in `commands`, and in each step's `check`."""
    unread_checks: list[int]
    """The lines that are labelled as checks, and are not plainly commands."""
    links: Links
    has_sure_steps: bool
    """Its format leaves no doubt about what its steps are."""
    listed: tuple[int, ...] | None = None
    """The first lines of its steps, where a cold reader has given them. With none, the plan is taken whole."""
    in_parts: bool = False
    """It is too large for an executor to be sent at once."""
    commands: list[str] = []
    """The checks of the whole plan."""
    readers_checks: tuple[str, ...] = ()
    """Those of `commands` that a cold reader found."""
    dispensable_checks: frozenset[str] = frozenset()
    """The checks that were not written for planexec, and are dropped if they cannot start."""
    dropped_checks: tuple[DroppedCheck, ...] = ()

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    @property
    def first_body_line(self) -> int:
        return len(self.lines) - self.body.count("\n")

    @property
    def text_for_models(self) -> str:
        """Return the plan whole and unchanged, bar our own header, whose task is sent beside it."""
        return self.body if self.provenance else self.text

    @property
    def task(self) -> str:
        return self.provenance.task if self.provenance else ""

    @property
    def is_labelled(self) -> bool:
        return bool(self.provenance and self.provenance.labelled)

    def promises(self, mention: Mention) -> bool:
        """Tell whether a file has a label from our planner, which is held to its labels."""
        return self.is_labelled and mention.is_firm

    def checked_by(self, checks: Collection[PlanCheck]) -> "Plan":
        """Return the plan with these as its steps' checks and its own."""
        by_step: dict[int | None, list[str]] = defaultdict(list)
        for number, command in dict.fromkeys((check.step, check.command) for check in checks):
            by_step[number].append(command)
        firm = {check.command for check in checks if check.is_firm}
        dispensable = set(by_step[None]) - firm
        steps = []
        for step in self.steps:
            parts = by_step[step.number]
            steps.append(step._replace(check=join_commands(parts) if parts else None))
            if parts and firm.isdisjoint(parts):
                dispensable.add(join_commands(parts))
        return replace(self, steps=steps, commands=by_step[None], dispensable_checks=frozenset(dispensable))

    def text_of(self, step: Step) -> str:
        return "\n".join(self.lines[step.line - 1 : step.end - 1])

    def excerpt(self, steps: Collection[Step]) -> str:
        """Return the text outside all steps, with `steps` in their places and a mark where others are left out."""
        kept = {step.number for step in steps}
        position = self.first_body_line if self.provenance else 1
        lines: list[str] = []
        for step in self.steps:
            if step.number in kept or step.end <= step.line:
                continue
            between = self.lines[position - 1 : step.line - 1]
            if not lines or any(line.strip() for line in between):
                lines += [*between, GAP]
            position = step.end
        return "\n".join([*lines, *self.lines[position - 1 :]])

    def step_at(self, line: int) -> Step | None:
        """Return the step that a line belongs to."""
        index = bisect_right(self.steps, line, key=lambda step: step.line) - 1
        if index >= 0 and line < self.steps[index].end:
            return self.steps[index]
        return None

    def select(self, ranges: str | None) -> list[Step]:
        """Return the unticked steps, within ranges such as `3-5,8` if given."""
        unticked = [step for step in self.steps if not step.ticked]
        if ranges is None:
            return unticked
        chosen = _step_numbers(ranges, len(self.steps))
        return [step for step in unticked if step.number in chosen]


def _step_numbers(ranges: str, step_count: int) -> set[int]:
    misfit = Invalid(
        f"--steps {ranges} does not fit a plan of {step_count} steps.",
        "Write it like 2 or 3-5,8; `planexec check --static` lists the steps.",
    )
    numbers: set[int] = set()
    for part in ranges.split(","):
        found = _RANGE.fullmatch(part)
        if not found:
            raise misfit
        first = int(found["first"])
        last = int(found["last"] or first)
        if not 1 <= first <= last <= step_count:
            raise misfit
        numbers.update(range(first, last + 1))
    return numbers


def parse(text: str, listed: tuple[int, ...] | None = None) -> Plan:
    """Read any text as a plan. `listed` overrules the steps that its shape shows: see `Plan.listed`."""
    header = read_header(text)
    body = text[header.length :]
    by_planexec = bool(header.provenance and header.provenance.labelled)
    parts = outline(body, first_line=text.count("\n", 0, header.length) + 1)

    todos = steps_from_todos(header.todos)
    spans = [] if todos else find_spans(parts)
    if listed:
        spans = listed_spans(listed, spans, parts)
    elif listed is not None:
        todos = []
        spans = []
    tasks = [span for span in spans if span.kind == "xml"]

    checks = find_checks(parts, tasks, by_planexec=by_planexec)
    mentions = find_mentions(parts, {check.line for check in checks}, by_planexec=by_planexec)
    if tasks:
        mentions = with_listed_files(mentions, tasks, header.files, parts)
    is_marked_up = listed is None and bool(tasks or todos)
    plan = Plan(
        text=text,
        body=body,
        title=_title(parts),
        provenance=header.provenance,
        steps=[*todos, *steps_from_spans(spans, parts, after=todos)],
        mentions=mentions,
        checks=[],
        unread_checks=unread_checks(parts, checks),
        links=header.links,
        has_sure_steps=by_planexec or is_marked_up,
        listed=listed,
    )
    checks = [_with_step(check, plan) for check in checks]
    return replace(plan, checks=checks).checked_by(checks)


def _with_step(check: PlanCheck, plan: Plan) -> PlanCheck:
    step = plan.step_at(check.line)
    return check._replace(step=step.number) if step else check


def _title(parts: Outline) -> str:
    if parts.sections and parts.sections[0].level == 1:
        return parts.sections[0].title
    return ""


def load(path: Path) -> Plan:
    """Read the plan in a file, and refuse one that is empty."""
    return parse_file(read_text(path), path)


def parse_file(text: str, path: Path) -> Plan:
    """Read the text of the file at `path` as a plan, and refuse one that is empty."""
    plan = parse(text)
    if not plan.body.strip() and not plan.steps:
        raise Invalid(f"The plan {path} is empty.", 'Write one with `planexec plan "<task>"`.')
    return plan
