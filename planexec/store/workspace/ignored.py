"""Chooses which ignored files a run keeps a copy of. The rest it knows by name alone."""

import os
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from planexec.paths import Kind, is_within, kind_of, marked_folders, outermost, parent_folders
from planexec.store.git import Git

MOST_FILES = 10_000
MOST_BYTES = 200_000_000


class Room(NamedTuple):
    """How much more may be saved."""

    files: int = MOST_FILES
    bytes: int = MOST_BYTES


class Choice(NamedTuple):
    saved: list[str]
    named: list[str]
    """The files of which no copy is kept."""
    closed: set[str]
    """The folders that are not to be looked into again."""
    room_left: Room


def folders_to_pass_over(root: Path, entries: Collection[str]) -> set[str]:
    """Return the folders whose files need not even be listed, given the ignored entries of `git status`."""
    folders = {entry.removesuffix("/") for entry in entries if entry.endswith("/")}
    folders = outermost(folders | marked_folders(entries))
    return {folder for folder in folders if kind_of(root, folder) is not Kind.OTHER or _is_crowded(root / folder)}


def choose(root: Path, git: Git, files: Collection[str], room: Room) -> Choice:
    """Divide newly found ignored files. An ignored folder is saved whole or not at all, and the smallest come first."""
    above = {folder for path in files for folder in parent_folders(path)} - {"."}
    folders = git.ignored(above) | marked_folders(files)
    closed = outermost({folder for folder in folders if kind_of(root, folder) is not Kind.OTHER})
    named = []
    groups = defaultdict(list)
    for path in sorted(files):
        if is_within(path, closed):
            continue
        if kind_of(root, path) is Kind.OTHER or os.path.islink(f"{root}/{path}"):  # no mount can guard a link
            ignored_above = [folder for folder in parent_folders(path) if folder in folders]
            groups[ignored_above[-1] if ignored_above else path].append(path)
        else:
            named.append(path)

    saved = []
    sizes = {name: _size_of(root, group) for name, group in groups.items()}
    for name in sorted(groups, key=sizes.__getitem__):
        group = groups[name]
        if len(group) <= room.files and sizes[name] <= room.bytes:
            saved += group
            room = Room(room.files - len(group), room.bytes - sizes[name])
        elif len(group) > MOST_FILES:
            closed.add(name)
        else:
            named += group
    return Choice(saved, named, closed, room)


def _size_of(root: Path, files: list[str]) -> int:
    total = 0
    for path in files:
        with suppress(OSError):
            total += os.lstat(f"{root}/{path}").st_size
    return total


def _is_crowded(folder: Path) -> bool:
    count = 0
    for _parent, _folders, files in os.walk(folder):
        count += len(files)
        if count > MOST_FILES:
            return True
    return False
