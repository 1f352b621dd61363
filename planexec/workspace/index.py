"""A private copy of git's index, by which git can say quickly what has been touched.

It lists files that are on disk byte for byte as HEAD has them, which need no copy until they change, and any of
which the run has a copy of its own.
"""

import json
import os
import re
import shutil
import stat
from collections import Counter
from collections.abc import Collection, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from planexec.changes import Version
from planexec.files import replace_bytes
from planexec.paths import CACHES
from planexec.store.git import Git, GitError, TreeStatus, is_submodule, nul_separated
from planexec.workspace.blobs import Blobs

_PATTERN_SYNTAX = re.compile(r"[\\*?\[ ]")
_PLACEHOLDER = ".planexec-placeholder"


class Inspection(NamedTuple):
    modes: dict[str, int]
    """The mode of each listed file that is on disk."""
    inexact: set[str]
    """The files that are not on disk byte for byte as their blob, whatever git says."""
    submodules: list[str]


class PrivateIndex:
    def __init__(self, blobs: Blobs) -> None:
        self._blobs = blobs
        self._project = blobs.project
        self._file = blobs.folder / "index"
        self._head: HeadWatch | None = None
        self._usual_mode = 0
        self._other_modes: dict[str, int] = {}

    def copy_afresh(self) -> None:
        """Start again from the user's index. It can be relied on only after `leave_out`."""
        self._blobs.borrow_from_repository()
        self._file.unlink(missing_ok=True)
        self._file.with_suffix(".lock").unlink(missing_ok=True)  # left by a run that was killed
        if self._project.is_git:
            self._copy_users_index()

    def inspect(self) -> Inspection:
        if not self._project.is_git:
            return Inspection({}, set(), [])
        return inspect_entries(self._blobs.git(), self._project.root)

    def status(self) -> TreeStatus:
        """Ask git about the whole tree. That also brings the times in the index up to date."""
        return self._blobs.git(GIT_OPTIONAL_LOCKS="1").status("--ignored=matching", "--ignore-submodules=all")

    def leave_out(self, inspection: Inspection, uncommitted: Iterable[str]) -> set[str]:
        """Take out the files that the index cannot vouch for. Return those of them that are on disk."""
        on_disk = inspection.modes.keys()
        doubtful = inspection.inexact.union(on_disk & uncommitted)
        if self._head and not self._head.commit:
            doubtful.update(on_disk)
        if doubtful:
            self._blobs.git().run("update-index", "--force-remove", "-z", "--stdin", stdin=nul_separated(doubtful))
        self._save_modes(inspection.modes)
        return on_disk & doubtful

    def add(self, files: dict[str, Version]) -> set[str]:
        """List these files too, of which the run has its own copy. Return those whose names git accepts."""
        git = self._blobs.git()
        add_to_index(git, files)
        self._refresh()
        modes = {path: version.mode for path, version in files.items()}
        if self._usual_mode:
            self._write_modes(self._usual_mode, self._other_modes | modes)
        else:
            self._save_modes(self._other_modes | modes)
        return files.keys() & git.tracked()

    def reset_to(self, tree: str, usual_mode: int, other_modes: dict[str, int]) -> None:
        """List the files of a git tree instead."""
        self._file.with_suffix(".lock").unlink(missing_ok=True)
        self._blobs.git().run("read-tree", tree)
        self._refresh()
        self._write_modes(usual_mode, other_modes)

    def load(self) -> None:
        """Take up the index as an earlier process left it."""
        self._blobs.borrow_from_repository()
        self._usual_mode, self._other_modes = json.loads(self._modes_file.read_bytes())

    def is_outdated(self) -> bool:
        """Say whether HEAD has moved, after which git is free to collect what the index points to."""
        if self._head is None:
            return self._project.is_git
        return self._head.has_moved()

    def moved_with_head(self, paths: set[str]) -> tuple[set[str], set[str]]:
        """Return the paths that are as a new HEAD has them, and those that it changed and that are not."""
        if not (paths and self._project.is_git and self.is_outdated()):
            return set(), set()
        theirs = Git(self._project.root)
        old_head = self._blobs.git().head()
        new_head = theirs.head()
        if new_head is None or new_head == old_head:
            return set(), set()
        changed: set[str] = set()
        if old_head:
            with suppress(GitError):  # it has been collected
                changed = {change.path for change in theirs.changes_between(old_head, new_head)}
        uncommitted = set(theirs.uncommitted())
        equal = (paths & (changed | theirs.tracked())) - uncommitted
        return equal, paths & changed & uncommitted

    def look_into(self, repository: str) -> None:
        """Have the files of an inner repository listed. Git passes over one only while the index has nothing in it."""
        add_to_index(self._blobs.git(), placeholders(self._blobs, repository))

    def touched(self) -> dict[str, Version]:
        """Return the listed files that may have changed, each as it was."""
        return self._with_modes(self._blobs.git().touched())

    def in_another_case(self, paths: Collection[str]) -> dict[str, Version]:
        """Return the listed files whose paths differ from one of these only in case."""
        folded = {path.casefold() for path in paths}
        entries = self._blobs.git().index_entries()
        return self._with_modes({entry.path: entry.version for entry in entries if entry.path.casefold() in folded})

    def unlisted(self, skipped_folders: Iterable[str]) -> list[str]:
        """Return all other files, ignored ones too. A repository inside this one is a single path that ends in `/`."""
        patterns = [f"{name}/" for name in CACHES]
        for folder in skipped_folders:
            patterns.append("/" + _PATTERN_SYNTAX.sub(r"\\\g<0>", folder) + "/")
        excludes = [f"--exclude={pattern}" for pattern in patterns]
        return self._blobs.git().paths("ls-files", "-z", "--others", *excludes)

    def _copy_users_index(self) -> None:
        theirs = Git(self._project.root)
        asked = ("--git-path", "index", "--git-path", "info/exclude", "--git-path", "HEAD", "--git-common-dir")
        places = theirs.text("rev-parse", "--path-format=absolute", *asked).split("\n")
        index, exclude, head_file, common_folder = map(Path, places)
        self._head = HeadWatch(theirs, head_file, common_folder)
        if self._head.commit:
            replace_bytes(self._blobs.folder / "HEAD", f"{self._head.commit}\n".encode())
        # Our git does not read the repository's settings, so a file of rules that they name is copied too.
        named_rules = theirs.ask("config", "--type=path", "core.excludesFile") or os.devnull
        rules = [file.read_bytes() for file in (self._project.root / named_rules, exclude) if file.is_file()]
        replace_bytes(self._blobs.folder / "info/exclude", b"\n".join(rules))
        if index.is_file():
            for file in (index, *index.parent.glob("sharedindex.*")):
                shutil.copy2(file, self._blobs.folder)  # with its time, by which git knows which entries to doubt

    def _refresh(self) -> None:
        self._blobs.git().run("update-index", "-q", "--ignore-submodules", "--refresh", ok=(0, 1))

    def _with_modes(self, files: dict[str, Version]) -> dict[str, Version]:
        """Return those of git's entries that are files or links, with the permissions that git does not keep."""
        versions = {}
        for path, version in files.items():
            if version.is_link:
                versions[path] = version
            elif not (is_submodule(version) or path.endswith(_PLACEHOLDER)):
                versions[path] = Version(self._other_modes.get(path, self._usual_mode), version.blob)
        return versions

    @property
    def _modes_file(self) -> Path:
        """Git knows only whether a file is executable, so the permissions are kept beside the index."""
        return self._blobs.folder / "modes.json"

    def _save_modes(self, modes: dict[str, int]) -> None:
        counts = Counter(modes.values())
        usual = max(counts, key=counts.__getitem__, default=0)
        self._write_modes(usual, modes)

    def _write_modes(self, usual: int, modes: dict[str, int]) -> None:
        self._usual_mode = usual
        self._other_modes = {path: mode for path, mode in modes.items() if mode != usual}
        replace_bytes(self._modes_file, json.dumps([usual, self._other_modes]).encode())


