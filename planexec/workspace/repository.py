"""Git's records of the worktrees and branches that planexec makes, and of their submodules."""

import os
import shutil
from contextlib import AbstractContextManager
from pathlib import Path

from planexec.project import Project
from planexec.store.git import Git, is_submodule
from planexec.store.locks import locked
from planexec.workspace.copying import clone_file, is_behind_link

_OVERRIDES = (
    f"core.hooksPath={os.devnull}",  # `--no-verify` would stop only two of the user's hooks
    "core.safecrlf=false",
    "submodule.recurse=false",
    "worktree.useRelativePaths=false",
)

# A nested submodule is copied by itself, and the rest belongs to the original alone.
_NOT_COPIED = ("modules", "worktrees", "hooks", "config.worktree", "*.lock", "*.ipc")


def git_without_hooks(folder: Path, **variables: str) -> Git:
    """Return a git that runs none of the user's hooks, for every command that writes."""
    options = []
    for override in _OVERRIDES:
        options += ["-c", override]
    return Git(folder, *options, **variables)


def lock(project: Project) -> AbstractContextManager[None]:
    """Return the lock to hold while adding or removing a worktree, which git cannot do in parallel."""
    return locked(project.shared_state / "worktrees.lock")


def branch_tip(git: Git, branch: str) -> str | None:
    """Return the last commit of `branch`, or None if there is no such branch."""
    return git.ask("rev-parse", "--verify", "--quiet", f"refs/heads/{branch}")


def is_merged(git: Git, commit: str) -> bool:
    """Return whether HEAD contains `commit`."""
    return git.ask("merge-base", "--is-ancestor", commit, "HEAD") is not None


def common_dir(root: Path) -> Path:
    """Return the git directory that all worktrees of a repository share."""
    return Path(Git(root).text("rev-parse", "--path-format=absolute", "--git-common-dir"))


def unregister(project: Project, worktree_root: Path) -> None:
    """Make git forget one worktree, even a half-made one.

    `git worktree prune` would also forget those of the user's that are on a disk which is not mounted.
    """
    for record in common_dir(project.root).glob("worktrees/*"):
        if _is_record_of(record, worktree_root):
            shutil.rmtree(record)


def _is_record_of(record: Path, worktree_root: Path) -> bool:
    back_link = record / "gitdir"
    if not back_link.is_file() or back_link.stat().st_size == 0:
        return record.name == worktree_root.name
    named = os.fsdecode(back_link.read_bytes()).removesuffix("\n")
    return (record / named).parent.resolve() == worktree_root.resolve()


def listed_submodules(git: Git) -> list[str]:
    """Return the submodules in the index, initialised or not."""
    paths = [entry.path for entry in git.index_entries() if is_submodule(entry.version)]
    return list(dict.fromkeys(paths))  # one that is in conflict has several entries


def initialised_submodules(root: Path) -> list[str]:
    """Return the submodules that are checked out under `root`, each followed by those inside it."""
    paths = []
    for path in listed_submodules(Git(root)):
        if (root / path / ".git").exists() and not is_behind_link(root, f"{path}/.git"):
            paths.append(path)
            paths += [f"{path}/{inner}" for inner in initialised_submodules(root / path)]
    return paths


def copy_submodule_history(source: Path, copy: Path) -> None:
    """Give the copy of a submodule a `.git` of its own. `git submodule update` would miss what is not pushed."""
    git_dir = common_dir(source)
    target = copy / ".git"

    def not_copied(folder: str, names: list[str]) -> set[str]:
        if Path(folder) != git_dir:
            return set()
        return shutil.ignore_patterns(*_NOT_COPIED)(folder, names)

    shutil.copytree(git_dir, target, ignore=not_copied, copy_function=clone_file)
    # This setting names the user's files. Exit code 5 means that it was not set.
    Git(Path(target.anchor)).run("config", "--file", str(target / "config"), "--unset-all", "core.worktree", ok=(0, 5))
