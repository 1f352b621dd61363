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
from pathlib import Path
from typing import NamedTuple

from planexec.changes import Version
from planexec.files import replace_bytes
from planexec.paths import CACHES, parent_folders
from planexec.store.git import Git, nul_separated
from planexec.store.workspace.blobs import Blobs

SUBMODULE_MODE = "160000"
_PATTERN_SYNTAX = re.compile(r"[\\*?\[ ]")


class _Entry(NamedTuple):
    path: str
    blob: str
    is_plain: bool
    """Not in conflict, and not marked assume-unchanged or skip-worktree."""


class PrivateIndex:
    def __init__(self, blobs: Blobs) -> None:
        self._blobs = blobs
        self._project = blobs.project
        self._file = blobs.folder / "index"
        self.submodules: list[str] = []
        self._head: str | None = None
        self._usual_mode = 0
        self._other_modes: dict[str, int] = {}

    def rebuild(self) -> list[str]:
        """Copy the user's index afresh. Return the tracked files that it cannot vouch for, which are left out."""
        self._blobs.borrow_from_repository()
        self._file.unlink(missing_ok=True)
        self._file.with_suffix(".lock").unlink(missing_ok=True)  # left by a run that was killed
        if not self._project.is_git:
            self._save_modes({})
            return []

        self._copy_users_index()
        git = self._blobs.git()
        entries, self.submodules = _read_entries(git)
        with ThreadPoolExecutor() as pool:
            staged = pool.submit(self._staged, entries)
            filtered = pool.submit(self._filtered)
            sizes = pool.submit(_blob_sizes, git, entries)
            on_disk = _lstat_all(self._project.root, entries)
        doubtful = {*staged.result(), *filtered.result()}
        for entry, size in zip(entries, sizes.result(), strict=True):
            # A file whose line ends git converts looks unchanged to git, but its size gives it away.
            if not entry.is_plain or entry.path not in on_disk or on_disk[entry.path].st_size != size:
                doubtful.add(entry.path)
        if doubtful:
            git.run("update-index", "--force-remove", "-z", "--stdin", stdin=nul_separated(doubtful))
        self._refresh()
        self._save_modes({path: status.st_mode for path, status in on_disk.items()})
        return [path for path in doubtful if path in on_disk]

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
        return files.keys() & git.paths("ls-files", "-z")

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
        return self._project.is_git and Git(self._project.root).head() != self._head

    def touched(self) -> dict[str, Version]:
        """Return the listed files that may have changed, each as it was."""
        fields = self._blobs.git().paths("diff-files", "-z", "--raw", "--no-abbrev", "--ignore-submodules=all")
        versions = {}
        for header, path in zip(fields[::2], fields[1::2], strict=True):
            git_mode, _, blob, *_ = header.removeprefix(":").split()
            if git_mode != SUBMODULE_MODE:
                versions[path] = Version(self._mode_of(path, git_mode), blob)
        return versions

    def unlisted(self, skipped_folders: Iterable[str]) -> list[str]:
        """Return all other files, ignored ones too. A repository inside this one is a single path that ends in `/`."""
        patterns = [f"{name}/" for name in CACHES]
        for folder in skipped_folders:
            patterns.append("/" + _PATTERN_SYNTAX.sub(r"\\\g<0>", folder) + "/")
        excludes = [f"--exclude={pattern}" for pattern in patterns]
        return self._blobs.git().paths("ls-files", "-z", "--others", *excludes)

    def ignored_among(self, paths: Collection[str]) -> set[str]:
        """Return those of `paths` that git ignores."""
        if not paths:
            return set()
        # The prefix keeps git from reading a leading colon as magic.
        asked = nul_separated(f"./{path}" for path in paths)
        found = self._blobs.git().paths("check-ignore", "--no-index", "-z", "--stdin", stdin=asked, ok=(0, 1))
        return {path.removeprefix("./") for path in found}

    def ignored_folders(self) -> list[str]:
        """Return the outermost folders that git ignores."""
        options = ("--porcelain", "-z", "-uall", "--ignored=matching", "--no-renames", "--ignore-submodules=all")
        entries = self._blobs.git().paths("status", *options)
        return [entry[3:-1] for entry in entries if entry.startswith("!!") and entry.endswith("/")]

    def ignored_folders_above(self, paths: Iterable[str]) -> set[str]:
        """Return the outermost folders that git ignores, among those that hold `paths`."""
        folders = {os.path.dirname(path) for path in paths}
        for folder in list(folders):
            folders.update(parent_folders(folder))
        ignored = self.ignored_among(folders - {"", "."})
        return {folder for folder in ignored if os.path.dirname(folder) not in ignored}

    def _copy_users_index(self) -> None:
        theirs = Git(self._project.root)
        places = ("--git-path", "index", "--git-path", "info/exclude")
        index, exclude = map(Path, theirs.text("rev-parse", "--path-format=absolute", *places).split("\n"))
        self._head = theirs.head()
        if self._head:
            replace_bytes(self._blobs.folder / "HEAD", f"{self._head}\n".encode())
        # Our git does not read the repository's settings, so a file of rules that they name is copied too.
        named_rules = theirs.ask("config", "--type=path", "core.excludesFile") or os.devnull
        rules = [file.read_bytes() for file in (self._project.root / named_rules, exclude) if file.is_file()]
        replace_bytes(self._blobs.folder / "info/exclude", b"\n".join(rules))
        if index.is_file():
            for file in (index, *index.parent.glob("sharedindex.*")):
                shutil.copy2(file, self._blobs.folder)  # with its time, by which git knows which entries to doubt

    def _staged(self, entries: list[_Entry]) -> list[str]:
        """Return the files whose entry no commit holds, so that git may collect it."""
        if not self._head:
            return [entry.path for entry in entries]
        options = ("-z", "--cached", "--name-only", "--ignore-submodules=all")
        return self._blobs.git().paths("diff-index", *options, self._head, "--")

    def _filtered(self) -> list[str]:
        """Return the files that pass through a filter, such as LFS, on their way into git."""
        return Git(self._project.root).paths("ls-files", "-z", "--", ":(exclude,attr:!filter)")

    def _refresh(self) -> None:
        self._blobs.git().run("update-index", "-q", "--ignore-submodules", "--refresh", ok=(0, 1))

    def _mode_of(self, path: str, git_mode: str) -> int:
        if stat.S_ISLNK(int(git_mode, 8)):
            return stat.S_IFLNK
        return self._other_modes.get(path, self._usual_mode)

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


