"""What happened to a file."""

import stat

from msgspec import Struct


class Version(Struct, frozen=True, array_like=True):
    """A file or symbolic link at one moment."""

    mode: int
    """Its kind and permissions, as `lstat` gives them."""
    blob: str
    """The git id of its content."""

    @property
    def is_link(self) -> bool:
        return stat.S_ISLNK(self.mode)


class FileChange(Struct, frozen=True, array_like=True):
    """A file before and after. None stands for a file that is not there."""

    path: str
    """From the root of the working tree."""
    old: Version | None
    new: Version | None

    def reversed(self) -> "FileChange":
        return FileChange(self.path, self.new, self.old)


class LineCount(Struct, frozen=True, array_like=True):
    added: int
    removed: int

    def __str__(self) -> str:
        return f"+{self.added} −{self.removed}"
