"""What a confined command may do and what it sees, in terms that every operating system's mechanism can express."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from enum import Enum, auto
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple, Protocol

from msgspec import Struct

from planexec.files import replace_bytes
from planexec.paths import NODE_CACHES, Kind, outermost, parent_folders
from planexec.project import linked_git_dir

_MOST_MOUNTS_IN_A_FOLDER = 32
"""bubblewrap reads the whole mount table for each mount, so its time grows with the square of their number."""
_MOST_INSTALLATIONS = 8


@lru_cache(maxsize=4096)
def parents_of(path: Path) -> tuple[Path, ...]:
    """Return `path.parents`. Making those is slow, and every command asks about the same paths."""
    return tuple(path.parents)


class Access(Enum):
    WRITE = auto()
    READ = auto()
    HIDDEN = auto()


class Confinement(Struct, frozen=True, kw_only=True):
    paths: Mapping[Path, Access]
    """Real paths, each with all that is inside it. The innermost counts, and whatever is not listed can be read."""
    may_linger: bool = False
    """Whether what the command starts in the background may outlive it."""

    def outermost_first(self) -> list[tuple[Path, Access]]:
        """Return the paths in the order in which a later one overrides an earlier one."""
        return sorted(self.paths.items(), key=lambda entry: entry[0].parts)

    def access_to(self, path: Path) -> Access:
        for place in (path, *parents_of(path)):
            if place in self.paths:
                return self.paths[place]
        return Access.READ


class Unavailable(Exception):
    """Commands cannot be confined here. The message says why, and what to do about it."""


class Mechanism(Protocol):
    name: str
    advice: str
    """What to try if it is installed and does not work."""
    has_private_loopback: bool
    temporary_folder: Path
    """Where confined commands are told to put their temporary files."""

    @property
    def keeps_background_commands(self) -> bool: ...

    @property
    def sees_a_command_running(self) -> bool:
        """Say whether a confined process is running now. A mechanism that cannot tell says no."""

    def shell_words(self, confinement: Confinement) -> str:
        """Return the words, to follow `env`, that confine the command after them."""

    def stop_background_commands(self) -> bool:
        """End what confined commands have left running, and say whether that could be done."""

    def close(self) -> None: ...


class Guards(NamedTuple):
    read_only: Sequence[str] = ()
    caches: Sequence[str] = ()
    """Folders inside those that stay writable. They may not be there yet."""


def choose_guards(root: Path, at_risk: Mapping[str, Kind], *, has_network: bool) -> Guards:
    """Guard all that is at risk. Installed packages are not, if they can be fetched again."""
    paths = [path for path in at_risk if not os.path.islink(f"{root}/{path}")]
    precious = _by_whole_folders([path for path in paths if at_risk[path] is not Kind.PACKAGES])
    installations = [] if has_network else [path for path in paths if at_risk[path] is Kind.PACKAGES]
    # A workspace has one for each of its packages, which holds little but links to the one at the top.
    installations.sort(key=lambda path: (path.count("/"), path))
    installations = installations[:_MOST_INSTALLATIONS]
    caches = [f"{path}/{name}" for path in installations if path.endswith("node_modules") for name in NODE_CACHES]
    return Guards([*precious, *installations], caches)


def _by_whole_folders(paths: list[str]) -> list[str]:
    """Put a folder in the place of the paths in it, where those are too many to mount one by one."""
    guarded = set(paths)
    counts = Counter(folder for path in paths for folder in parent_folders(path))
    for folder in sorted(counts, key=len, reverse=True):
        surplus = counts[folder] - 1
        if folder != "." and counts[folder] > _MOST_MOUNTS_IN_A_FOLDER:
            guarded.add(folder)
            counts.subtract(dict.fromkeys(parent_folders(folder), surplus))
    return sorted(outermost(guarded))


class Mount(Struct, frozen=True):
    """Puts a copy at the tree's own path, so that scripts, editable installs and build caches all reach it."""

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
