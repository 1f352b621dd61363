"""Finds the files of a plan that have changed since it was written."""

import hashlib
import re
from collections.abc import Iterator
from pathlib import Path

from planexec.plans.document import Plan
from planexec.plans.tree import Tree
from planexec.results import Finding
from planexec.store.git import Git, GitError

_COMMIT_ID = re.compile(r"[0-9a-f]{7,64}")


def checksum(path: Path | None) -> str:
    """Return a short hash of a file, or "absent"."""
    if path is None or not path.is_file():
        return "absent"
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def find_drift(plan: Plan, tree: Tree, resolved: dict[str, list[str]]) -> Iterator[Finding]:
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
            if path in changed:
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
