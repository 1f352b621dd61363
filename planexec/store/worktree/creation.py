"""Making a worktree in which the project's checks run as they do in the user's tree."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from planexec.errors import Invalid
from planexec.files import replace_bytes
from planexec.project import Project, linked_git_dir
from planexec.store.git import Git
from planexec.store.worktree import commits, ignored, repository, submodules
from planexec.store.worktree.copying import Copier, delete, is_behind_link
from planexec.store.worktree.repository import git_without_hooks

_CLAUDE_FILES = (
    ".claude/settings.json",
    ".claude/settings.local.json",
    ".claude/skills",
    ".claude/commands",
    ".claude/agents",
    ".claude/rules",
    ".mcp.json",
    "CLAUDE.md",
    "CLAUDE.local.md",
)
# Written last, into the worktree's git directory, so it also says that the worktree is complete.
_CARRIED_LIST = "planexec-carried.json"


@dataclass(frozen=True)
class Created:
    workdir: Path
    branch: str
    carried: tuple[str, ...]
    """The user's uncommitted files, which were copied in."""


@dataclass(frozen=True)
class Start:
    """What a worktree is made from when that is not the user's tree as it now stands."""

    commit: str
    untracked: Sequence[str]
    """The files to copy from the user's tree."""
    parents: Sequence[Path]
    """Worktrees whose installed packages it gets, in place of the user's."""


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
    """Check out HEAD or `start` on a new branch, and copy in the user's uncommitted files and what the checks need.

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
        _check_out(project, root, branch, start.commit if start else "HEAD")
        carried = _fill(project, root, start)
        replace_bytes(_carried_list(root), json.dumps(carried).encode())

    workdir = root / project.workdir.relative_to(project.root)
    workdir.mkdir(parents=True, exist_ok=True)
    carried = json.loads(_carried_list(root).read_bytes())
    return Created(workdir, branch, tuple(carried))


def copy_ignored(project: Project, worktree_root: Path, paths: Iterable[str]) -> list[str]:
    """Copy in the files and folders of `paths` that the user's tree ignores, and return the files that were new."""
    copier = Copier(project.root, worktree_root)
    ignored.copy_named(copier, paths)
    return sorted(copier.copied)


def repair(project: Project, worktree_root: Path) -> None:
    """Mend the worktree's link to its repository, if the project has moved."""
    git_dir = linked_git_dir(worktree_root)
    if git_dir is None or git_dir.exists():
        return
    # `git worktree repair` would also point the user's other worktrees here.
    moved_git_dir = repository.common_dir(project.root) / "worktrees" / git_dir.name
    if moved_git_dir.is_dir():
        replace_bytes(worktree_root / ".git", b"gitdir: " + bytes(moved_git_dir) + b"\n")


def _carried_list(root: Path) -> Path:
    git_dir = linked_git_dir(root) or root / ".git"
    return git_dir / _CARRIED_LIST


def _is_complete(root: Path) -> bool:
    return _carried_list(root).is_file()


def _check_out(project: Project, root: Path, branch: str, start: str) -> None:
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
    git_without_hooks(root).run("reset", "--quiet", "--hard")


def _fill(project: Project, root: Path, start: Start | None) -> list[str]:
    """Copy in all that the checkout lacks, and return the uncommitted files among it."""
    copier = Copier(project.root, root)
    carried = list(start.untracked) if start else _uncommitted_files(project.root)
    _carry(copier, carried)
    initialised = submodules.initialised(project.root)
    for submodule in initialised:
        submodules.copy(copier, submodule)
    for folder in project.folders:
        for name in _CLAUDE_FILES:
            path = str(folder.relative_to(project.root) / name)
            if not (root / path).exists():
                copier.copy_content(path)
    if start and start.parents:
        for parent in start.parents:
            ignored.copy_usual(Copier(parent, root), [".", *submodules.initialised(parent)])
        ignored.copy_active_virtualenv(copier)
    else:
        ignored.copy_usual(copier, [".", *initialised])
    return carried


def _uncommitted_files(root: Path) -> list[str]:
    git = Git(root)
    users_submodules = submodules.listed(git)
    paths = []
    for path in dict.fromkeys(git.uncommitted()):
        is_repository = path.endswith("/") or path in users_submodules
        if not is_repository:
            paths.append(path)
    return paths


def _carry(copier: Copier, paths: Sequence[str]) -> None:
    """Make the user's uncommitted changes in the worktree too, since the plan was written against them."""
    # All go before any comes, since a file may have taken the place of a folder, or a folder that of a link.
    for path in paths:
        if not is_behind_link(copier.target_root, path):
            delete(copier.target_root / path)
    for path in paths:
        copier.copy_exactly(path)
