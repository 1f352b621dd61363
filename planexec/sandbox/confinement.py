"""What a confined command may do, in terms that every operating system's mechanism can take."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto
from functools import lru_cache
from pathlib import Path
from typing import Protocol


@lru_cache(maxsize=4096)
def parents_of(path: Path) -> tuple[Path, ...]:
    """Return `path.parents`. Making those is slow, and every command asks about the same paths."""
    return tuple(path.parents)


class Access(Enum):
    WRITE = auto()
    READ = auto()
    HIDDEN = auto()


@dataclass(frozen=True, kw_only=True)
class Confinement:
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

    def shell_words(self, confinement: Confinement) -> str:
        """Return the shell text that confines the command whose words follow it."""

    def stop_background_commands(self) -> None: ...
