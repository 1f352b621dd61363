"""A worktree's branch: which files belong on it, committing them, and merging the branches of other runs."""

import shlex
import tempfile
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from planexec import events
from planexec.changes import FileChange, Version
from planexec.errors import RESUME, Invalid, Status, Stop
from planexec.paths import is_in_inner_repository
from planexec.spelling import list_some
from planexec.store.git import Git, GitError, is_submodule, nul_separated
from planexec.workspace import repository
from planexec.workspace.copying import is_behind_link
from planexec.workspace.repository import git_without_hooks
from planexec.workspace.workspace import Workspace

USERS_CHANGES = "Add the uncommitted changes that the plan was written against\n"
_START = "refs/worktree/planexec-start"
"""References under `refs/worktree/` belong to one worktree, and go with it."""

# Spelt out, so that nothing in the user's configuration picks a side or asks for a key.
_MERGE = ("-c", "rerere.enabled=false", "merge", "--quiet", "--strategy=recursive", "--ff", "--no-edit")
_UNSIGNED = ("--no-gpg-sign", "--no-verify-signatures")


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

    touched = {change.path for change in ledger.own_changes()}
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
    known = {change.path for change in workspace.ledger.own_changes()}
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
    known_submodules = {*repository.listed_submodules(git), *repository.listed_submodules(Git(git.folder))}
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


def merge(root: Path, branch: str) -> None:
    """Merge `branch` unless the worktree has it already. A conflict is left for the user, and raises Stop."""
    git = git_without_hooks(root, **missing_identity(root))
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
