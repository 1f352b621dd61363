"""A plan, read. What is found here guides planexec; a model always gets the text whole."""

import re
from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path

from planexec.errors import Invalid
from planexec.files import read_text
from planexec.plans import step_checks
from planexec.plans.commands import find_commands
from planexec.plans.frontmatter import Links, Provenance, read_header
from planexec.plans.mentions import Mention, find_mentions, with_task_files
from planexec.plans.outline import Outline, outline
from planexec.plans.shapes.choice import find_spans
from planexec.plans.steps import Step, steps_from_spans, steps_from_todos

_RANGE = re.compile(r"\s*(?P<first>\d{1,6})(?:\s*-\s*(?P<last>\d{1,6}))?\s*")


@dataclass(frozen=True)
class Plan:
    text: str
    body: str
    """The text without its front matter."""
    title: str
    provenance: Provenance | None
    """Set when planexec wrote the plan."""
    steps: list[Step]
    mentions: list[Mention]
    commands: list[str]
    """The checks of the whole plan. A step's own is `Step.check`."""
    links: Links

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    @property
    def task(self) -> str:
        return self.provenance.task if self.provenance else ""

    @property
    def is_labelled(self) -> bool:
        return bool(self.provenance and self.provenance.labelled)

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


def parse(text: str) -> Plan:
    """Read any text as a plan."""
    header = read_header(text)
    body = text[header.length :]
    by_planexec = bool(header.provenance and header.provenance.labelled)
    parts = outline(body, first_line=text.count("\n", 0, header.length) + 1)

    spans = [] if header.todos else find_spans(parts)
    quotes_by_step = [step_checks.find_step_check(span, parts, by_planexec=by_planexec) for span in spans]
    checks = [step_checks.as_command(quotes) for quotes in quotes_by_step]
    blocks = step_checks.without_quotes(parts.blocks, chain.from_iterable(quotes_by_step))
    return Plan(
        text=text,
        body=body,
        title=_title(parts),
        provenance=header.provenance,
        steps=steps_from_todos(header.todos) or steps_from_spans(spans, checks, parts),
        mentions=with_task_files(find_mentions(blocks), spans, parts),
        commands=find_commands(blocks, by_planexec=by_planexec),
        links=header.links,
    )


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
