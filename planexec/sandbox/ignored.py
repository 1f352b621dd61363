"""Chooses how each ignored file is kept safe, within the number of mounts that a command can afford."""

import os
from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple

from planexec.paths import CACHES, is_within, parent_folders
from planexec.project import Project
from planexec.store.git import Git
from planexec.store.workspace.scanner import REBUILT_FOLDERS

MOST_MOUNTS = 32
"""bubblewrap reads the whole mount table for each mount, so its time grows with the square of this."""

_REBUILT_NAMES = {*REBUILT_FOLDERS, *CACHES, ".hypothesis", ".coverage", "htmlcov", ".nyc_output", ".eslintcache"}
_REBUILT_ENDINGS = (".egg-info", ".pyc", ".o", ".class", ".tsbuildinfo")
_USUAL_OUTPUT = {"dist", "coverage"}
"""Folders that a build nearly always wrote, though nothing in them says so."""
_BUILD_FOLDER_MARKS = ("CMakeCache.txt", "build.ninja", "../build.gradle", "../build.gradle.kts")


class Selection(NamedTuple):
    read_only: list[str]
    left_over: list[str]
    """The paths for which no mount is left."""


def select(project: Project, unsaved: Collection[str]) -> Selection:
    """Divide the paths whose loss could not be undone, leaving out those that tools rebuild."""
    build_folders = _build_folders(project, unsaved)
    paths = [path for path in unsaved if not _is_rebuilt(path) and not is_within(path, build_folders)]
    paths = [path for path in paths if not os.path.islink(project.root / path)]
    if len(_mounts_for(paths)) > MOST_MOUNTS:
        paths = _by_whole_folders(project, paths)

    selection = Selection([], [])
    mounts: set[str] = set()
    for group in _groups(project, paths):
        needed = _mounts_for(group) - mounts
        if len(mounts) + len(needed) <= MOST_MOUNTS:
            mounts |= needed
            selection.read_only.extend(group)
        else:
            selection.left_over.extend(group)
    return selection


def is_usual_output(path: str) -> bool:
    """Return whether a build probably wrote a file and will want to replace it."""
    *folders, _ = path.split("/")
    return not _USUAL_OUTPUT.isdisjoint(folders) and not _is_rebuilt(path)


def _build_folders(project: Project, paths: Collection[str]) -> set[str]:
    """Return the folders named `build` that are known to be a build tool's own. Any other may hold anything."""
    named = [folder for folder in _mounts_for(paths) if os.path.basename(folder) == "build"]
    return {folder for folder in named if any((project.root / folder / mark).exists() for mark in _BUILD_FOLDER_MARKS)}


def _groups(project: Project, paths: list[str]) -> list[list[str]]:
    """Return each folder on its own, and then the files of each type, the rarest first.

    One of a kind, like `.env` or a database, is likelier to be precious than one of a thousand generated files.
    """
    folders = []
    by_type: dict[str, list[str]] = defaultdict(list)
    for path in sorted(paths):
        if os.path.isdir(f"{project.root}/{path}"):
            folders.append([path])
        else:
            by_type[os.path.splitext(path)[1]].append(path)
    return folders + sorted(by_type.values(), key=len)


def _is_rebuilt(path: str) -> bool:
    return any(name in _REBUILT_NAMES or name.endswith(_REBUILT_ENDINGS) for name in path.split("/"))


def _mounts_for(paths: Collection[str]) -> set[str]:
    """Return the paths and the folders above them, which are mounted too so that they cannot be moved away."""
    mounts = set(paths)
    for path in paths:
        mounts.update(parent_folders(path))
    return mounts - {"."}


def _by_whole_folders(project: Project, paths: list[str]) -> list[str]:
    """Put each folder that holds nothing but ignored files in the place of those files."""
    if not project.is_git:
        return paths
    entries = Git(project.root).paths("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    folders = {entry.removesuffix("/") for entry in entries if entry.endswith("/")}
    folders &= _mounts_for(paths)
    remaining = {*folders, *paths}
    return [path for path in remaining if not is_within(os.path.dirname(path), folders)]
