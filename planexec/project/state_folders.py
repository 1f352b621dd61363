"""Finding a project's state folder, wherever the project has gone.

A state folder is named after the place where its project began, and never moves: the worktrees in it, their
virtualenvs and Claude Code's sessions all depend on its path. For any later place, a link in `moved/` leads to it.
"""

import os
import zlib
from pathlib import Path

from planexec.project import unmarked
from planexec.project.marker import Marker


def user_state_dir() -> Path:
    import platformdirs

    return platformdirs.user_state_path("planexec")


def find(root: Path) -> Path:
    """Return the state folder of the project at `root`. It may not exist yet."""
    folder = _folder_at(root)
    if not root.exists():
        return folder
    marker = Marker.read(folder)
    if marker is None and folder.exists():
        return folder
    if marker and marker.root == root and marker.inode == root.stat().st_ino:
        return folder

    followed = _follow_move(root)
    if followed:
        return followed
    if marker and marker.root != root:
        # The project that was here has moved away, and its state is still its own.
        folder = _unused_folder(root)
        _link(root, folder)
    return folder


def create(folder: Path, root: Path) -> None:
    """Make `folder`, private, and mark it as the state of the project at `root`."""
    folder.mkdir(parents=True, exist_ok=True)
    folder.chmod(0o700)
    if root.exists():
        Marker.describe(root, earlier_roots(folder)).write(folder)


def earlier_roots(folder: Path) -> list[Path]:
    """Return the places that the project of this state folder has left."""
    marker = Marker.read(folder)
    if marker is None:
        return []
    return marker.earlier_roots


def moved_to(earlier_root: Path) -> Path | None:
    """Return the present place of the project that was at `earlier_root`, if it has been seen since."""
    for folder in _all_folders():
        marker = Marker.read(folder)
        if marker and earlier_root in marker.earlier_roots:
            return marker.root
    return None


def _follow_move(root: Path) -> Path | None:
    """Find the state that the project left at an earlier place, and record that it is at `root` now."""
    copied_from = {}
    for folder in _all_folders():
        marker = Marker.read(folder) or _infer_marker(folder, root)
        if marker is None:
            continue
        if marker.is_same_folder(root):
            return _adopt(folder, marker, root)
        if marker.is_only_copy(root):
            copied_from[folder] = marker
    if not copied_from:
        return None
    # Release 0.1 began a new state folder at each place, so there may be several.
    latest = max(copied_from, key=os.path.getmtime)
    return _adopt(latest, copied_from[latest], root)


def _infer_marker(folder: Path, root: Path) -> Marker | None:
    """Return a marker for state that has none, if its project is gone and may be the one at `root`."""
    workdir = unmarked.recorded_workdir(folder)
    if workdir is None:
        return None
    for earlier_root in (workdir, *workdir.parents):
        if _name(earlier_root) == folder.name:
            return unmarked.infer_marker(folder, earlier_root, root)
    return None


def _adopt(folder: Path, marker: Marker, root: Path) -> Path:
    marker.move_to(root)
    if marker.inode is None:
        marker = Marker.describe(root, marker.earlier_roots)
    marker.write(folder)
    _link(root, folder)
    return folder


def _name(root: Path) -> str:
    checksum = zlib.crc32(os.fsencode(root))
    return f"{root.name[:40]}-{checksum:08x}"


def _folder_at(root: Path) -> Path:
    """Return the state folder that was last used at `root`."""
    home = user_state_dir()
    name = _name(root)
    link = home / "moved" / name
    if link.is_symlink():
        name = link.readlink().name
    return home / "projects" / name


def _link(root: Path, folder: Path) -> None:
    link = user_state_dir() / "moved" / _name(root)
    link.parent.mkdir(exist_ok=True, mode=0o700)
    draft = link.with_name(f".{os.urandom(8).hex()}")
    draft.symlink_to(Path("..", "projects", folder.name))
    draft.replace(link)


def _unused_folder(root: Path) -> Path:
    projects = user_state_dir() / "projects"
    number = 2
    while (projects / f"{_name(root)}-{number}").exists():
        number += 1
    return projects / f"{_name(root)}-{number}"


def _all_folders() -> list[Path]:
    projects = user_state_dir() / "projects"
    if not projects.is_dir():
        return []
    return list(projects.iterdir())
