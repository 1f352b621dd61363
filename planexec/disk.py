"""Whether a path of a working tree is really there, as git would see it.

The process that restores files imports this too, so it keeps to the standard library.
"""

import os
import stat
import unicodedata


class Disk:
    """One look at a tree. It remembers what it has learnt of folders, so a later look needs a new one."""

    def __init__(self, root: str) -> None:
        self.root = root
        self._is_linked: dict[str, bool] = {"": False}
        self._listings: dict[str, dict[str, set[str]]] = {}

    def status(self, path: str) -> os.stat_result | None:
        """Return what `lstat` says of a file or link, or None if there is none of just that path."""
        try:
            found = os.lstat(f"{self.root}/{path}")
        except (FileNotFoundError, NotADirectoryError):
            return None
        if not (stat.S_ISREG(found.st_mode) or stat.S_ISLNK(found.st_mode)):
            return None
        if self.is_behind_link(path) or self.spelling(path) != path:
            return None  # that is some other file
        return found

    def is_behind_link(self, path: str) -> bool:
        """Say whether one of the folders above `path` is a link."""
        folder = path.rpartition("/")[0]
        if folder not in self._is_linked:
            self._is_linked[folder] = self.is_behind_link(folder) or os.path.islink(f"{self.root}/{folder}")
        return self._is_linked[folder]

    def spelling(self, path: str) -> str:
        """Return the path as its folders list it. That can differ only on a disk that ignores case."""
        if not self.may_ignore_case(path):
            return path
        spelt = ""
        for name in path.split("/"):
            spellings = self._listing(spelt).get(_composed(name).casefold())
            if spellings and _composed(name) not in spellings:
                name = min(spellings)
            spelt = f"{spelt}/{name}" if spelt else name
        return spelt

    def may_ignore_case(self, path: str) -> bool:
        """Say whether the start of `path` is found under another case too."""
        first_name = path.partition("/")[0]
        asked = first_name if first_name.swapcase() != first_name else path
        return os.access(f"{self.root}/{asked.swapcase()}", os.F_OK, follow_symlinks=False)

    def _listing(self, folder: str) -> dict[str, set[str]]:
        """Return the names in a folder, under their folded forms."""
        if folder not in self._listings:
            self._listings[folder] = {}
            place = f"{self.root}/{folder}"
            for name in map(_composed, os.listdir(place) if os.path.isdir(place) else ()):
                self._listings[folder].setdefault(name.casefold(), set()).add(name)
        return self._listings[folder]


def _composed(name: str) -> str:
    """Write accents as git does on macOS, whichever way the disk lists them."""
    return unicodedata.normalize("NFC", name)
