"""Finds what has changed in the working tree since it last looked, at about the cost of `git status`."""

import os
import time
from collections import defaultdict
from collections.abc import Collection, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from planexec.changes import FileChange, Version
from planexec.disk import Disk
from planexec.errors import Invalid
from planexec.paths import Kind, is_within, kind_of, marked_folders, outermost, parent_folders
from planexec.project import own_records_in
from planexec.store.git import Git
from planexec.workspace.blobs import Blobs, keep_files
from planexec.workspace.index import PrivateIndex

MAX_FILES = 200_000
MAX_BYTES = 2_000_000_000
_MOST_WATCHED_ONE_BY_ONE = 200
_MOST_KEPT_ONE_BY_ONE = 200
_CLOCK_TICK_NS = 2_000_000_000
"""The coarsest file times in use. A file changed more recently could change again without showing it."""

MOST_IGNORED_FILES = 10_000
MOST_IGNORED_BYTES = 200_000_000


class TreeState(Struct):
    """What the last scan found, beyond what the private index lists."""

    versions: dict[str, Version | None] = {}
    """The files that are watched one by one: uncommitted ones, and any that have been touched."""
    saved: set[str] = set()
    """The ignored files of which there is a copy."""
    ignored: set[str] = set()
    """The other ignored files, which are known by name alone."""
    too_large: set[str] = set()
    unwatched: set[str] = set()
    """Folders that are not looked into: other repositories, and ignored ones that are large or that tools make."""
    opened: set[str] = set()
    """Other repositories that are looked into, since the plan lists a file in them or a command made them."""


class Scan(NamedTuple):
    changes: list[FileChange]
    unsaved: list[str]
    """New files and folders of which no copy was kept."""


class _Fingerprint(NamedTuple):
    mode: int
    size: int
    inode: int
    modified: int
    changed: int


