"""The files that a plan, or a part of it, means to change."""

from collections.abc import Collection
from typing import NamedTuple

from planexec.plans.document import Plan
from planexec.plans.mentions import Mention
from planexec.plans.steps import Step
from planexec.plans.tree import Tree


class Target(NamedTuple):
    path: str
    """From the project's root, or else only the end of a path: see `is_placed`."""
    is_placed: bool
    step: int | None
    required: bool
    """The plan says outright that it changes. Otherwise it is merely named where work is described."""
    mention: Mention

    def covers(self, path: str) -> bool:
        return (
            path == self.path
            or path.startswith(f"{self.path}/")
            or (not self.is_placed and path.endswith(f"/{self.path}"))
        )


def find_targets(plan: Plan, scope: Collection[Step], resolved: dict[str, list[str]], tree: Tree) -> list[Target]:
    numbers = {step.number for step in scope}
    is_whole = len(numbers) == len(plan.steps)
    created = {mention.path for mention in plan.mentions if mention.intent == "create"}
    targets = []
    for mention in plan.mentions:
        step = plan.step_at(mention.line)
        if mention.passive or (step and step.number not in numbers):
            continue
        # A new file is not its namesake in another folder.
        real = None if mention.path in created else resolved.get(mention.path)
        if not (paths := real or _new_place(mention.path, plan, tree)):
            continue
        is_binding = mention.intent is not None and (step is not None or is_whole) and len(paths) == 1
        is_placed = bool(real) or plan.is_labelled
        targets += [Target(path, is_placed, step.number if step else None, is_binding, mention) for path in paths]
    return targets


def _new_place(written: str, plan: Plan, tree: Tree) -> list[str]:
    if not (anchored := tree.anchor(written)):
        return []
    return [anchored if plan.is_labelled else written.rstrip("/").replace("../", "")]


def files_to_change(targets: Collection[Target]) -> list[str]:
    """The labelled files or, in a plan that labels none, all that it names."""
    required = [target for target in targets if target.required]
    return list(dict.fromkeys(target.path for target in required or targets))
