"""Where a project is, and where planexec keeps what it knows about it."""

import os
from functools import cached_property
from pathlib import Path

from planexec.project import state_folders
from planexec.project.state_folders import user_state_dir

__all__ = ["Project", "claude_home", "git_root", "linked_git_dir", "own_records_in", "user_state_dir"]


def git_root(start: Path) -> Path | None:
    """Return the top of the working tree that holds `start`, or None outside a repository."""
    for folder in (start, *start.parents):
        if (folder / ".git").exists():
            return folder
    return None


def linked_git_dir(root: Path) -> Path | None:
    """Return the folder that the `.git` file of a worktree or submodule names, or None if there is no such file."""
    link = root / ".git"
    if not link.is_file():
        return None
    named = os.fsdecode(link.read_bytes()).removeprefix("gitdir:").strip()
    return (root / named).resolve()


def claude_home() -> Path:
    """Return the folder of the user's own Claude settings, usually `~/.claude`."""
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")


def own_records_in(root: Path) -> list[str]:
    """Return planexec's and Claude Code's own folders, which in a home folder are inside the tree."""
    places = [user_state_dir().resolve(), claude_home().resolve()]
    return [str(place.relative_to(root)) for place in places if root in place.parents]


class Project:
    """`root` is the working tree. `workdir`, at or below it, is where sessions and commands run."""

    def __init__(self, workdir: Path | str) -> None:
        self.workdir = Path(workdir).resolve()
        repository = git_root(self.workdir)
        self.is_git = repository is not None
        self.root = repository or self.workdir

    @cached_property
    def state(self) -> Path:
        """The folder for this working tree's runs. It is outside the tree, beyond the executor and `git clean`."""
        return state_folders.find(self.root)

    @cached_property
    def shared_state(self) -> Path:
        """The folder for spending, trust and the audit log, which all worktrees of a repository share."""
        if self.main_root == self.root:
            return self.state
        return state_folders.find(self.main_root)

    @cached_property
    def main_root(self) -> Path:
        """`root`, or for a linked worktree the repository that it belongs to."""
        git_dir = linked_git_dir(self.root)
        if git_dir is None or git_dir.parent.name != "worktrees":
            return self.root
        repository = git_dir.parent.parent
        if repository.name == ".git":
            repository = repository.parent
        if git_dir.exists():
            return repository
        return state_folders.moved_to(repository) or repository

    @cached_property
    def folders(self) -> tuple[Path, ...]:
        """The folders from `workdir` up to `root`."""
        return tuple(folder for folder in (self.workdir, *self.workdir.parents) if folder.is_relative_to(self.root))

    def display(self, path: Path) -> str:
        """Return `path` as the user would type it in `workdir`."""
        if path.is_relative_to(self.workdir):
            return str(path.relative_to(self.workdir))
        return str(path)

    def create_state(self) -> None:
        """Make the state folders, private, and record how to recognise the project if it is moved."""
        state_folders.create(self.state, self.root)
        if self.main_root != self.root:
            state_folders.create(self.shared_state, self.main_root)

    def relocate(self, path: str | Path) -> Path:
        """Return where a path that was recorded before the project moved is now. Other paths stay as they are."""
        path = Path(path)
        earlier_roots = state_folders.earlier_roots(self.state)
        # One of these may lie inside another, and then the innermost one counts.
        for folder in (path, *path.parents):
            if folder in (self.root, self.state):
                return path
            if folder in earlier_roots:
                return self.root / path.relative_to(folder)
        return path
