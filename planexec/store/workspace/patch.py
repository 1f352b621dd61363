"""Changes as a unified diff."""

import stat
import tempfile
from collections.abc import Collection
from pathlib import Path

from planexec.changes import FileChange, Version
from planexec.store.git import nul_separated
from planexec.store.workspace.blobs import Blobs


def unified_diff(blobs: Blobs, changes: Collection[FileChange]) -> str:
    """Return the diff that git would show, given at most one change for each file."""
    if not changes:
        return ""
    old_tree = _write_tree(blobs, {change.path: change.old for change in changes})
    new_tree = _write_tree(blobs, {change.path: change.new for change in changes})
    return blobs.git().run("diff-tree", "-p", "--no-color", old_tree, new_tree).decode(errors="surrogateescape")


def count_changed_lines(diff: str) -> int:
    count = 0
    for line in diff.split("\n"):
        if line.startswith(("+", "-")) and not line.startswith(("+++ ", "--- ")):
            count += 1
    return count


def _write_tree(blobs: Blobs, files: dict[str, Version | None]) -> str:
    entries = [f"{_git_mode(version)} {version.blob}\t{path}" for path, version in files.items() if version]
    with tempfile.TemporaryDirectory() as scratch:
        git = blobs.git(index=Path(scratch, "index"))
        git.run("update-index", "--replace", "-z", "--index-info", stdin=nul_separated(entries))
        return git.text("write-tree")


def _git_mode(version: Version) -> str:
    if version.is_link:
        return "120000"
    return "100755" if version.mode & stat.S_IXUSR else "100644"
