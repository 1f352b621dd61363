"""Merging the branches of other runs into a worktree."""

import shlex
from collections.abc import Collection
from pathlib import Path

from planexec.errors import RESUME, Invalid, Status, Stop
from planexec.spelling import list_some
from planexec.store.git import Git, GitError
from planexec.store.worktree import commits, repository
from planexec.store.worktree.repository import git_without_hooks

# Spelt out, so that nothing in the user's configuration picks a side or asks for a key.
_MERGE = ("-c", "rerere.enabled=false", "merge", "--quiet", "--strategy=recursive", "--ff", "--no-edit")
_UNSIGNED = ("--no-gpg-sign", "--no-verify-signatures")


def merge(root: Path, branch: str) -> None:
    """Merge `branch` unless the worktree has it already. A conflict is left for the user, and raises Stop."""
    git = git_without_hooks(root, **commits.missing_identity(root))
    _require_no_open_merge(git)
    tip = repository.branch_tip(git, branch)
    if tip is None:
        raise Invalid(f"The branch {branch} is gone.", "Bring it back, then `planexec resume RUN`.")
    if repository.is_merged(git, tip):
        return
    try:
        git.run(*_MERGE, *_UNSIGNED, "--message", f"Merge {branch}", tip)
    except GitError:
        _require_no_open_merge(git)
        raise


def require_uncommitted(root: Path, private: Collection[str]) -> None:
    """Raise Stop if one of the user's untracked files was added, as `git add -A` after a conflict does."""
    added = sorted(Git(root).tracked().intersection(private))
    if added:
        cause = f"These untracked files of yours have been added to git in {root}: {list_some(added)}."
        advice = f"Take them out there with `git rm --cached` and `git commit --amend`. {RESUME}"
        raise Stop(Status.FAILED, cause, advice)


def _require_no_open_merge(git: Git) -> None:
    theirs = git.ask("rev-parse", "--verify", "--quiet", "MERGE_HEAD")
    if theirs is None:
        return
    branch = git.text("name-rev", "--name-only", "--always", "--refs=refs/heads/planexec/*", theirs)
    conflicts = git.conflicts()
    cause = f"The merge of {branch} is not committed yet."
    if conflicts:
        cause = f"The work on {branch} conflicts with another plan's in {list_some(conflicts)}."
    advice = f"Resolve it and `git commit -a` in {shlex.quote(str(git.folder))} first. {RESUME}"
    raise Stop(Status.FAILED, cause, advice)
