"""Giving a worktree its own copy of each submodule that the user has initialised."""

import shutil
from pathlib import Path

from planexec.store.copies.copying import clone_file, is_behind_link
from planexec.store.git import Git, is_submodule
from planexec.store.worktree import repository

# A nested submodule is copied by itself, and the rest belongs to the original alone.
_NOT_COPIED = ("modules", "worktrees", "hooks", "config.worktree", "*.lock", "*.ipc")


def listed(git: Git) -> list[str]:
    """Return the submodules in the index, initialised or not."""
    paths = [entry.path for entry in git.index_entries() if is_submodule(entry.version)]
    return list(dict.fromkeys(paths))  # one that is in conflict has several entries


def initialised(root: Path) -> list[str]:
    """Return the submodules that are checked out under `root`, each followed by those inside it."""
    paths = []
    for path in listed(Git(root)):
        if (root / path / ".git").exists() and not is_behind_link(root, f"{path}/.git"):
            paths.append(path)
            paths += [f"{path}/{inner}" for inner in initialised(root / path)]
    return paths


def copy_history(source: Path, copy: Path) -> None:
    """Give the copy of a submodule a `.git` of its own. `git submodule update` would miss what is not pushed."""
    git_dir = repository.common_dir(source)
    target = copy / ".git"

    def not_copied(folder: str, names: list[str]) -> set[str]:
        if Path(folder) != git_dir:
            return set()
        return shutil.ignore_patterns(*_NOT_COPIED)(folder, names)

    shutil.copytree(git_dir, target, ignore=not_copied, copy_function=clone_file)
    # This setting names the user's files. Exit code 5 means that it was not set.
    Git(Path(target.anchor)).run("config", "--file", str(target / "config"), "--unset-all", "core.worktree", ok=(0, 5))
