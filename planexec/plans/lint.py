"""Holds a plan against the files. A static rule is often wrong about other people's plans, so it only warns."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from planexec.plans.document import Plan
from planexec.plans.drift import find_drift
from planexec.plans.mentions import Mention
from planexec.plans.tree import Tree
from planexec.plans.vocabulary import MOVES
from planexec.results import Finding, Level

# "- **Create:** ..." at the start of a line
_FILE_LABEL = re.compile(r"[\W\d_]*(?:create|modify|delete)[*_]*:", re.IGNORECASE)
_LONGEST_LABEL = 40


@dataclass(frozen=True)
class Lint:
    findings: list[Finding]
    resolved: dict[str, list[str]]
    """For each path as written, the real ones that it may mean."""
    unresolved: list[str]
    """Neither there nor said to be new: hints for the cold reader."""

    @property
    def errors(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.level == "error"]


def lint(plan: Plan, tree: Tree, steps: str | None = None, *, may_be_begun: bool = False) -> Lint:
    """Compare the files that a plan names with those that are there.

    Steps that are ticked, or outside `steps`, may have been done, and say nothing about today's files.
    With `may_be_begun`, what the plan's own work would explain is only a warning.
    """
    scope = {step.number for step in plan.select(steps)}
    mentions_by_path: dict[str, list[Mention]] = defaultdict(list)
    for mention in plan.mentions:
        mentions_by_path[mention.path].append(mention)
    resolved = _resolve(list(mentions_by_path), tree)
    ignored = tree.ignored([path for path in mentions_by_path if path not in resolved])
    # A file created as `src/a.py` may be plain `a.py` a few lines on.
    created_names = {_name(mention.path) for mention in plan.mentions if mention.intent == "create"}

    findings = []
    unresolved = []
    for path, mentions in mentions_by_path.items():
        pending = [mention for mention in mentions if _is_pending(mention, plan, scope)]
        if not pending or path in ignored:
            continue
        finding = None
        if path in resolved:
            finding = _already_there(plan, tree, pending, may_be_begun)
            finding = finding or _cited_past_the_end(plan, tree, pending, resolved[path])
        elif _name(path) not in created_names:
            may_be_gone = may_be_begun and any(_takes_away(mention, plan) for mention in mentions)
            finding = _not_there(plan, tree, pending, may_be_gone)
            if _is_worth_a_hint(mentions):
                unresolved.append(path)
        if finding:
            findings.append(finding)
    findings += find_drift(plan, tree, resolved)
    findings.sort(key=lambda finding: finding.line or 0)
    return Lint(findings, resolved, unresolved)


def _resolve(paths: Sequence[str], tree: Tree) -> dict[str, list[str]]:
    found = {path: tree.find(path) for path in paths}
    return {path: real_paths for path, real_paths in found.items() if real_paths}


def _name(path: str) -> str:
    return path.rstrip("/").rpartition("/")[2]


def _line_of(mention: Mention, plan: Plan) -> str:
    return plan.lines[mention.line - 1]


def _is_pending(mention: Mention, plan: Plan, scope: set[int]) -> bool:
    step = plan.step_at(mention.line)
    return step is None or step.number in scope


def is_promised(mention: Mention, plan: Plan) -> bool:
    """Tell whether a file is labelled as our planner is told to label it. That is a promise, and prose is not."""
    if not plan.is_labelled or not mention.intent:
        return False
    return bool(_FILE_LABEL.match(_line_of(mention, plan)))


def _takes_away(mention: Mention, plan: Plan) -> bool:
    """Tell whether the plan deletes or moves the file here, whatever its label says."""
    return mention.may_delete or bool(MOVES.search(_line_of(mention, plan)))


def _may_be_new(mentions: Sequence[Mention]) -> bool:
    return any(mention.maybe_new for mention in mentions)


def _is_worth_a_hint(mentions: Sequence[Mention]) -> bool:
    first = mentions[0]
    is_surely_a_path = "/" in first.path or first.intent is not None
    return is_surely_a_path and not _may_be_new(mentions)


def _already_there(plan: Plan, tree: Tree, mentions: Sequence[Mention], may_be_begun: bool) -> Finding | None:
    first = next((mention for mention in mentions if mention.intent), None)
    if not first or first.intent != "create" or not is_promised(first, plan):
        return None
    place = tree.anchor(first.path)
    if place is None or not tree.on_disk(place):
        return None  # only a namesake in another folder is there
    level: Level = "warning" if may_be_begun else "error"
    return Finding(level, "exists", first.line, f"{first.path} is to be created, but it is already there")


def _cited_past_the_end(plan: Plan, tree: Tree, mentions: Sequence[Mention], paths: Sequence[str]) -> Finding | None:
    """Return a warning if the plan points at a line that the file does not have."""
    cited = next((mention for mention in mentions if mention.cited_line), None)
    if not cited or not cited.cited_line or len(paths) > 1:
        return None
    steps = [plan.step_at(mention.line) for mention in mentions]
    if any(step and step.end <= cited.line for step in steps):
        return None  # an earlier step may make the file longer
    file = tree.on_disk(paths[0])
    if not file or not file.is_file() or not os.access(file, os.R_OK):
        return None
    with file.open("rb") as lines:
        length = sum(1 for _ in islice(lines, cited.cited_line))
    # The line after the last is where something is to be appended.
    if cited.cited_line <= length + 1:
        return None
    message = f"{cited.path} is cited at line {cited.cited_line}, but it ends at line {length}"
    return Finding("warning", "stale-line", cited.line, message)


def _not_there(plan: Plan, tree: Tree, mentions: Sequence[Mention], may_be_gone: bool) -> Finding | None:
    needed = next((mention for mention in mentions if mention.intent in ("modify", "delete")), None)
    mention = needed or mentions[0]
    path = mention.path
    is_binding = needed is not None and is_promised(needed, plan)
    is_outside = tree.anchor(path) is None
    is_explained = may_be_gone and not is_outside
    level: Level = "error" if is_binding and not is_explained else "warning"

    meant = tree.near_miss(path)
    # A new `users.py` beside `user.py` is what plans do.
    if meant and not (_may_be_new(mentions) and _differ_by_plural(_name(path), _name(meant))):
        return Finding(level, "near-miss", mention.line, f"{path} does not exist; did you mean {meant}?")
    if not needed:
        return None
    if is_outside:
        return Finding(level, "outside", mention.line, f"{path} is outside the project")
    # "Move it to `x`" makes a file, whatever else is said of it.
    if is_binding or (_is_surely_a_file(needed, plan, tree) and not _may_be_new(mentions)):
        return Finding(level, "missing", mention.line, f"{path} is to {needed.intent}, but it does not exist")
    return None


def _differ_by_plural(one: str, other: str) -> bool:
    return one != other and one.replace("s.", ".") == other.replace("s.", ".")


def _is_surely_a_file(mention: Mention, plan: Plan, tree: Tree) -> bool:
    """Tell a file from the likes of `a/b`, `config.timeout` and "Update Next.js"."""
    _, dot, extension = _name(mention.path).rpartition(".")
    if not dot:
        return False
    follows_a_label = ":" in _line_of(mention, plan)[:_LONGEST_LABEL]
    return "/" in mention.path or (follows_a_label and extension in tree.extensions)
