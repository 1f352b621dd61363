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
    """A label says that it changes. Otherwise it is merely named where work is described."""
    is_binding: bool
    """The label leaves no doubt, so the work is sent back if the file is left untouched."""
    mention: Mention

    def covers(self, path: str) -> bool:
        """Tell whether a path from the project's root is this target, or lies in it."""
        if path == self.path or path.startswith(f"{self.path}/"):
            return True
        return not self.is_placed and path.endswith(f"/{self.path}")


def find_targets(plan: Plan, scope: Collection[Step], resolved: dict[str, list[str]], tree: Tree) -> list[Target]:
    """Return the files that are named in the steps of `scope` or outside any step, where work is described."""
    numbers = {step.number for step in scope}
    is_whole_plan = len(numbers) == len(plan.steps)
    created = {mention.path for mention in plan.mentions if mention.intent == "create"}
    targets = []
    for mention in plan.mentions:
        step = plan.step_at(mention.line)
        if mention.is_aside or (step and step.number not in numbers):
            continue
        # A new file is not its namesake in another folder.
        existing = [] if mention.path in created else resolved.get(mention.path, [])
        paths = existing or _new_place(mention.path, plan, tree)
        paths = [tree.past_links(path, follow_last=mention.intent != "delete") for path in paths]
        is_placed = bool(existing) or plan.is_labelled
        # A file that is named outside the steps may belong to one that is not in scope.
        is_in_scope = step is not None or is_whole_plan
        is_required = mention.intent is not None and is_in_scope and len(paths) == 1
        is_binding = is_required
        if is_required and not plan.promises(mention):
            is_required = mention.is_listed or mention.path in resolved or tree.is_a_file_name(mention.path)
            is_binding = is_required and mention.is_firm and _is_borne_out(mention, resolved)
        number = step.number if step else None
        targets += [Target(path, is_placed, number, is_required, is_binding, mention) for path in paths]
    if plan.is_labelled:
        return targets
    return _without_binding_ignored_files(targets, tree)


def untouched(targets: Collection[Target], changed: Collection[str]) -> list[Target]:
    """Return the required targets that no changed path is in.

    A task's `<files>` lists what it may touch, so one changed file answers for the others, which then do not bind.
    """
    missed = []
    steps_at_work = set()
    for target in targets:
        if not target.required:
            continue
        if target.path in changed or any(map(target.covers, changed)):
            steps_at_work.add(target.step)
        else:
            missed.append(target)

    judged = []
    for target in missed:
        is_answered_for = target.mention.is_listed and target.step in steps_at_work
        judged.append(target._replace(is_binding=target.is_binding and not is_answered_for))
    return judged


def _is_borne_out(mention: Mention, resolved: dict[str, list[str]]) -> bool:
    """Tell whether the tree lets a file be changed as its label says."""
    if mention.is_listed:
        return "." in mention.path.rpartition("/")[2]  # an empty folder is no change
    is_there = mention.path in resolved
    is_to_be_created = mention.intent == "create"
    return is_there != is_to_be_created


def _without_binding_ignored_files(targets: list[Target], tree: Tree) -> list[Target]:
    """Let no ignored file bind, since a command may make one unseen."""
    ignored = tree.ignored({target.path for target in targets if target.is_binding})
    return [target._replace(is_binding=target.is_binding and target.path not in ignored) for target in targets]


def _new_place(written: str, plan: Plan, tree: Tree) -> list[str]:
    """Return where a file that is not there yet will be. Only our own plans are sure to give the whole path."""
    anchored = tree.anchor(written)
    if not anchored:
        return []
    if plan.is_labelled:
        return [anchored]
    return [written.rstrip("/").replace("../", "")]


def files_to_change(targets: Collection[Target]) -> list[str]:
    """Return the labelled files or, in a plan that labels none, all that it names."""
    required = [target for target in targets if target.required]
    paths = [target.path for target in required or targets]
    return list(dict.fromkeys(paths))
