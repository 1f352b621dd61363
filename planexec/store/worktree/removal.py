"""Removing a worktree and its branch, but never the only copy of any work."""

import filecmp
import os
from collections.abc import Collection
from pathlib import Path

from planexec.files import replace_surrogates
from planexec.paths import CACHES
from planexec.project import Project, linked_git_dir
from planexec.spelling import list_some
from planexec.store.copies.copying import delete
from planexec.store.git import Git
from planexec.store.worktree import commits, creation, repository, submodules
from planexec.store.worktree.repository import git_without_hooks


def remove_if_merged(
    project: Project,
    branch: str,
    worktree_root: Path,
    *,
    run_files: Collection[str],
    check_artifacts: Collection[str],
    applied: Collection[str] | None = None,
) -> str | None:
    """Remove the worktree and its branch and return None, or return why they are kept.

    `run_files` is what the run made or changed, ignored or not. `check_artifacts` is what the checks wrote, which is
    nobody's work. `applied` is what `apply` has brought into the user's tree, which is as good as merged.
    """
    creation.repair(project, worktree_root)
    reason = _reason_to_keep_branch(project, branch, worktree_root, applied)
    if reason is None and worktree_root.exists():
        reason = _reason_to_keep_folder(project, branch, worktree_root, run_files, check_artifacts, applied or ())
    if reason is None:
        _remove(project, branch, worktree_root)
    return reason


def _reason_to_keep_branch(
    project: Project, branch: str, worktree_root: Path, applied: Collection[str] | None
) -> str | None:
    git = Git(project.root)
    tip = repository.branch_tip(git, branch)
    if tip is None:
        return None
    is_applied = applied is not None and _holds_only(applied, project.root, worktree_root, tip)
    if not (is_applied or repository.is_merged(git, tip)):
        return f"{branch} holds work that is not merged"
    checked_out_in = git.text("for-each-ref", "--format=%(worktreepath)", f"refs/heads/{branch}")
    if checked_out_in and Path(checked_out_in).resolve() != worktree_root.resolve():
        return f"{branch} is checked out in {checked_out_in}"
    return None


def _holds_only(applied: Collection[str], users_root: Path, root: Path, tip: str) -> bool:
    """Say whether the branch adds nothing to the run's start but what was applied, or what the user has too."""
    if not (root / ".git").exists() or Git(root).head() != tip:
        return False
    start = commits.start_of_run(Git(root))
    if start is None:
        return False
    changed = {change.path for change in Git(root).changes_between(start, tip)}
    is_as_committed = changed.isdisjoint(Git(root).uncommitted())
    return is_as_committed and all(path in applied or is_same(root / path, users_root / path) for path in changed)


def _reason_to_keep_folder(
    project: Project,
    branch: str,
    root: Path,
    run_files: Collection[str],
    check_artifacts: Collection[str],
    applied: Collection[str],
) -> str | None:
    git_dir = linked_git_dir(root)
    if git_dir is None or not git_dir.is_dir():
        return f"git no longer knows its worktree {root}, which may hold work"
    if (git_dir / "locked").exists():
        return "its worktree is locked with `git worktree lock`"
    head = Git(root).head()
    users_git = Git(project.root)
    if head and head != repository.branch_tip(users_git, branch) and not repository.is_merged(users_git, head):
        return "its worktree is at a commit that is not merged"

    inner_repositories = submodules.initialised(root)
    for submodule in inner_repositories:
        if _has_commits_of_its_own(root / submodule, project.root / submodule):
            return f"its worktree holds the only copy of commits in the submodule {submodule}"

    at_risk = _files_at_risk(root, inner_repositories, run_files, check_artifacts).difference(applied)
    unsaved = sorted(path for path in at_risk if not is_same(root / path, project.root / path))
    if unsaved:
        return f"its worktree holds the only copy of {replace_surrogates(list_some(unsaved, most=10))}"
    return None


def _has_commits_of_its_own(submodule: Path, users_submodule: Path) -> bool:
    if not (users_submodule / ".git").exists():
        return True
    tips = Git(submodule).run("rev-parse", "HEAD", "--all")
    answers = Git(users_submodule).run("cat-file", "--batch-check", stdin=tips)
    return b" missing" in answers


def _files_at_risk(
    root: Path, inner_repositories: list[str], run_files: Collection[str], check_artifacts: Collection[str]
) -> set[str]:
    """Return the files that may be someone's work, and that no commit holds as they are."""
    committed: set[str] = set()
    uncommitted: set[str] = set()
    for folder in (".", *inner_repositories):
        git = Git(root / folder)
        in_head = git.files_in("HEAD")
        committed.update(str(Path(folder, path)) for path in in_head)
        uncommitted.update(str(Path(folder, path)) for path in git.uncommitted())
    committed -= uncommitted
    uncommitted -= {*inner_repositories, *check_artifacts}

    at_risk = {path for path in uncommitted if set(CACHES).isdisjoint(Path(path).parts)}
    for path in run_files:
        if path not in committed and os.path.lexists(root / path):
            at_risk.add(path)
    return at_risk


def is_same(ours: Path, theirs: Path) -> bool:
    """Return whether both are the same link, the same bytes, or missing."""
    if ours.is_symlink() or theirs.is_symlink():
        return ours.is_symlink() and theirs.is_symlink() and ours.readlink() == theirs.readlink()
    if ours.is_file() and theirs.is_file():
        return filecmp.cmp(ours, theirs, shallow=False)
    return not ours.exists() and not theirs.exists()


def _remove(project: Project, branch: str, worktree_root: Path) -> None:
    # Renamed first: after a kill, a half-deleted worktree would look like uncommitted work for ever.
    discarded = worktree_root.with_name(f".{worktree_root.name}.removed")
    delete(discarded)
    if worktree_root.exists():
        worktree_root.rename(discarded)
        delete(discarded)
    git = git_without_hooks(project.root)
    with repository.lock(project):
        repository.unregister(project, worktree_root)
        if repository.branch_tip(git, branch):
            git.run("branch", "--quiet", "-D", branch)