def add_to_index(git: Git, files: dict[str, Version]) -> None:
    """List the files in git's index, without looking at the disk."""
    entries = [f"{_git_mode(version)} {version.blob}\t{path}" for path, version in files.items()]
    git.run("update-index", "--replace", "-z", "--index-info", stdin=nul_separated(entries))


def _git_mode(version: Version) -> str:
    if version.is_link:
        return "120000"
    return "100755" if version.mode & stat.S_IXUSR else "100644"


def _read_entries(git: Git) -> tuple[list[_Entry], list[str]]:
    """Return the files and the submodules that the index lists."""
    files = []
    submodules = []
    for line in git.paths("ls-files", "-z", "--stage", "-v"):
        header, _, path = line.partition("\t")
        tag, git_mode, blob, _stage = header.split()
        if git_mode == SUBMODULE_MODE:
            submodules.append(path)
        else:
            files.append(_Entry(path, blob, is_plain=tag == "H"))
    return files, submodules


def _blob_sizes(git: Git, entries: list[_Entry]) -> list[int | None]:
    """Return the size of each entry's blob, or None for one that the repository lacks."""
    blobs = "".join(f"{entry.blob}\n" for entry in entries)
    answers = git.run("cat-file", "--buffer", "--batch-check=%(objectsize)", stdin=blobs.encode())
    return [int(answer) if answer.isdigit() else None for answer in answers.splitlines()]


def _lstat_all(root: Path, entries: list[_Entry]) -> dict[str, os.stat_result]:
    found = {}
    for entry in entries:
        try:
            found[entry.path] = os.lstat(f"{root}/{entry.path}")
        except OSError:
            continue
    return found
