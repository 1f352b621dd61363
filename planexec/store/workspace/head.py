"""Notices that the user's HEAD has moved. Every scan asks, so git is started only if the files leave a doubt."""

import os
from pathlib import Path

from planexec.store.git import Git


class HeadWatch:
    def __init__(self, git: Git, head_file: Path, common_folder: Path) -> None:
        """`common_folder` holds the branches. It is `.git` itself, except in a linked worktree."""
        self.commit = git.head()
        self._git = git
        self._head_file = head_file
        self._common_folder = common_folder

    def has_moved(self) -> bool:
        if self.commit and self._commit_in_files() == self.commit:
            return False
        return self._git.head() != self.commit

    def _commit_in_files(self) -> str | None:
        """Return what HEAD, or the branch that it names, holds. A packed branch has no file, and gives None."""
        try:
            head = _read_line(self._head_file)
            if head.startswith("ref: "):
                return _read_line(self._common_folder / head.removeprefix("ref: "))
        except OSError:
            return None
        return head


def _read_line(file: Path) -> str:
    return os.fsdecode(file.read_bytes()).removesuffix("\n")
