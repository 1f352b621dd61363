"""Making a worktree that is a whole copy of the user's tree."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from planexec.errors import Invalid
from planexec.files import replace_bytes
from planexec.paths import Kind
from planexec.project import Project, linked_git_dir
from planexec.store.copies import filling, redirection
from planexec.store.copies.copying import delete
from planexec.store.git import Git, nul_separated
from planexec.store.worktree import commits, repository, submodules
from planexec.store.worktree.repository import git_without_hooks

# Written last, into the worktree's git directory, so it also says that the worktree is complete.
_CONTENTS_FILE = "planexec-contents.json"


class Created(NamedTuple):
    workdir: Path
    branch: str
    carried: Sequence[str]
    """The uncommitted files, which were copied in."""
    ignored: Sequence[str]
    """The ignored files and folders that were, bar packages and what tools rebuild."""
    left_out: Sequence[str]


class Start(NamedTuple):
    """What a worktree is made from when that is not the user's tree as it now stands."""

    commit: str
    source: Project
    """The tree that has its other files."""


def commit_base(project: Project) -> tuple[str, tuple[str, ...]]:
    """Return a commit of the user's tracked files as they stand, and their untracked files."""
    git = Git(project.root)
    head = git.text("rev-parse", "--verify", "HEAD")
    tracked = git.tracked().union(git.files_in(head))
    uncommitted = _uncommitted_files(project.root)
    changed = [path for path in uncommitted if path in tracked]
    untracked = tuple(path for path in uncommitted if path not in tracked)
    return commits.write_commit(project.root, head, changed, commits.USERS_CHANGES), untracked


def require_commit(project: Project) -> None:
    """Raise Invalid unless there is a commit to branch from."""
    if not project.is_git or Git(project.root).head() is None:
        raise Invalid("A worktree needs a git repository with a commit.", "Commit once, or run one plan in place.")


def create(project: Project, run_id: str, start: Start | None = None) -> Created:
    """Copy the user's tree, or `start`, to a worktree on a new branch.

    Called again, it starts a half-made worktree afresh and leaves a complete one as it is.
    """
    project.create_state()
    worktrees = project.state / "worktrees"
    worktrees.mkdir(exist_ok=True)
    worktrees.chmod(0o700)
    root = worktrees / run_id
    branch = f"planexec/{run_id}"

    repair(project, root)
    if not _is_complete(root):
        _register(project, root, branch, start.commit if start else "HEAD")
        contents = _fill(start.source if start else project, root, is_as_committed=start is not None)
        replace_bytes(_contents_file(root), json.dumps(contents).encode())

    workdir = root / project.workdir.relative_to(project.root)
    workdir.mkdir(parents=True, exist_ok=True)
    return Created(workdir, branch, *json.loads(_contents_file(root).read_bytes()))


def repair(project: Project, worktree_root: Path) -> None:
    """Mend the worktree's link to its repository, if the project has moved."""
    git_dir = linked_git_dir(worktree_root)
    if git_dir is None or git_dir.exists():
        return
    # `git worktree repair` would also point the user's other worktrees here.
    moved_git_dir = repository.common_dir(project.root) / "worktrees" / git_dir.name
    if moved_git_dir.is_dir():
        replace_bytes(worktree_root / ".git", b"gitdir: " + bytes(moved_git_dir) + b"\n")


def _contents_file(root: Path) -> Path:
    git_dir = linked_git_dir(root) or root / ".git"
    return git_dir / _CONTENTS_FILE


def _is_complete(root: Path) -> bool:
    return _contents_file(root).is_file()


def _register(project: Project, root: Path, branch: str, start: str) -> None:
    git = git_without_hooks(project.root)
    delete(root)
    with repository.lock(project):
        repository.unregister(project, root)
        branch_lock = repository.common_dir(project.root) / f"refs/heads/{branch}.lock"
        delete(branch_lock)  # left if git was killed
        tip = repository.branch_tip(git, branch)
        if tip and not repository.is_merged(git, tip):
            start = tip  # The folder was deleted by hand, and the branch has the only copy of the work.
        git.run("worktree", "add", "--quiet", "--no-checkout", "--no-track", "-B", branch, str(root), start)


def _fill(source: Project, root: Path, *, is_as_committed: bool) -> tuple[list[str], list[str], list[str]]:
    """Copy the files with their times, so that no build has to start again. Return the last fields of `Created`."""
    theirs = Git(source.root)
    left_out = filling.copy_output(source, theirs, root)
    filling.copy_the_rest(source, theirs, root)
    kinds = filling.ignored_paths(source.root, theirs)
    redirection.repoint_packages(source.root, root, [path for path in kinds if kinds[path] is Kind.PACKAGES])

    git = git_without_hooks(root)
    git.run("read-tree", theirs.text("rev-parse", "HEAD"))
    git.run("update-index", "-q", "--refresh", ok=(0, 1))
    uncommitted = _uncommitted_files(source.root)
    # Links that were pointed at the copy, and changes that the user has hidden from git, are not for the branch.
    hidden = set(git.touched()).difference(uncommitted)
    git.run("checkout-index", "--force", "--index", "-z", "--stdin", stdin=nul_separated(hidden))
    for path in uncommitted:
        _keep_link_text(source.root / path, root / path)
    if is_as_committed or git.head() != theirs.head():
        git.run("reset", "--quiet", "--hard")

    ignored = [path for path in kinds if kinds[path] in (Kind.SECRET, Kind.OTHER) and path not in left_out]
    return _uncommitted_files(root), sorted(ignored), left_out


def _keep_link_text(original: Path, copy: Path) -> None:
    if original.is_symlink() and copy.is_symlink():
        copy.unlink()
        copy.symlink_to(os.readlink(original))


def _uncommitted_files(root: Path) -> list[str]:
    git = Git(root)
    users_submodules = submodules.listed(git)
    paths = []
    for path in dict.fromkeys(git.uncommitted()):
        is_repository = path.endswith("/") or path in users_submodules
        if not is_repository:
            paths.append(path)
    return paths
