"""Finds what has changed in the working tree since it last looked, at about the cost of one `git status`."""

import os
import stat
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from planexec.changes import FileChange, Version
from planexec.config import claude_files
from planexec.errors import Invalid
from planexec.paths import is_within
from planexec.project import user_state_dir
from planexec.store.workspace import packing
from planexec.store.workspace.blobs import Blobs
from planexec.store.workspace.index import PrivateIndex

MAX_FILES = 200_000
MAX_BYTES = 2_000_000_000
MAX_IGNORED_FILES_IN_A_FOLDER = 2_000
MAX_IGNORED_BYTES = 200_000_000
REBUILT_FOLDERS = frozenset(
    {"node_modules", ".venv", "venv", ".tox", ".nox", "target", ".gradle", ".next", ".nuxt", ".turbo", ".cache"}
)
"""Where git ignores these, they hold what a tool fetches or builds."""
_MOST_WATCHED_ONE_BY_ONE = 200
_MOST_KEPT_ONE_BY_ONE = 200
_CLOCK_TICK_NS = 2_000_000_000
"""The coarsest file times in use. A file changed more recently could change again without showing it."""


class TreeState(Struct):
    """What the last scan found, beyond what the private index lists."""

    versions: dict[str, Version | None] = {}
    """The files that are watched one by one: uncommitted ones, and any that have been touched."""
    ignored: set[str] = set()
    """Ignored files, which are known by name alone since they may be huge or secret."""
    unwatched: set[str] = set()
    """Folders that are not looked into: other repositories, and ignored ones that are large or that tools rebuild."""


class Scan(NamedTuple):
    changes: list[FileChange]
    ignored: list[str]
    """The new files among `changes` that git ignores."""
    unsaved: list[str]
    """New files and folders of which no copy was kept."""


class _Fingerprint(NamedTuple):
    mode: int
    size: int
    inode: int
    modified: int
    changed: int


