"""Holds a plan against the files. A static rule is often wrong about other people's plans, so it only warns."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from planexec.plans.document import Plan
from planexec.plans.mentions import Mention
from planexec.plans.tree import Tree
from planexec.results import Finding, Level
from planexec.store.git import Git, GitError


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


def lint(plan: Plan, tree: Tree, steps: str | None = None) -> Lint:
    """Steps that are ticked, or outside `steps`, may have been done, and say nothing about today's files."""
    scope = {step.number for step in plan.select(steps)}
    by_path: dict[str, list[Mention]] = defaultdict(list)
    for mention in plan.mentions:
        by_path[mention.path].append(mention)
    resolved = {path: found for path in by_path if (found := tree.find(path))}
    absent = [path for path in by_path if path not in resolved]
    ignored = tree.ignored(absent)
    # A file created as `src/a.py` may be plain `a.py` a few lines on.
    created = {_name(mention.path) for mention in plan.mentions if mention.intent == "create"}

    findings: list[Finding] = []
    unresolved = []
    for path, mentions in by_path.items():
        pending = [m for m in mentions if not (step := plan.step_at(m.line)) or step.number in scope]
        if not pending or path in ignored:
            continue
        if path in resolved:
            findings += _already_there(plan, tree, pending)
        elif _name(path) not in created:
            findings += _not_there(plan, tree, pending)
            if not any(mention.maybe_new for mention in mentions) and ("/" in path or mentions[0].intent):
                unresolved.append(path)
    findings += _drift(plan, tree, resolved)
    return Lint(sorted(findings, key=lambda finding: finding.line or 0), resolved, unresolved)


def _name(path: str) -> str:
    return path.rstrip("/").rpartition("/")[2]


def _is_binding(plan: Plan, mention: Mention) -> bool:
    """Our planner is told to label files as "Create: `path`"; such a label is a promise, and prose is not."""
    if not (plan.is_labelled and mention.intent):
        return False
    return bool(re.match(r"[\W\d_]*(?:create|modify|delete)[*_]*:", plan.lines[mention.line - 1], re.IGNORECASE))


def _already_there(plan: Plan, tree: Tree, mentions: list[Mention]) -> Iterator[Finding]:
    first = next((mention for mention in mentions if mention.intent), None)
    if (
        first
        and first.intent == "create"
        and _is_binding(plan, first)
        and tree.on_disk(tree.anchor(first.path) or "..")
    ):
        yield Finding("error", "exists", first.line, f"{first.path} is to be created, but it is already there")


def _not_there(plan: Plan, tree: Tree, mentions: list[Mention]) -> Iterator[Finding]:
    needed = next((mention for mention in mentions if mention.intent in ("modify", "delete")), None)
    mention = needed or mentions[0]
    path = mention.path
    level: Level = "error" if needed and _is_binding(plan, needed) else "warning"
    meant = tree.near_miss(path)
    # A new `users.py` beside `user.py` is what plans do.
    if meant and not (any(other.maybe_new for other in mentions) and _is_plural(_name(path), _name(meant))):
        yield Finding(level, "near-miss", mention.line, f"{path} does not exist; did you mean {meant}?")
    elif needed and tree.anchor(path) is None:
        yield Finding(level, "outside", mention.line, f"{path} is outside the project")
    elif needed and (level == "error" or _is_surely_missing(plan, tree, needed, mentions)):
        yield Finding(level, "missing", mention.line, f"{path} is to {needed.intent}, but it does not exist")


def _is_plural(one: str, other: str) -> bool:
    return one != other and one.replace("s.", ".") == other.replace("s.", ".")


def _is_surely_missing(plan: Plan, tree: Tree, needed: Mention, mentions: list[Mention]) -> bool:
    """`a/b`, `config.timeout` and "Update Next.js" may be no files at all, and "move it to `x`" makes one."""
    name = _name(needed.path)
    is_listed = ":" in plan.lines[needed.line - 1][:40] and name.rpartition(".")[2] in tree.extensions
    return "." in name and ("/" in needed.path or is_listed) and not any(mention.maybe_new for mention in mentions)


def checksum(path: Path | None) -> str:
    if not (path and path.is_file()):
        return "absent"
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def _drift(plan: Plan, tree: Tree, resolved: dict[str, list[str]]) -> Iterator[Finding]:
    if not (plan.provenance and (base := plan.provenance.base)):
        return
    try:
        if not re.fullmatch(r"[0-9a-f]{7,64}", base):
            raise GitError("not a commit id")
        changed = Git(tree.root).changed_since(base)
    except GitError:
        yield Finding("warning", "unknown-base", None, f"the base commit {base[:12]} is not here, so drift is unknown")
        return
    then = plan.provenance.uncommitted
    changed = (changed - then.keys()) | {path for path in then if checksum(tree.on_disk(path)) != then[path]}
    for mention in plan.mentions:
        for path in changed.intersection(resolved.get(mention.path, ())):
            changed.remove(path)
            yield Finding("warning", "drift", mention.line, f"{path} has changed since the plan was written")
