"""Changes as a unified diff."""

import tempfile
from collections.abc import Collection
from pathlib import Path

from planexec.changes import FileChange, Version
from planexec.store.workspace.blobs import Blobs
from planexec.store.workspace.index import add_to_index


def unified_diff(blobs: Blobs, changes: Collection[FileChange]) -> str:
    """Return the diff that git would show, given at most one change for each file."""
    if not changes:
        return ""
    return _run_diff(blobs, changes).decode(errors="surrogateescape")


def write_diff(blobs: Blobs, changes: Collection[FileChange], file: Path) -> None:
    """Write the same to a file, without holding it in memory."""
    _run_diff(blobs, changes, f"--output={file}")


def count_changed_lines(diff: str) -> int:
    """Return how many lines a unified diff adds or removes."""
    count = 0
    is_in_hunk = False
    for line in diff.split("\n"):
        if line.startswith("diff --git"):
            is_in_hunk = False
        elif line.startswith("@@"):
            is_in_hunk = True
        elif is_in_hunk and line.startswith(("+", "-")):
            count += 1
    return count


def _run_diff(blobs: Blobs, changes: Collection[FileChange], *options: str) -> bytes:
    old_tree = _write_tree(blobs, {change.path: change.old for change in changes})
    new_tree = _write_tree(blobs, {change.path: change.new for change in changes})
    return blobs.git().run("diff-tree", "-p", "--no-color", *options, old_tree, new_tree)


def _write_tree(blobs: Blobs, files: dict[str, Version | None]) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        git = blobs.git(index=Path(scratch, "index"))
        add_to_index(git, {path: version for path, version in files.items() if version})
        return git.text("write-tree")