def placeholders(blobs: Blobs, *folders: str) -> dict[str, Version]:
    """Return an empty file for each folder, since git knows of no folder that holds nothing."""
    empty = Version(stat.S_IFREG, blobs.add(b""))
    return {f"{folder}/{_PLACEHOLDER}": empty for folder in folders}


def add_to_index(git: Git, files: dict[str, Version]) -> None:
    """List the files in git's index, without looking at the disk."""
    entries = [f"{_git_mode(version)} {version.blob}\t{path}" for path, version in files.items()]
    git.run("update-index", "--replace", "-z", "--index-info", stdin=nul_separated(entries))


def _git_mode(version: Version) -> str:
    if version.is_link:
        return "120000"
    return "100755" if version.mode & stat.S_IXUSR else "100644"


def inspect_entries(git: Git, root: Path) -> Inspection:
    """Inspect the entries of the index that `git` is aimed at, whose files are under `root`."""
    blobs = {}
    inexact = set()
    submodules = []
    for entry in git.index_entries():
        if is_submodule(entry.version):
            submodules.append(entry.path)
            continue
        blobs[entry.path] = entry.version.blob
        if not entry.is_plain:
            inexact.add(entry.path)

    with ThreadPoolExecutor() as pool:
        filtered = pool.submit(_filtered, root)
        stored_sizes = pool.submit(_blob_sizes, git, list(blobs.values()))
        modes, sizes = _modes_and_sizes(root, list(blobs))
    inexact.update(filtered.result())
    for path, stored_size in zip(blobs, stored_sizes.result(), strict=True):
        # A file whose line ends git converts looks unchanged to git, but its size gives it away.
        if not stored_size.isdigit() or sizes.get(path) != int(stored_size):
            inexact.add(path)
    return Inspection(modes, inexact, submodules)


