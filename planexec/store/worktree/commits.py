"""Committing a run's work to its branch."""

import tempfile
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from planexec.store.copies.copying import is_behind_link
from planexec.store.git import Git, GitError, nul_separated
from planexec.store.worktree import repository, submodules
from planexec.store.worktree.repository import git_without_hooks

USERS_CHANGES = "Add the uncommitted changes that the plan was written against\n"
_START = "refs/worktree/planexec-start"
"""References under `refs/worktree/` belong to one worktree, and go with it."""


def commit(root: Path, paths: Collection[str], message: str, *, branch: str, allow_empty: bool = False) -> None:
    """Commit exactly `paths`, as they stand on disk, to `branch`, and leave the worktree on that branch.

    No hook runs and nothing is signed: the checks have spoken, and nothing may keep passing work off the branch.
    Files inside a submodule are left out.
    """
    git = git_without_hooks(root, **missing_identity(root))
    reference = f"refs/heads/{branch}"
    tip = repository.branch_tip(git, branch)
    parent = tip or git.text("rev-parse", "--verify", "HEAD")  # the executor may have renamed the branch

    new_tip = write_commit(root, parent, paths, message, allow_empty=allow_empty)
    git.run("update-ref", "-m", "planexec: commit", reference, new_tip, tip or "")

    # The work is safe now. A lock that a killed command left in the worktree must not turn that into an error.
    with suppress(GitError):
        if git.ask("symbolic-ref", "--quiet", "HEAD") == reference:
            _stage(git, paths)
        else:
            git.run("symbolic-ref", "HEAD", reference)
            git.run("reset", "--quiet")


def write_commit(root: Path, parent: str, paths: Collection[str], message: str, *, allow_empty: bool = False) -> str:
    """Return a commit of `paths` on top of `parent`, or `parent` if they change nothing. No branch or index moves."""
    git = git_without_hooks(root, **missing_identity(root))
    tree = _write_tree(root, parent, paths)
    if not allow_empty and tree == git.text("rev-parse", f"{parent}^{{tree}}"):
        return parent
    text = message.replace("\0", "").encode(errors="replace")
    return git.text("commit-tree", "--no-gpg-sign", "-p", parent, tree, stdin=text)


def tree_at_head(root: Path) -> str:
    return Git(root).text("rev-parse", "HEAD^{tree}")


def mark_start(root: Path) -> None:
    """Remember the commit on which the run's own work begins."""
    git_without_hooks(root).run("update-ref", _START, "HEAD")


def files_at_start(root: Path) -> set[str]:
    """Return the files of the commit on which the run began. Release 0.1 marked none, and then HEAD stands in."""
    git = Git(root)
    return set(git.files_in(start_of_run(git) or "HEAD"))


def uncommit(root: Path, paths: Collection[str], *, branch: str) -> None:
    """Take the run's first commit that added one of `paths` off the branch, with all after it. No file changes.

    An executor that runs `git add -A` and commits would otherwise publish the user's untracked files.
    """
    git = git_without_hooks(root)
    start = start_of_run(git)
    tip = repository.branch_tip(git, branch)
    if not (paths and start and tip):
        return
    unwanted = set(paths)
    for candidate in git.text("rev-list", "--reverse", "--first-parent", f"{start}..{tip}", "--").split():
        added = [change.path for change in git.changes_between(f"{candidate}^", candidate) if change.old is None]
        if unwanted.intersection(added):
            git.run("update-ref", "-m", "planexec: uncommit", f"refs/heads/{branch}", f"{candidate}^", tip)
            git.run("symbolic-ref", "HEAD", f"refs/heads/{branch}")
            git.run("reset", "--quiet")
            return


def start_of_run(git: Git) -> str | None:
    return git.ask("rev-parse", "--verify", "--quiet", _START)


def _write_tree(root: Path, parent: str, paths: Collection[str]) -> str:
    """Return the tree of `parent` with `paths` updated. A fresh index keeps out whatever else is staged."""
    with tempfile.TemporaryDirectory(prefix="planexec-") as folder:
        git = git_without_hooks(root, GIT_INDEX_FILE=f"{folder}/index")
        git.run("read-tree", parent)
        _stage(git, paths)
        return git.text("write-tree")


def _stage(git: Git, paths: Collection[str]) -> None:
    known_submodules = {*submodules.listed(git), *submodules.listed(Git(git.folder))}
    submodule_prefixes = tuple(f"{submodule}/" for submodule in known_submodules)
    present = []
    deleted = []
    for path in paths:
        if path.startswith(submodule_prefixes):
            continue
        file = git.folder / path
        is_submodule = path in known_submodules and file.is_dir()
        is_on_disk = file.is_symlink() or file.is_file() or is_submodule
        if is_on_disk and not is_behind_link(git.folder, path):
            present.append(path)
        else:
            deleted.append(path)
    git.run("update-index", "--force-remove", "-z", "--stdin", stdin=nul_separated(deleted))
    git.run("update-index", "--add", "--replace", "-z", "--stdin", stdin=nul_separated(present))


def missing_identity(root: Path) -> dict[str, str]:
    """Return the variables that name planexec as author or committer, where git knows of nobody."""
    variables = {}
    for role in ("AUTHOR", "COMMITTER"):
        if Git(root).ask("var", f"GIT_{role}_IDENT") is None:
            variables[f"GIT_{role}_NAME"] = "planexec"
            variables[f"GIT_{role}_EMAIL"] = "planexec@localhost"
    return variables
