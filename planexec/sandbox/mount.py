"""Puts a copy of the tree at the tree's own path, so that scripts, editable installs and build caches all reach it."""

import os
from dataclasses import dataclass
from pathlib import Path

from planexec.files import replace_bytes
from planexec.project import linked_git_dir


@dataclass(frozen=True)
class Mount:
    copy: Path
    places: tuple[Path, ...]
    """Where it is to be seen, besides its own path. The first is the user's tree."""
    git_dirs: tuple[Path, Path] | None = None
    """The user's git directory, which the copy hides and still needs, and where that is to be seen."""
    pointer: tuple[str, Path] | None = None
    """The file of the copy that names that directory, and one to put over it."""

    @classmethod
    def of(cls, copy: Path, places: tuple[Path, ...], git_dir: Path | None, scratch: Path) -> "Mount":
        """Return the mount of a worktree, or of a copy that borrows git's objects. `scratch` must outlast it."""
        if git_dir is None:
            return cls(copy, places)
        seen_at = scratch / "git"
        seen_at.mkdir(parents=True, exist_ok=True)
        path = ".git/objects/info/alternates"
        text = f"{seen_at}/objects\n"
        if worktrees_own := linked_git_dir(copy):
            path = ".git"
            text = f"gitdir: {seen_at}/worktrees/{worktrees_own.name}\n"
        replace_bytes(scratch / "pointer", os.fsencode(text))
        return cls(copy, places, (git_dir, seen_at), (path, scratch / "pointer"))

    def elsewhere(self, path: Path) -> list[Path]:
        """Return the other places at which a path is seen, which only those in the copy have."""
        if not path.is_relative_to(self.copy):
            return []
        return [place / path.relative_to(self.copy) for place in self.places]
