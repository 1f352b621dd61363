"""Holds a plan against the files. A static rule is often wrong about other people's plans, so it only warns."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from msgspec import Struct

from planexec.errors import Status, Stop
from planexec.plans.document import Plan, load
from planexec.plans.listing import with_earlier_list
from planexec.plans.mentions import Mention
from planexec.plans.tree import Tree, checksum
from planexec.project import Project
from planexec.results import Finding, Level, Result
from planexec.store.git import Git, GitError

_COMMIT_ID = re.compile(r"[0-9a-f]{7,64}")
_MOVES = re.compile(r"\b(?:renam|mov)(?:e|ing)|→|->", re.IGNORECASE)
_UNREAD_CHECK = "this check is not run: write only commands after `Check:`, such as `sh test.sh` or `! grep -q x a.py`"


class Lint(Struct, frozen=True):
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
        pending = [mention for mention in mentions if _is_pending(mention.line, plan, scope)]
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
    findings += _drift(plan, tree, resolved, scope)
    for line in plan.unread_checks:
        if _is_pending(line, plan, scope):
            findings.append(Finding("warning", "unread-check", line, _UNREAD_CHECK))
    findings.sort(key=lambda finding: finding.line or 0)
    return Lint(findings, resolved, unresolved)


def _resolve(paths: Sequence[str], tree: Tree) -> dict[str, list[str]]:
    found = {path: tree.find(path) for path in paths}
    return {path: real_paths for path, real_paths in found.items() if real_paths}


def _name(path: str) -> str:
    return path.rstrip("/").rpartition("/")[2]


def _is_pending(line: int, plan: Plan, scope: set[int]) -> bool:
    step = plan.step_at(line)
    return step is None or step.number in scope


def _takes_away(mention: Mention, plan: Plan) -> bool:
    """Tell whether the plan deletes or moves the file here. Our planner has no label for a move."""
    return mention.intent == "delete" or bool(_MOVES.search(plan.lines[mention.line - 1]))


def _is_worth_a_hint(mentions: Sequence[Mention]) -> bool:
    is_surely_a_path = "/" in mentions[0].path or mentions[0].intent is not None
    return is_surely_a_path and not any(mention.is_listed for mention in mentions)


def _already_there(plan: Plan, tree: Tree, mentions: Sequence[Mention], may_be_begun: bool) -> Finding | None:
    first = next((mention for mention in mentions if mention.intent), None)
    if not first or first.intent != "create" or not plan.promises(first):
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
    # A list of files does not say which of them are new.
    needed = None
    if not any(mention.is_listed for mention in mentions):
        needed = next((mention for mention in mentions if mention.intent), None)
    mention = needed or mentions[0]
    path = mention.path
    is_binding = needed is not None and plan.promises(needed)
    is_outside = tree.anchor(path) is None
    is_explained = may_be_gone and not is_outside
    level: Level = "error" if is_binding and not is_explained else "warning"

    meant = tree.near_miss(path)
    # A new `users.py` beside `user.py` is what plans do.
    if meant and (needed or not _differ_by_plural(_name(path), _name(meant))):
        return Finding(level, "near-miss", mention.line, f"{path} does not exist; did you mean {meant}?")
    if not needed:
        return None
    if is_outside:
        return Finding(level, "outside", mention.line, f"{path} is outside the project")
    if is_binding or tree.is_a_file_name(path):
        return Finding(level, "missing", mention.line, f"{path} is to {needed.intent}, but it does not exist")
    return None


def _differ_by_plural(one: str, other: str) -> bool:
    return one != other and one.replace("s.", ".") == other.replace("s.", ".")


def _drift(plan: Plan, tree: Tree, resolved: dict[str, list[str]], scope: set[int]) -> Iterator[Finding]:
    """Yield a warning for each named file that has changed since the plan's `base`, where it is first named."""
    if not plan.provenance or not plan.provenance.base:
        return
    base = plan.provenance.base
    changed = _changed_since(base, tree)
    if changed is None:
        yield Finding("warning", "unknown-base", None, f"the base commit {base[:12]} is not here, so drift is unknown")
        return
    # The planner saw these as they were on disk, and not as they are in `base`.
    for path, checksum_then in plan.provenance.uncommitted.items():
        if checksum(tree.on_disk(path)) == checksum_then:
            changed.discard(path)
        else:
            changed.add(path)
    for mention in plan.mentions:
        for path in resolved.get(mention.path, ()):
            if path in changed and _is_pending(mention.line, plan, scope):
                changed.remove(path)
                yield Finding("warning", "drift", mention.line, f"{path} has changed since the plan was written")


def _changed_since(base: str, tree: Tree) -> set[str] | None:
    """Return the paths that differ from a commit, or None if there is no such commit."""
    if not _COMMIT_ID.fullmatch(base):
        return None  # the header is untrusted, and git would take other text for an option
    try:
        return set(Git(tree.root).changed_since(base))
    except GitError:
        return None


def check_statically(paths: Sequence[Path], project: Project, *, strict: bool) -> list[Result]:
    """Return the steps of the plan in each file, and what the lint finds in it."""
    tree = Tree(project)
    return [_check_file(path, project, tree, strict=strict) for path in paths]


def _check_file(path: Path, project: Project, tree: Tree, *, strict: bool) -> Result:
    name = project.display(path)
    try:
        plan = load(path)
    except Stop as stop:
        return Result(status=stop.status, plan=name, error=str(stop))
    plan = with_earlier_list(plan, path, project)
    report = lint(plan, tree)
    result = Result(status=Status.OK, plan=name, findings=report.findings)
    result.steps = [step.title for step in plan.steps]
    result.steps_done = [step.number for step in plan.steps if step.ticked]
    if report.errors or (strict and report.findings):
        result.status = Status.UNDERSPECIFIED
        result.error = f"The plan does not match the files. Mend it, then `planexec check --static {name}`."
    return result
