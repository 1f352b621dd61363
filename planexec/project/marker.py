"""The file in a state folder by which its project is recognised after a move."""

import json
import os
import struct
import sys
from pathlib import Path

_FILE_NAME = "project.json"
# Written when a repository is made or cloned, and seldom after. A copy keeps their times; another clone does not.
_STABLE_GIT_FILES = (".git/description", ".git/info/exclude", ".git/hooks", ".git/refs", ".git/config")
_MAX_FILES = 50

_AT_FDCWD = -100
_STATX_BTIME = 0x800
_STATX_SIZE = 256
_STATX_BTIME_OFFSET = 80


class Marker:
    """Where a project is and has been, and two ways to know it again.

    `inode` and `birth` survive a rename. `file_times`, the modification times of a few files, also survive a move
    to another file system.
    """

    def __init__(self, root: Path, *, is_git: bool, file_times: dict[str, int]) -> None:
        self.root = root
        self.is_git = is_git
        self.file_times = file_times
        self.earlier_roots: list[Path] = []
        self.inode: int | None = None
        self.birth: int | None = None

    @classmethod
    def describe(cls, root: Path, earlier_roots: list[Path]) -> "Marker":
        """Return a marker for the project at `root`, as it is now."""
        is_git = (root / ".git").exists()
        names = list(_STABLE_GIT_FILES)
        if not is_git:
            names = sorted(os.listdir(root))[:_MAX_FILES]
        marker = cls(root, is_git=is_git, file_times=modification_times(root, names))
        marker.earlier_roots = earlier_roots
        marker.inode = root.stat().st_ino
        marker.birth = _birth_time(root)
        return marker

    @classmethod
    def read(cls, folder: Path) -> "Marker | None":
        """Return the marker of a state folder, or None if it has none that can be read."""
        try:
            fields = json.loads((folder / _FILE_NAME).read_bytes())
            marker = cls(Path(fields["root"]), is_git=fields["is_git"], file_times=fields["file_times"])
            marker.earlier_roots = [Path(root) for root in fields["earlier_roots"]]
            marker.inode = fields["inode"]
            marker.birth = fields["birth"]
        except (OSError, ValueError, LookupError, TypeError):
            return None
        return marker

    def write(self, folder: Path) -> None:
        # Runs of one batch write it from several threads at once, so each needs a draft of its own.
        draft = folder / f".{os.urandom(8).hex()}"
        draft.write_text(json.dumps(vars(self), default=str))
        draft.replace(folder / _FILE_NAME)

    def move_to(self, root: Path) -> None:
        """Record that the project is at `root` now."""
        places = dict.fromkeys([*self.earlier_roots, self.root])
        self.earlier_roots = [place for place in places if place != root]
        self.root = root

    def is_same_folder(self, root: Path) -> bool:
        """Return whether `root` is the very folder that was marked, under whatever name."""
        if self.inode != root.stat().st_ino:
            return False
        # The inode alone proves nothing: that of a deleted folder is soon given to a new one.
        return self.birth is not None and self.birth == _birth_time(root)

    def is_only_copy(self, root: Path) -> bool:
        """Return whether `root` holds the marked project's files, and the project is gone from its place."""
        if is_in_place(self.root, is_git=self.is_git):
            return False
        times_now = modification_times(root, list(self.file_times))
        unchanged = times_now.items() & self.file_times.items()
        if self.is_git:
            return bool(unchanged)
        # One file may have been copied into an unrelated folder.
        return len(unchanged) > len(self.file_times) / 2


def is_in_place(root: Path, *, is_git: bool) -> bool:
    """Return whether there is still a project at `root`."""
    if is_git:
        return os.path.exists(root / ".git")
    return os.path.exists(root)


def modification_times(root: Path, names: list[str]) -> dict[str, int]:
    """Return the modification time, in nanoseconds, of each file that has a telling one."""
    times = {}
    for name in names:
        try:
            nanoseconds = (root / name).lstat().st_mtime_ns
        except OSError:
            continue
        # A whole second comes from an archive, and every unpacked copy has it.
        if nanoseconds % 1_000_000_000:
            times[name] = nanoseconds
    return times


def _birth_time(path: Path) -> int | None:
    """Return when `path` was made, in nanoseconds, or None if the system does not say."""
    if sys.platform == "linux":
        return _birth_time_on_linux(path)
    else:
        return int(path.stat().st_birthtime * 1_000_000_000)


def _birth_time_on_linux(path: Path) -> int | None:
    """Ask statx(2), which Python does not wrap."""
    import ctypes

    statx = getattr(ctypes.CDLL(None), "statx", None)
    answer = ctypes.create_string_buffer(_STATX_SIZE)
    if statx is None or statx(_AT_FDCWD, os.fsencode(path), 0, _STATX_BTIME, answer) != 0:
        return None
    (known_fields,) = struct.unpack_from("I", answer)
    if not known_fields & _STATX_BTIME:
        return None
    seconds, nanoseconds = struct.unpack_from("qI", answer, _STATX_BTIME_OFFSET)
    return int(seconds * 1_000_000_000 + nanoseconds)
