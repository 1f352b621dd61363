"""Which files of a worktree belong on the run's branch."""

import stat
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from planexec import events
from planexec.changes import FileChange, Version
from planexec.store.git import Git
from planexec.store.workspace.index import SUBMODULE_MODE, PrivateIndex
from planexec.store.workspace.workspace import Workspace


class Selection(NamedTuple):
    paths: list[str]
    left_out: list[str]
    """What the run changed, and the branch will lack."""


def select_for_commit(workspace: Workspace, is_planned: Callable[[str], bool]) -> Selection:
    """Choose all that is tracked, and what the run made unless git ignores it and the plan does not list it.

    An untracked file of the user's may be a secret, so it is never chosen.
    """
    root = workspace.project.root
    ledger = workspace.ledger
    committed = _files_in_head(root)
    _adopt_edits_by_hand(workspace, committed)

    touched = {change.path for change in ledger.changes_between(0)}
    made = [
        path
        for path in touched - committed.keys()
        if path in ledger.created and not _is_in_inner_repository(root, path)
    ]
    ignored = PrivateIndex(workspace.blobs).ignored_among(made)
    chosen = touched & committed.keys()
    chosen.update(path for path in made if path not in ignored or is_planned(path))
    left_out = [change.path for change in workspace.all_changes() if change.path not in chosen]
    return Selection(sorted(chosen), left_out)


def _adopt_edits_by_hand(workspace: Workspace, committed: dict[str, Version]) -> None:
    """Count other changes to tracked files as the run's: they are part of what was checked, and so of the branch."""
    known = {change.path for change in workspace.ledger.changes_between(0)}
    changes = []
    for path in Git(workspace.project.root).uncommitted():
        if path in committed and path not in known:
            changes.append(FileChange(path, committed[path], workspace.blobs.add_file(path)))
    if changes:
        workspace.blobs.borrow_from_repository()
        workspace.blobs.copy_borrowed(change.old for change in changes)
        workspace.record(events.Edited("check", tuple(changes)))


def _files_in_head(root: Path) -> dict[str, Version]:
    files = {}
    for line in Git(root).paths("ls-tree", "-r", "-z", "HEAD"):
        header, _, path = line.partition("\t")
        git_mode, _, blob = header.split()
        mode = int(git_mode, 8)
        if git_mode != SUBMODULE_MODE:
            files[path] = Version(stat.S_IFLNK if stat.S_ISLNK(mode) else mode, blob)
    return files


def _is_in_inner_repository(root: Path, path: str) -> bool:
    return any((root / folder / ".git").exists() for folder in PurePosixPath(path).parents[:-1])