def _filtered(root: Path) -> list[str]:
    """Return the files that pass through a filter, such as LFS, on their way into git."""
    return Git(root).paths("ls-files", "-z", "--", ":(exclude,attr:!filter)")


def _blob_sizes(git: Git, blobs: list[str]) -> list[bytes]:
    """Return the size of each blob in digits, or a complaint for one that the repository lacks."""
    asked = "\n".join(blobs).encode()
    return git.run("cat-file", "--buffer", "--batch-check=%(objectsize)", stdin=asked).splitlines()


def _modes_and_sizes(root: Path, paths: list[str]) -> tuple[dict[str, int], dict[str, int]]:
    modes = {}
    sizes = {}
    folder = os.open(root, os.O_RDONLY)  # so that the kernel does not walk down to it for every file
    try:
        for path in paths:
            try:
                found = os.lstat(path, dir_fd=folder)
            except OSError:
                continue
            modes[path] = found.st_mode
            sizes[path] = found.st_size
    finally:
        os.close(folder)
    return modes, sizes


class HeadWatch:
    """Notices that the user's HEAD has moved. Every scan asks, so git is started only if the files leave a doubt."""

    def __init__(self, git: Git, head_file: Path, common_folder: Path) -> None:
        """`common_folder` holds the branches. It is `.git` itself, except in a linked worktree."""
        self.commit = git.head()
        self._git = git
        self._head_file = head_file
        self._common_folder = common_folder

    def has_moved(self) -> bool:
        if self.commit and self._commit_in_files() == self.commit:
            return False
        return self._git.head() != self.commit

    def _commit_in_files(self) -> str | None:
        """Return what HEAD, or the branch that it names, holds. A packed branch has no file, and gives None."""
        try:
            head = _read_line(self._head_file)
            if head.startswith("ref: "):
                return _read_line(self._common_folder / head.removeprefix("ref: "))
        except OSError:
            return None
        return head


def _read_line(file: Path) -> str:
    return os.fsdecode(file.read_bytes()).removesuffix("\n")