class Scanner:
    def __init__(self, blobs: Blobs, state: TreeState | None = None) -> None:
        """With `state`, carry on from a scan that an earlier process made."""
        self.blobs = blobs
        self.index = PrivateIndex(blobs)
        self.state = state or TreeState()
        self._root = blobs.project.root
        self._room = RoomForIgnored()
        self._fingerprints: dict[str, _Fingerprint] = {}
        self._left_to_git: set[str] = set()
        self._has_index = state is not None
        if state:
            self.index.load()

    def catch_up(self) -> list[FileChange]:
        """Take in what has changed between calls, and return that. Call `renew` next."""
        if not self._has_index:
            return []
        self._take_in(self._find_unlisted(), is_the_users=True)
        return self._compare(may_pack=True)

    def renew(self) -> None:
        """Make the private index, or make it again if HEAD has moved, and let it take over the files at rest."""
        if not self._has_index or self.index.is_outdated():
            self._start_afresh()
        if len(self._fingerprints) > _MOST_WATCHED_ONE_BY_ONE:
            self._leave_to_git()

    def scan(self) -> Scan:
        """Return what has changed while a command ran."""
        unlisted = self._find_unlisted()
        repositories = _repositories_among(unlisted)
        if self._open(repositories - self.blobs.git().ignored(repositories)):
            unlisted = self._find_unlisted()
        unsaved = self._take_in(unlisted, is_the_users=False)
        return Scan(self._compare(), unsaved)

    def watch(self, paths: Collection[str]) -> None:
        """Keep a copy of these files, and watch them from now on even where git does not look. Catch up first."""
        self._add_to_watch(paths)
        self.state.ignored -= {path for path in paths if kind_of(self._root, path) is not Kind.SECRET}
        around = {folder for path in paths for folder in parent_folders(path)} & self.state.unwatched
        if self._open({folder for folder in around if (self._root / folder / ".git").exists()}):
            self._take_in(self._find_unlisted(), is_the_users=True)
        self._compare(may_pack=True)

    def accept(self, changes: Iterable[FileChange]) -> None:
        """Take in changes that are already known, so that no scan reports them."""
        for change in changes:
            self.state.versions[change.path] = change.new
            self._fingerprints.pop(change.path, None)

    def _add_to_watch(self, paths: Iterable[str]) -> None:
        for path in paths:
            self.state.versions.setdefault(path, None)

    def _open(self, repositories: set[str]) -> bool:
        """Look into these repositories from now on. Say whether there were any."""
        for repository in repositories:
            self.index.look_into(repository)
        self.state.opened |= repositories
        self.state.unwatched -= repositories
        return bool(repositories)

    def _start_afresh(self) -> None:
        self.index.copy_afresh()
        self._open(self.state.opened)
        with ThreadPoolExecutor(1) as pool:
            inspecting = pool.submit(self.index.inspect)
            status = self.index.status()
            unwatched = {*own_records_in(self._root), *folders_to_pass_over(self._root, status.ignored)}
            unlisted = self.index.unlisted(unwatched)
        inspection = inspecting.result()
        submodules = [path for path in inspection.submodules if (self._root / path / ".git").exists()]
        self.state.unwatched = unwatched.union(submodules)

        self._add_to_watch(self.index.leave_out(inspection, status.changed))
        self._add_to_watch(self._left_to_git)
        self._left_to_git = set()
        self._has_index = True
        self._take_in(unlisted, is_the_users=True)
        self._compare(may_pack=True)

    def _leave_to_git(self) -> None:
        """Move the watched files that are at rest into the index, since git looks at thousands far sooner."""
        at_rest = {}
        for path in self._fingerprints:
            version = self.state.versions[path]
            if version and not is_within(path, self.state.unwatched):
                at_rest[path] = version
        if len(at_rest) <= _MOST_WATCHED_ONE_BY_ONE:
            return
        for path in self.index.add(at_rest):
            del self.state.versions[path]
            del self._fingerprints[path]
            self._left_to_git.add(path)

    def _find_unlisted(self) -> list[str]:
        """Start to watch the listed files that may have changed, and return all that are not listed."""
        with ThreadPoolExecutor(1) as pool:
            touching = pool.submit(self.index.touched)
            unlisted = self.index.unlisted(self.state.unwatched)
        touched = touching.result()
        # Where case is ignored, git still finds a renamed file under its old name.
        disk = self.blobs.look_at_disk()
        new = {path for path in unlisted if self.state.versions.get(path) is None} - self.state.ignored
        if any(map(disk.may_ignore_case, new)):
            touched |= self.index.in_another_case(new)
        for path, version in touched.items():
            self.state.versions.setdefault(path, version)
        return unlisted

    def _take_in(self, unlisted: list[str], *, is_the_users: bool) -> list[str]:
        """Start to watch the new files, and to save the ignored ones if they are the user's. Return all others."""
        state = self.state
        repositories = _repositories_among(unlisted)
        files = {path for path in unlisted if not path.endswith("/")}
        state.ignored &= files
        new = files - state.ignored - state.versions.keys() - state.too_large
        git = self.blobs.git()
        new_ignored = git.ignored(new)
        choice = choose_ignored_to_keep(
            self._root, git, new_ignored, self._room if is_the_users else RoomForIgnored(0, 0)
        )
        if is_the_users:
            self._room = choice.room_left
        self._add_to_watch([*(new - new_ignored), *choice.saved])
        state.saved.update(choice.saved)
        state.ignored.update(choice.named)
        state.unwatched |= repositories | choice.closed
        return [*sorted(repositories | choice.closed), *choice.named]

    def _compare(self, *, may_pack: bool = False) -> list[FileChange]:
        """Return the changes to the watched files. With `may_pack`, only git may be able to read the new versions."""
        settled_before = time.time_ns() - _CLOCK_TICK_NS
        disk = self.blobs.look_at_disk()
        suspects = {}
        for path, version in self.state.versions.items():
            fingerprint = _fingerprint(disk, path)
            is_still_missing = fingerprint is None and version is None
            is_untouched = fingerprint is not None and fingerprint == self._fingerprints.get(path)
            if not (is_still_missing or is_untouched or path in self.state.too_large):
                suspects[path] = fingerprint
        self._set_aside_too_large({path: found.size for path, found in suspects.items() if found})

        paths = sorted(suspects.keys() - self.state.too_large)
        if may_pack and len(paths) > _MOST_KEPT_ONE_BY_ONE:
            versions = keep_files(self.blobs, paths)
        else:
            versions = self._keep_one_by_one(disk, paths)

        changes = []
        for path, version in versions.items():
            change = FileChange(path, self.state.versions[path], version)
            self.accept([change])
            fingerprint = suspects[path]
            if fingerprint and fingerprint.changed < settled_before:
                self._fingerprints[path] = fingerprint
            if change.old != change.new:
                changes.append(change)
        return changes

    def _keep_one_by_one(self, disk: Disk, paths: Iterable[str]) -> dict[str, Version | None]:
        versions = {}
        for path in paths:
            with suppress(PermissionError):
                versions[path] = self.blobs.add_file(path, disk)
        return versions

    def _set_aside_too_large(self, sizes: dict[str, int]) -> None:
        """Leave the largest files out, until the others can be kept."""
        if len(sizes) > MAX_FILES:
            cause = f"{self._root} has more uncommitted files than a run can keep (200,000)."
            raise Invalid(cause, "Commit them or list them in .gitignore, then try again.")
        total = 0
        for path in sorted(sizes, key=sizes.__getitem__):
            total += sizes[path]
            if total > MAX_BYTES:
                self.state.too_large.add(path)


def _repositories_among(unlisted: list[str]) -> set[str]:
    return {path.removesuffix("/") for path in unlisted if path.endswith("/")}


def _fingerprint(disk: Disk, path: str) -> _Fingerprint | None:
    try:
        found = disk.status(path)
    except OSError:
        return None
    if found is None:
        return None
    return _Fingerprint(found.st_mode, found.st_size, found.st_ino, found.st_mtime_ns, found.st_ctime_ns)


class RoomForIgnored(NamedTuple):
    """How much more may be saved."""

    files: int = MOST_IGNORED_FILES
    bytes: int = MOST_IGNORED_BYTES


class IgnoredChoice(NamedTuple):
    saved: list[str]
    named: list[str]
    """The files of which no copy is kept."""
    closed: set[str]
    """The folders that are not to be looked into again."""
    room_left: RoomForIgnored


def folders_to_pass_over(root: Path, entries: Collection[str]) -> set[str]:
    """Return the folders whose files need not even be listed, given the ignored entries of `git status`."""
    folders = {entry.removesuffix("/") for entry in entries if entry.endswith("/")}
    folders = outermost(folders | marked_folders(entries))
    return {folder for folder in folders if kind_of(root, folder) is not Kind.OTHER or _is_crowded(root / folder)}


def choose_ignored_to_keep(root: Path, git: Git, files: Collection[str], room: RoomForIgnored) -> IgnoredChoice:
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
            room = RoomForIgnored(room.files - len(group), room.bytes - sizes[name])
        elif len(group) > MOST_IGNORED_FILES:
            closed.add(name)
        else:
            named += group
    return IgnoredChoice(saved, named, closed, room)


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
        if count > MOST_IGNORED_FILES:
            return True
    return False
