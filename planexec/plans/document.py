"""A plan, read. What is found here guides planexec; a model always gets the text whole."""

import re
from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from planexec.errors import Invalid
from planexec.files import read_text
from planexec.plans.commands import find_commands
from planexec.plans.frontmatter import Provenance, read_header
from planexec.plans.mentions import Mention, find_mentions
from planexec.plans.outline import outline
from planexec.plans.steps import Step, find_steps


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
        index = bisect_right(self.steps, line, key=lambda step: step.line) - 1
        return self.steps[index] if index >= 0 and line < self.steps[index].end else None

    def select(self, ranges: str | None) -> list[Step]:
        """The unticked steps, within ranges such as `3-5,8` if given."""
        if ranges is None:
            return [step for step in self.steps if not step.ticked]
        chosen: set[int] = set()
        for part in ranges.split(","):
            found = re.fullmatch(r"\s*(\d{1,6})(?:\s*-\s*(\d{1,6}))?\s*", part)
            first, last = (int(found[1]), int(found[2] or found[1])) if found else (0, 0)
            if not 1 <= first <= last <= len(self.steps):
                cause = f"--steps {ranges} does not fit a plan of {len(self.steps)} steps."
                raise Invalid(cause, "Write it like 2 or 3-5,8; `planexec check --static` lists the steps.")
            chosen.update(range(first, last + 1))
        return [step for step in self.steps if step.number in chosen and not step.ticked]


def parse(text: str) -> Plan:
    header = read_header(text)
    body = text[header.length :]
    parts = outline(body, first_line=text.count("\n", 0, header.length) + 1)
    todos = [Step(number, todo.title[:120], 1, 1, todo.done) for number, todo in enumerate(header.todos, 1)]
    return Plan(
        text=text,
        body=body,
        title=next((section.title for section in parts.sections[:1] if section.level == 1), ""),
        provenance=header.provenance,
        steps=todos or find_steps(parts),
        mentions=find_mentions(parts),
        commands=find_commands(parts, ours=bool(header.provenance and header.provenance.labelled)),
    )


def load(path: Path) -> Plan:
    plan = parse(read_text(path))
    if not plan.body.strip() and not plan.steps:
        raise Invalid(f"The plan {path} is empty.", 'Write one with `planexec plan "<task>"`.')
    return plan
