"""Which files of a worktree belong on the run's branch."""

from collections.abc import Callable, Collection
from pathlib import Path
from typing import NamedTuple

from planexec import events
from planexec.changes import FileChange, Version
from planexec.paths import is_in_inner_repository
from planexec.store.git import Git, is_submodule
from planexec.store.workspace.workspace import Workspace
from planexec.store.worktree import repository


class Selection(NamedTuple):
    paths: list[str]
    left_out: list[str]
    """What the run changed, and the branch will lack."""


def select_for_commit(
    workspace: Workspace, branch: str, private: Collection[str], is_planned: Callable[[str], bool]
) -> Selection:
    """Choose all that is tracked, and what the run made unless git ignores it and the plan does not list it.

    The user's `private` files may be secrets, so they are never chosen; nor is a copy that the plan does not list.
    """
    root = workspace.project.root
    ledger = workspace.ledger
    committed = _files_on_branch(root, branch)
    _adopt_edits_by_hand(workspace, committed)

    touched = {change.path for change in ledger.changes_between(0)}
    new = (touched & ledger.created) - committed.keys()
    made = {path for path in new if not is_in_inner_repository(root, path)}
    doubtful = Git(root).ignored(made) | _copies_of(private, made, workspace)
    chosen = touched & committed.keys()
    chosen.update(path for path in made if path not in doubtful or is_planned(path))

    left_out = []
    for change in workspace.all_changes():
        is_inner = is_in_inner_repository(root, change.path)
        is_removed_already = change.new is None and change.path not in private and not is_inner
        if change.path not in chosen and not is_removed_already:
            left_out.append(change.path)
    return Selection(sorted(chosen), left_out)


def _copies_of(private: Collection[str], made: set[str], workspace: Workspace) -> set[str]:
    """Return the files among `made` that have the very content of a private file, as it is or as it was."""
    changes = workspace.all_changes()
    versions = [workspace.blobs.add_file(path) for path in private]
    versions += [change.old for change in changes if change.path in private]
    contents = {version.blob for version in versions if version}
    contents.discard(workspace.blobs.add(b""))
    return {change.path for change in changes if change.new and change.new.blob in contents} & made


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


def _files_on_branch(root: Path, branch: str) -> dict[str, Version]:
    git = Git(root)
    tip = repository.branch_tip(git, branch) or "HEAD"  # the executor may have renamed the branch
    return {path: version for path, version in git.files_in(tip).items() if not is_submodule(version)}
