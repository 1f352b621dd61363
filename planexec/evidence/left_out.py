"""The ignored files that a copy of the tree lacks. A test may skip itself without them, and not say so."""

import os
import stat
from collections.abc import Iterable
from pathlib import Path

from planexec.store.worktree import installations
from planexec.store.worktree.copying import Copier, is_behind_link

_MOST_BYTES = 1_000_000_000
_NO_INPUT = frozenset({".git", "__pycache__", ".DS_Store"})
# The mark by which a tool says that it can make all of a folder again.
_CACHE_TAG = "CACHEDIR.TAG"


def find(source_root: Path, copy_root: Path) -> list[str]:
    """Return the files and links that only the source has, bar caches."""
    lacking = []
    folders = [source_root]
    while folders:
        folder = folders.pop()
        if folder == copy_root or os.path.exists(folder / _CACHE_TAG) or not os.access(folder, os.R_OK):
            continue
        for entry in list(os.scandir(folder)):
            if entry.name in _NO_INPUT:
                continue
            path = entry.path.removeprefix(f"{source_root}/")
            if entry.is_dir(follow_symlinks=False):
                folders.append(Path(entry.path))
            elif not os.path.lexists(f"{copy_root}/{path}"):
                lacking.append(path)
    return sorted(lacking)


def copy(copier: Copier, paths: Iterable[str]) -> None:
    """Copy the files, the smallest first. Past a gigabyte they are blanks: a test that reads one does not skip."""
    sizes = {path: _size(copier.source_root / path) for path in paths}
    total = 0
    for path in sorted(sizes, key=sizes.__getitem__):
        total += sizes[path]
        if total <= _MOST_BYTES:
            copier.copy(path)
        elif not is_behind_link(copier.target_root, path):
            _write_blank(copier.target_root / path, sizes[path])
    installations.repoint(copier)


def _size(file: Path) -> int:
    """Return the size of a plain file, and 0 for a link or for what has gone meanwhile."""
    try:
        status = file.lstat()
    except FileNotFoundError:
        return 0
    return status.st_size if stat.S_ISREG(status.st_mode) else 0


def _write_blank(file: Path, size: int) -> None:
    """Write a file of zeros that takes no room on the disk."""
    file.parent.mkdir(parents=True, exist_ok=True)
    with open(file, "xb") as blank:
        blank.truncate(size)