class Scanner:
    def __init__(self, blobs: Blobs, state: TreeState | None = None, *, keeps_ignored: bool = False) -> None:
        """With `state`, carry on from a scan that an earlier process made.

        With `keeps_ignored`, ignored files that are not the run's are copied and watched too.
        """
        self.blobs = blobs
        self._root = blobs.project.root
        self._index = PrivateIndex(blobs)
        self._keeps_ignored = keeps_ignored
        self._fingerprints: dict[str, _Fingerprint] = {}
        self._left_to_git: set[str] = set()
        self._has_index = state is not None
        self.state = state or TreeState()
        if state:
            self._index.load()

    def catch_up(self) -> list[str]:
        """Take in what someone else has changed, and return those paths."""
        changed = []
        if self._has_index:
            self._find_files(save_ignored=self._keeps_ignored)
            changed = [change.path for change in self._compare(may_pack=True)]
        if not self._has_index or self._index.is_outdated():
            self._start_afresh()
        if len(self._fingerprints) > _MOST_WATCHED_ONE_BY_ONE:
            self._leave_to_git()
        return changed

    def scan(self) -> Scan:
        """Return what has changed, new files in ignored folders included."""
        saved, unsaved = self._find_files(save_ignored=True)
        return Scan(self._compare(), saved, unsaved)

    def watch(self, paths: Iterable[str]) -> None:
        """Keep a copy of these files, and watch them from now on even where they are ignored."""
        self._add_to_watch(paths)
        self._compare()

    def accept(self, changes: Iterable[FileChange]) -> None:
        """Take in changes that are already known, so that no scan reports them."""
        for change in changes:
            self.state.versions[change.path] = change.new
            self._fingerprints.pop(change.path, None)

    def _add_to_watch(self, paths: Iterable[str]) -> None:
        for path in paths:
            self.state.versions.setdefault(path, None)

    def _start_afresh(self) -> None:
        self._index.copy_afresh()
        with ThreadPoolExecutor(1) as pool:
            inspecting = pool.submit(self._index.inspect)
            status = self._index.status()
            large_folders = filter(self._is_not_worth_watching, status.ignored_folders)
            unwatched = {*self._own_records(), *large_folders}
            unlisted = self._index.unlisted(unwatched)
        inspection = inspecting.result()
        submodules = [path for path in inspection.submodules if (self._root / path / ".git").exists()]
        self.state.unwatched = unwatched.union(submodules)

        self._add_to_watch(self._index.leave_out(inspection, status.uncommitted))
        self._add_to_watch(self._left_to_git)
        self._left_to_git = set()
        self._has_index = True
        self._take_in_unlisted(unlisted, save_ignored=self._keeps_ignored)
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
        for path in self._index.add(at_rest):
            del self.state.versions[path]
            del self._fingerprints[path]
            self._left_to_git.add(path)

    def _find_files(self, *, save_ignored: bool) -> tuple[list[str], list[str]]:
        """Start to watch all that may have changed. Return the new ignored files among it, and what is passed over."""
        with ThreadPoolExecutor(1) as pool:
            touched = pool.submit(self._index.touched)
            unlisted = self._index.unlisted(self.state.unwatched)
        for path, version in touched.result().items():
            self.state.versions.setdefault(path, version)
        self._doubt_files_behind_links({*unlisted, *touched.result()})
        return self._take_in_unlisted(unlisted, save_ignored=save_ignored)

    def _take_in_unlisted(self, unlisted: list[str], *, save_ignored: bool) -> tuple[list[str], list[str]]:
        repositories = [path.removesuffix("/") for path in unlisted if path.endswith("/")]
        self.state.unwatched.update(repositories)
        files = {path for path in unlisted if not path.endswith("/")}
        self.state.ignored &= files
        new = files - self.state.ignored - self.state.versions.keys()
        new_ignored = self._index.ignored_among(new)
        self._add_to_watch(new - new_ignored)
        saved, unsaved = self._take_in_ignored(new_ignored, save=save_ignored)
        return saved, [*repositories, *unsaved]

    def _doubt_files_behind_links(self, files: set[str]) -> None:
        """Look again at files whose folder is now a link: if it was moved and linked to, they seem untouched."""
        folders = {os.path.dirname(path) for path in self._fingerprints}
        links = {folder for folder in folders if is_within(folder, files)}
        if links:
            self._fingerprints = {
                path: seen for path, seen in self._fingerprints.items() if os.path.dirname(path) not in links
            }

    def _take_in_ignored(self, paths: set[str], *, save: bool) -> tuple[list[str], list[str]]:
        """Start to watch new ignored files if they are to be saved and are few enough. Return those, and the rest."""
        new_folders = set(filter(self._is_not_worth_watching, self._index.ignored_folders_above(paths)))
        self.state.unwatched |= new_folders
        files = sorted(path for path in paths if not is_within(path, new_folders))
        if save and self._size_of(files) <= MAX_IGNORED_BYTES:
            self._add_to_watch(files)
            return files, sorted(new_folders)
        self.state.ignored.update(files)
        return [], [*sorted(new_folders), *files]

    def _compare(self, *, may_pack: bool = False) -> list[FileChange]:
        """Return the changes to the watched files. With `may_pack`, only git may be able to read the new versions."""
        settled_before = time.time_ns() - _CLOCK_TICK_NS
        suspects = {}
        for path, version in self.state.versions.items():
            fingerprint = self._fingerprint(path)
            is_still_missing = fingerprint is None and version is None
            is_untouched = fingerprint is not None and fingerprint == self._fingerprints.get(path)
            if not (is_still_missing or is_untouched):
                suspects[path] = fingerprint
        self._refuse_too_much([fingerprint for fingerprint in suspects.values() if fingerprint])

        paths = sorted(suspects)
        if may_pack and len(paths) > _MOST_KEPT_ONE_BY_ONE:
            versions = packing.keep_files(self.blobs, paths)
        else:
            versions = self._keep_one_by_one(paths)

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

    def _keep_one_by_one(self, paths: Iterable[str]) -> dict[str, Version | None]:
        versions = {}
        for path in paths:
            with suppress(PermissionError):
                versions[path] = self.blobs.add_file(path)
        return versions

    def _fingerprint(self, path: str) -> _Fingerprint | None:
        try:
            found = os.lstat(f"{self._root}/{path}")
        except OSError:
            return None
        if stat.S_ISDIR(found.st_mode):
            return None
        return _Fingerprint(found.st_mode, found.st_size, found.st_ino, found.st_mtime_ns, found.st_ctime_ns)

    def _size_of(self, paths: Iterable[str]) -> int:
        fingerprints = map(self._fingerprint, paths)
        return sum(fingerprint.size for fingerprint in fingerprints if fingerprint)

    def _refuse_too_much(self, files: list[_Fingerprint]) -> None:
        if len(files) > MAX_FILES or sum(file.size for file in files) > MAX_BYTES:
            cause = f"{self._root} has more uncommitted files than a run can keep (200,000 files or 2 GB)."
            raise Invalid(cause, "Commit them or list them in .gitignore, then try again.")

    def _is_not_worth_watching(self, ignored_folder: str) -> bool:
        return os.path.basename(ignored_folder) in REBUILT_FOLDERS or _is_crowded(self._root / ignored_folder)

    def _own_records(self) -> list[str]:
        """Return planexec's and Claude Code's own folders, which in a home folder are inside the tree."""
        places = [user_state_dir().resolve(), claude_files.home().resolve()]
        return [str(place.relative_to(self._root)) for place in places if self._root in place.parents]


def _is_crowded(folder: Path) -> bool:
    count = 0
    for _parent, folders, files in os.walk(folder):
        count += len(folders) + len(files)
        if count > MAX_IGNORED_FILES_IN_A_FOLDER:
            return True
    return False
