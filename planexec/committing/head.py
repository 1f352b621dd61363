"""Where the commits go, and how to put HEAD back if they are refused."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from planexec.committing.repository import HeadMoved
from planexec.errors import Invalid
from planexec.store.git import Git

_BRANCHES = "refs/heads/"
_REASON = ("-m", "planexec: commit")
# What git keeps while each of these is half done. `git commit` would conclude it.
_OPERATIONS = {
    "MERGE_HEAD": "merge",
    "rebase-merge": "rebase",
    "rebase-apply": "rebase or `git am`",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
}


class Head(NamedTuple):
    branch: str | None
    """None when HEAD is detached."""
    commit: str | None
    """None before the first commit."""


def read(git: Git) -> Head:
    """Return where HEAD is. Raise Invalid if git is in the middle of something."""
    git_dir = Path(git.text("rev-parse", "--absolute-git-dir"))
    advice = "Finish or abort it, then `planexec commit`."
    for marker, operation in _OPERATIONS.items():
        if (git_dir / marker).exists():
            raise Invalid(f"A {operation} is in progress.", advice)
    if git.conflicts():
        raise Invalid("The index has unresolved conflicts.", "Resolve them, then `planexec commit`.")
    reference = git.ask("symbolic-ref", "--quiet", "HEAD")
    branch = reference.removeprefix(_BRANCHES) if reference else None
    return Head(branch, git.head())


def choose_branch(git: Git, start: Head, wanted: str | None) -> str:
    """Return the branch to commit on: the current one, or a new one that is `wanted`."""
    if wanted is None or wanted == start.branch:
        if start.branch is None:
            raise Invalid("HEAD is detached, so the commit would be on no branch.", "Add --branch NAME.")
        return start.branch
    if git.ask("check-ref-format", "--branch", wanted) != wanted:
        raise Invalid(f"{wanted!r} is not a valid name for a branch.", "Choose another.")
    if git.ask("show-ref", "--verify", _BRANCHES + wanted):
        raise Invalid(f"The branch {wanted} exists already.", "Choose another name, or switch to it first.")
    return wanted


@contextmanager
def on_branch(git: Git, start: Head, branch: str) -> Iterator[None]:
    """Put HEAD on `branch`, which is made if it is new. If the block fails, take that and its commits back."""
    reference = _BRANCHES + branch
    is_new = branch != start.branch
    if is_new and start.commit:
        git.run("update-ref", *_REASON, reference, start.commit, "")
    try:
        if is_new:
            git.run("symbolic-ref", *_REASON, "HEAD", reference)
        yield
    except HeadMoved:
        raise
    except BaseException:
        if is_new:
            _return_to(git, start)
        if is_new or start.commit is None:
            git.run("update-ref", "-d", reference)
        elif git.head() != start.commit:
            git.run("update-ref", *_REASON, reference, start.commit)
        raise


def _return_to(git: Git, start: Head) -> None:
    if start.branch:
        git.run("symbolic-ref", *_REASON, "HEAD", _BRANCHES + start.branch)
    elif start.commit:
        git.run("update-ref", *_REASON, "--no-deref", "HEAD", start.commit)
