"""Writes kept versions of files into a folder: all of them, or none."""

import os
import stat
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

from planexec.changes import FileChange, Version
from planexec.store.workspace.blobs import Blobs

_DRAFT_NAME = ".planexec-restoring"


class ChangedMeanwhile(OSError):
    """A file was saved between the decision to replace it and the write."""


def obstacles(root: Path, changes: Collection[FileChange]) -> dict[str, str]:
    """Return the paths that cannot be written, each with a file of someone else's that is in its way."""
    removed = {change.path for change in changes if change.new is None}
    found = {}
    for change in changes:
        if change.new is None:
            continue
        for path in _files_in_the_way(root, change.path):
            if path not in removed:
                found[change.path] = path
    return found


def apply_all(blobs: Blobs, changes: Collection[FileChange]) -> None:
    """Make the changes in the working tree. If one fails, take back those already made, and raise."""
    made = []
    try:
        for change in _removals_first(changes):
            if blobs.add_file(change.path) != change.old:
                raise ChangedMeanwhile(0, "it was saved just now", change.path)
            _put(blobs, change.path, change.new)
            made.append(change)
    except Exception:
        for change in reversed(made):
            _put(blobs, change.path, change.old)
        raise


def apply_remaining(blobs: Blobs, changes: Collection[FileChange]) -> None:
    """Finish changes that a kill cut short. A file that has been edited since stays as it is."""
    root = blobs.project.root
    blocked = obstacles(root, changes)
    for change in _removals_first(changes):
        with suppress(OSError):
            (root / change.path).with_name(_DRAFT_NAME).unlink()
        if change.path not in blocked and blobs.add_file(change.path) == change.old:
            _put(blobs, change.path, change.new)


def write_file(file: Path, version: Version, content: bytes) -> None:
    """Write, then rename, so that no exit leaves half a file."""
    file.parent.mkdir(parents=True, exist_ok=True)
    draft = file.with_name(_DRAFT_NAME)
    draft.unlink(missing_ok=True)
    try:
        if version.is_link:
            draft.symlink_to(os.fsdecode(content))
        else:
            draft.touch(mode=0o600)
            draft.write_bytes(content)
            draft.chmod(stat.S_IMODE(version.mode))
        _remove_empty_folders(file)
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)


def _removals_first(changes: Collection[FileChange]) -> list[FileChange]:
    """Order the changes so that a file can take the place of a folder, and the other way round."""
    return sorted(changes, key=lambda change: change.new is not None)


def _put(blobs: Blobs, path: str, version: Version | None) -> None:
    project = blobs.project
    file = project.root / path
    if version:
        write_file(file, version, blobs.read(version))
        return
    file.unlink()
    with suppress(OSError):  # at the first folder that still holds something
        for folder in file.parents:
            if project.workdir.is_relative_to(folder):
                break
            folder.rmdir()


def _remove_empty_folders(place: Path) -> None:
    if place.is_dir() and not place.is_symlink():
        for folder, _, _ in os.walk(place, topdown=False):
            os.rmdir(folder)


def _files_in_the_way(root: Path, path: str) -> Iterator[str]:
    """Yield the files that stand where `path` needs a folder, or that lie in a folder of that name."""
    for parent in PurePosixPath(path).parents:
        if (root / parent).is_symlink() or (root / parent).is_file():
            yield str(parent)
            return
    place = root / path
    if place.is_dir() and not place.is_symlink():
        for inner in place.rglob("*"):
            if inner.is_symlink() or not inner.is_dir():
                yield str(inner.relative_to(root))
