"""Copying files from the user's tree, so that no write to a copy can reach its original."""

import fcntl
import math
import os
import shutil
import stat
import sys
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from planexec.disk import Disk
from planexec.errors import Invalid

_FICLONE = 0x40049409


class Copier:
    """Copies paths to the same place in a second tree, with their times. It overwrites nothing."""

    def __init__(
        self, source_root: Path, target_root: Path, *, skipped: Collection[str] = (), changed_before: float = math.inf
    ) -> None:
        """It passes over the `skipped` paths, and over files that have changed since `changed_before`."""
        self.source_root = source_root.resolve()
        self.target_root = target_root.resolve()
        self._skipped = skipped
        self._changed_before = changed_before

    def copy(self, path: str) -> None:
        """Copy a file, link or folder. Links into the source tree come to lead into the target tree."""
        if self._make_room(path):
            self._copy(f"{self.source_root}/{path}", path)

    def copy_everything(self) -> None:
        for name in os.listdir(self.source_root):
            self.copy(name)

    def copy_content(self, path: str) -> None:
        """Copy a file or folder, or, if `path` is a link, whatever it leads to."""
        if self._make_room(path):
            self._copy(os.path.realpath(self.source_root / path), path)

    def _make_room(self, path: str) -> bool:
        """Make the folders above `path`, and return whether it can be copied there."""
        if not os.path.lexists(self.source_root / path):
            return False
        if is_behind_link(self.source_root, path) or is_behind_link(self.target_root, path):
            return False
        try:
            (self.target_root / path).parent.mkdir(parents=True, exist_ok=True)
        except (FileExistsError, NotADirectoryError):
            return False
        return True

    def _copy(self, source: str, path: str) -> None:
        try:
            self._copy_by_kind(source, path)
        except (FileNotFoundError, PermissionError):
            return  # Deleted meanwhile, or another user's: a check in the user's tree could not read it either.
        except OSError as error:
            cause = f"Cannot copy {path} to {self.target_root}: {error.strerror}."
            raise Invalid(cause, "Mend that, and run the command again.") from None

    def _copy_by_kind(self, source: str, path: str) -> None:
        # Strings, because Path objects would take as long as the copying itself.
        target = f"{self.target_root}/{path}"
        status = os.lstat(source)
        if path in self._skipped:
            return
        if stat.S_ISDIR(status.st_mode):
            self._copy_folder(source, path)
        elif os.path.lexists(target) or status.st_ctime > self._changed_before:
            return
        elif stat.S_ISLNK(status.st_mode):
            os.symlink(self._link_text(source, path), target)
        elif stat.S_ISREG(status.st_mode):
            clone_file(source, target)

    def _copy_folder(self, source: str, path: str) -> None:
        target = self.target_root / path
        if target.is_symlink() or target.is_file():
            return
        target.mkdir(exist_ok=True)
        for name in os.listdir(source):
            self._copy(f"{source}/{name}", f"{path}/{name}")
        shutil.copystat(source, target)

    def _link_text(self, link: str, path: str) -> str:
        """Return what the copy of `link`, which goes to `path`, must point to."""
        written = Path(os.path.normpath(Path(link).parent / os.readlink(link)))
        # A last link is not followed, so that `python3 -> python` stays so, wherever `python` leads.
        destination = Path(os.path.realpath(written.parent), written.name)
        folder = Path(path).parent
        for ancestor in Path(path).parents:
            original = (self.source_root / ancestor).resolve()
            if destination.is_relative_to(original):
                in_copy = self.target_root / ancestor / destination.relative_to(original)
                return os.path.relpath(in_copy, self.target_root / folder)
        return str(written)


def is_behind_link(root: Path, path: str) -> bool:
    """Return whether one of the folders between `root` and `path` is a link."""
    return Disk(str(root)).is_behind_link(path)


def clone_file(source: str, target: str) -> None:
    """Copy a file with its mode and times. Where the file system can, the two share their blocks until one changes."""
    if sys.platform == "darwin":
        _clone_on_macos(source, target)
    else:
        _clone_on_linux(source, target)
    shutil.copystat(source, target)


def _clone_on_macos(source: str, target: str) -> None:
    import ctypes

    if ctypes.CDLL(None).clonefile(os.fsencode(source), os.fsencode(target), 0) != 0:
        shutil.copyfile(source, target)


def _clone_on_linux(source: str, target: str) -> None:
    with open(source, "rb") as original, open(target, "wb") as copy:
        try:
            fcntl.ioctl(copy, _FICLONE, original.fileno())
        except OSError:
            shutil.copyfileobj(original, copy)


def delete(path: Path) -> None:
    """Delete a file, link or folder if it is there, with any read-only folders in it."""
    if path.is_symlink() or not path.is_dir():
        with suppress(FileNotFoundError, NotADirectoryError):
            path.unlink()
        return
    path.chmod(0o700)
    for parent, folders, _ in os.walk(path):
        for name in folders:
            folder = Path(parent, name)
            if not folder.is_symlink():
                folder.chmod(0o700)
    shutil.rmtree(path)
