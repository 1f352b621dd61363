"""The files that a plan, or a part of it, means to change."""

from collections.abc import Collection
from typing import NamedTuple

from planexec.plans.document import Plan
from planexec.plans.steps import Step
from planexec.plans.tree import Tree


class Target(NamedTuple):
    path: str
    """From the project's root. For a file that is not there yet, it may be only the end of the path."""
    step: int | None
    required: bool
    """The plan says outright that it changes. Otherwise it is merely named where work is described."""

    def covers(self, path: str) -> bool:
        return path == self.path or path.startswith(f"{self.path}/") or path.endswith(f"/{self.path}")


def find_targets(plan: Plan, scope: Collection[Step], resolved: dict[str, list[str]], tree: Tree) -> list[Target]:
    numbers = {step.number for step in scope}
    is_whole = len(numbers) == len(plan.steps)
    targets = []
    for mention in plan.mentions:
        step = plan.step_at(mention.line)
        if mention.passive or (step and step.number not in numbers):
            continue
        is_binding = mention.intent is not None and (step is not None or is_whole)
        real = resolved.get(mention.path)
        if not real and tree.anchor(mention.path) is None:
            continue
        paths = real or [mention.path.rstrip("/").replace("../", "")]
        targets += [Target(path, step.number if step else None, is_binding and len(paths) == 1) for path in paths]
    return targets


def files_to_change(targets: Collection[Target]) -> list[str]:
    """The labelled files or, in a plan that labels none, all that it names."""
    required = [target for target in targets if target.required]
    return list(dict.fromkeys(target.path for target in required or targets))
