"""Giving a worktree its own copy of each submodule that the user has initialised."""

import shutil
from pathlib import Path

from planexec.store.git import Git, is_submodule
from planexec.store.worktree import repository
from planexec.store.worktree.copying import Copier, clone_file, is_behind_link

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


def copy(copier: Copier, submodule: str) -> None:
    """Copy a submodule as it stands: its history, its index and its files, changed or not.

    `git submodule update` would fetch, and would miss whatever the user has not pushed.
    """
    source = copier.source_root / submodule
    _copy_git_dir(source, copier.target_root / submodule / ".git")
    paths = Git(source).not_ignored()
    for path in dict.fromkeys(paths):
        copier.copy_exactly(f"{submodule}/{path}")
    for inner in listed(Git(source)):
        (copier.target_root / submodule / inner).mkdir(parents=True, exist_ok=True)


def _copy_git_dir(source: Path, target: Path) -> None:
    git_dir = repository.common_dir(source)

    def not_copied(folder: str, names: list[str]) -> set[str]:
        if Path(folder) != git_dir:
            return set()
        return shutil.ignore_patterns(*_NOT_COPIED)(folder, names)

    shutil.copytree(git_dir, target, ignore=not_copied, copy_function=clone_file)
    # This setting names the user's files. Exit code 5 means that it was not set.
    Git(Path(target.anchor)).run("config", "--file", str(target / "config"), "--unset-all", "core.worktree", ok=(0, 5))
