"""A working tree of the run's own: making it, breaking it for a moment as a test, and removing it."""

import filecmp
import json
import os
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from planexec.errors import Invalid
from planexec.files import replace_bytes, replace_surrogates
from planexec.paths import CACHES, Kind
from planexec.project import Project, linked_git_dir
from planexec.spelling import list_some
from planexec.store.git import Git, nul_separated
from planexec.workspace import repository, whole_copy
from planexec.workspace.branch import USERS_CHANGES, start_of_run, write_commit
from planexec.workspace.copying import delete
from planexec.workspace.repository import git_without_hooks

# Written last, into the worktree's git directory, so it also says that the worktree is complete.
_CONTENTS_FILE = "planexec-contents.json"

BROKEN = b') ( "broken on purpose by planexec\n'
"""No language can parse this."""


class Created(NamedTuple):
    workdir: Path
    branch: str
    carried: Sequence[str]
    """The uncommitted files, which were copied in."""
    ignored: Sequence[str]
    """The ignored files and folders that were, bar packages and what tools rebuild."""
    left_out: Sequence[str]


class Base(NamedTuple):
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
    return write_commit(project.root, head, changed, USERS_CHANGES), untracked


def require_commit(project: Project) -> None:
    """Raise Invalid unless there is a commit to branch from."""
    if not project.is_git or Git(project.root).head() is None:
        raise Invalid("A worktree needs a git repository with a commit.", "Commit once, or run one plan in place.")


def create(project: Project, run_id: str, start: Base | None = None) -> Created:
    """Copy the user's tree, or `start`, to a worktree on a new branch.

    Called again, it starts a half-made worktree afresh and leaves a complete one as it is.
    """
    project.create_state()
    worktrees = project.worktrees
    worktrees.mkdir(parents=True, exist_ok=True)
    worktrees.chmod(0o700)
    root = worktrees / run_id
    branch = f"planexec/{run_id}"

    repair_git_link(project, root)
    if not _is_complete(root):
        _register(project, root, branch, start.commit if start else "HEAD")
        contents = _fill(start.source if start else project, root, is_as_committed=start is not None)
        replace_bytes(_contents_file(root), json.dumps(contents).encode())

    workdir = root / project.workdir.relative_to(project.root)
    workdir.mkdir(parents=True, exist_ok=True)
    return Created(workdir, branch, *json.loads(_contents_file(root).read_bytes()))


def repair_git_link(project: Project, worktree_root: Path) -> None:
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
    left_out = whole_copy.copy_output(source, theirs, root)
    whole_copy.copy_the_rest(source, theirs, root)
    kinds = whole_copy.ignored_paths(source.root, theirs)
    whole_copy.repoint_packages(source.root, root, [path for path in kinds if kinds[path] is Kind.PACKAGES])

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
    users_submodules = repository.listed_submodules(git)
    paths = []
    for path in dict.fromkeys(git.uncommitted()):
        is_repository = path.endswith("/") or path in users_submodules
        if not is_repository:
            paths.append(path)
    return paths


def break_files(root: Path, paths: Iterable[str]) -> None:
    for path in paths:
        file = root / path
        if file.is_file() and not file.is_symlink():
            kept = _waiting_room(root) / path
            kept.parent.mkdir(parents=True, exist_ok=True)
            file.rename(kept)
            file.write_bytes(BROKEN)


def unbreak_files(root: Path) -> None:
    """Put the real files back, if any are waiting. They must be newer than what was built from the broken ones."""
    room = _waiting_room(root)
    for folder, _, names in os.walk(room):
        for name in names:
            kept = Path(folder, name)
            file = root / kept.relative_to(room)
            file.parent.mkdir(parents=True, exist_ok=True)
            kept.touch()
            kept.replace(file)
    delete(room)


def _waiting_room(root: Path) -> Path:
    return root.with_name(f".{root.name}.unbroken")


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
    repair_git_link(project, worktree_root)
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
    start = start_of_run(Git(root))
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

    inner_repositories = repository.initialised_submodules(root)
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
