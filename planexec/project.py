"""Where a project is, and where planexec keeps what it knows about it."""

import os
import zlib
from functools import cached_property
from pathlib import Path


def user_state_dir() -> Path:
    import platformdirs

    return platformdirs.user_state_path("planexec")


def git_root(start: Path) -> Path | None:
    return next((folder for folder in (start, *start.parents) if (folder / ".git").exists()), None)


def state_dir(folder: Path) -> Path:
    return user_state_dir() / "projects" / f"{folder.name[:40]}-{zlib.crc32(os.fsencode(folder)):08x}"


class Project:
    """`root` is the working tree. `workdir`, at or below it, is where sessions and commands run."""

    def __init__(self, workdir: Path | str) -> None:
        self.workdir = Path(workdir).resolve()
        repository = git_root(self.workdir)
        self.is_git = repository is not None
        self.root = repository or self.workdir

    @cached_property
    def state(self) -> Path:
        """Runs of this working tree. It is outside the tree, beyond the executor and `git clean`."""
        return state_dir(self.root)

    @cached_property
    def shared_state(self) -> Path:
        """Spending, trust and the audit log, which all worktrees of a repository share."""
        return state_dir(self.main_root)

    @cached_property
    def main_root(self) -> Path:
        """`root`, or for a linked worktree the repository that it belongs to."""
        link = self.root / ".git"
        if link.is_file():
            git_dir = (self.root / link.read_text().removeprefix("gitdir:").strip()).resolve()
            if git_dir.parent.name == "worktrees":
                common = git_dir.parent.parent
                return common.parent if common.name == ".git" else common
        return self.root

    @property
    def folders(self) -> list[Path]:
        """From `workdir` up to `root`."""
        return [folder for folder in (self.workdir, *self.workdir.parents) if folder.is_relative_to(self.root)]

    def display(self, path: Path) -> str:
        return str(path.relative_to(self.workdir) if path.is_relative_to(self.workdir) else path)
