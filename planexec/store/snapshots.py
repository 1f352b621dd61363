"""Exact copies of a working tree, in a private git directory.

The user's index is copied and their objects are borrowed, so a clean file costs one `lstat`.
Nothing of theirs is written. Attributes are off, so that files are kept byte for byte.
"""

import os
import shutil
import stat
import uuid
from collections.abc import Collection, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import msgspec

from planexec.config import claude_files
from planexec.errors import Invalid
from planexec.project import Project, user_state_dir
from planexec.store.git import Git, nul_separated

MAX_NEW_FILES, MAX_NEW_BYTES = 200_000, 2_000_000_000
CACHES = ("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache")
"""Made again by the tools that own them, so neither kept nor protected."""
ABSENT, LINK, SUBMODULE = "000000", "120000", "160000"
_OPTIONS = ("fileMode=true", "autocrlf=false", "splitIndex=false", "untrackedCache=false", "sparseCheckout=false")


class Snapshot(msgspec.Struct, frozen=True):
    id: str
    tree: str
    usual_mode: int
    modes: dict[bytes, int]
    """Permissions that git's one executable bit and `usual_mode` do not give."""
    unheld: list[bytes]
    """Ignored files and folders, and other repositories inside this one."""


class Entry(NamedTuple):
    mode: str
    blob: str


class Change(NamedTuple):
    path: str
    old: Entry
    new: Entry


def is_within(path: str, folders: Collection[str]) -> bool:
    return path in folders or any(str(parent) in folders for parent in PurePosixPath(path).parents)


class Snapshots:
    def __init__(self, project: Project, folder: Path) -> None:
        self.root, self._project, self._folder = project.root, project, folder
        self.git = self._git(folder / "index")

    def _git(self, index: Path) -> Git:
        options = [word for option in _OPTIONS for word in ("-c", f"core.{option}")]
        # A worktree may be gone by the time someone asks what its run changed.
        tree = self.root if self.root.is_dir() else self._folder
        return Git(tree, *options, GIT_DIR=str(self._folder), GIT_WORK_TREE=str(tree), GIT_INDEX_FILE=str(index))

    def take(self) -> Snapshot:
        (self._folder / "index.lock").unlink(missing_ok=True)  # left by a run that was killed
        if not (self._folder / "seeded").exists():
            self._seed()
        with ThreadPoolExecutor(1) as pool:
            storing = pool.submit(self._store_changes)
            listed = self.git.run("ls-files", "-z").split(b"\0")[:-1]
            modes = self._modes(listed)
            tree, stored, unheld = storing.result()
        modes |= self._modes(map(os.fsencode, stored))
        usual = stat.S_IMODE((self._folder / "seeded").stat().st_mode)
        odd = {path: mode for path, mode in modes.items() if mode != stat.S_IFREG | usual}
        unheld += [os.fsdecode(path) for path, mode in odd.items() if stat.S_ISDIR(mode) and self._is_repository(path)]
        files = {path: stat.S_IMODE(mode) for path, mode in odd.items() if stat.S_ISREG(mode)}
        return self._save(tree, usual, files, [os.fsencode(path) for path in unheld])

    def load(self, name: str) -> Snapshot:
        return msgspec.msgpack.decode((self._folder / name).read_bytes(), type=Snapshot)

    def changes(self, old: Snapshot, new: Snapshot, *, everything: bool = False) -> list[Change]:
        fields = self.git.paths("diff-tree", "-r", "-z", "--no-renames", old.tree, new.tree)
        found = {}
        for header, path in zip(fields[::2], fields[1::2], strict=True):
            old_mode, new_mode, old_blob, new_blob, _ = header[1:].split()
            found[path] = Change(path, Entry(old_mode, old_blob), Entry(new_mode, new_blob))
        chmodded = {os.fsdecode(path) for path, _ in old.modes.items() ^ new.modes.items()} - found.keys()
        for line in self.git.paths("ls-tree", "-r", "-z", old.tree) if chmodded else ():
            header, _, path = line.partition("\t")
            if path in chmodded:
                entry = Entry(*header.split()[::2])
                found[path] = Change(path, entry, entry)
        # A file that was ignored and no longer is was not made by the run, and undo must not remove it.
        unheld = set() if everything else set(map(os.fsdecode, old.unheld))
        return [
            change
            for path, change in sorted(found.items())
            if SUBMODULE not in (change.old.mode, change.new.mode)
            and not (change.old.mode == ABSENT and is_within(path, unheld))
        ]

    def graft(self, base: Snapshot, source: Snapshot, changes: Collection[Change]) -> Snapshot:
        """`base`, with the new side of `changes` taken from `source`."""
        tree = self._amend(base.tree, changes)
        paths = {os.fsencode(change.path) for change in changes}
        modes = {path: mode for path, mode in base.modes.items() if path not in paths}
        modes |= {path: mode for path, mode in source.modes.items() if path in paths}
        return self._save(tree, base.usual_mode, modes, sorted({*base.unheld, *source.unheld}))

    def patch(self, old: Snapshot, changes: Collection[Change]) -> str:
        """`changes` as a unified diff."""
        new = self._amend(old.tree, changes)
        return self.git.run("diff-tree", "-p", "--no-color", old.tree, new).decode(errors="replace")

    def read(self, entry: Entry) -> bytes:
        return b"" if entry.mode == ABSENT else self.git.run("cat-file", "blob", entry.blob)

    def restore(self, target: Snapshot, changes: Collection[Change]) -> None:
        """Put the new side of `changes`, which is in `target`, into the working tree."""
        scratch = self._git(self._folder / "scratch-index")
        scratch.run("read-tree", target.tree)
        for change in changes:
            if change.new.mode == ABSENT:
                self._remove(self.root / change.path)
        kept = [change for change in changes if change.new.mode != ABSENT]
        scratch.run("checkout-index", "--force", "-z", "--stdin", stdin=nul_separated(c.path for c in kept))
        for change in kept:
            if change.new.mode != LINK:
                (self.root / change.path).chmod(target.modes.get(os.fsencode(change.path), target.usual_mode))

    def _amend(self, tree: str, changes: Collection[Change]) -> str:
        scratch = self._git(index := self._folder / f"index-{uuid.uuid4().hex}")
        scratch.run("read-tree", tree)
        entries = nul_separated(f"{change.new.mode} {change.new.blob}\t{change.path}" for change in changes)
        scratch.run("update-index", "--replace", "-z", "--index-info", stdin=entries)
        amended = scratch.text("write-tree", "--missing-ok")
        index.unlink()
        return amended

    def _remove(self, path: Path) -> None:
        path.unlink(missing_ok=True)
        for parent in path.parents:
            if parent in (self.root, self._project.workdir) or not parent.is_dir() or any(parent.iterdir()):
                break
            parent.rmdir()

    def _save(self, tree: str, usual_mode: int, modes: dict[bytes, int], unheld: list[bytes]) -> Snapshot:
        snapshot = Snapshot(f"snapshot-{uuid.uuid4().hex[:12]}", tree, usual_mode, modes, unheld)
        (self._folder / snapshot.id).write_bytes(msgspec.msgpack.encode(snapshot))
        return snapshot

    def _is_repository(self, path: bytes) -> bool:
        return (self.root / os.fsdecode(path) / ".git").exists()

    def _modes(self, paths: Iterable[bytes]) -> dict[bytes, int]:
        modes, root = {}, os.open(self.root, os.O_RDONLY)
        for path in paths:
            try:
                modes[path] = os.lstat(path, dir_fd=root).st_mode
            except OSError:
                continue
        os.close(root)
        return modes

    def _store_changes(self) -> tuple[str, list[str], list[str]]:
        options = ("--porcelain", "-z", "-uall", "--ignored=matching", "--no-renames", "--ignore-submodules=all")
        changed, unheld = [], []
        for entry in self.git.paths("status", *options):
            state, path = entry[1], entry[3:]
            if state == "!" or path.endswith("/"):
                unheld.append(path.rstrip("/"))
            elif state != " ":
                changed.append(path)
        self._store(changed)
        return self.git.text("write-tree", "--missing-ok"), changed, unheld

    def _store(self, paths: list[str]) -> None:
        if not paths:
            return
        files = (self.root / path for path in paths)
        if len(paths) > MAX_NEW_FILES or sum(f.lstat().st_size for f in files if f.is_file()) > MAX_NEW_BYTES:
            cause = f"{self.root} has more uncommitted files than a snapshot holds (200,000 files or 2 GB)."
            raise Invalid(cause, "Commit them or list them in .gitignore, then try again.")
        self.git.run("update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=nul_separated(paths))

    def _seed(self) -> None:
        folder, theirs = self._folder, Git(self.root)
        facts = ["sha1"]
        if self._project.is_git:
            places = ("--git-path", "index", "--git-path", "objects", "--git-path", "info")
            question = ("rev-parse", "--show-object-format", "--path-format=absolute", *places, "--revs-only", "HEAD")
            facts = theirs.text(*question).split("\n")
        Git(folder.parent).run("init", "--quiet", "--bare", "--template=", f"--object-format={facts[0]}", str(folder))
        (folder / "info").mkdir(exist_ok=True)
        (folder / "info/attributes").write_text("* -text -eol -filter -ident -working-tree-encoding\n")
        # In a home folder, planexec's and Claude Code's own records are inside the tree.
        records = (place.resolve() for place in (user_state_dir(), claude_files.home()))
        inside = [f"/{place.relative_to(self.root)}" for place in records if self.root in place.parents]
        excludes = os.fsencode("".join(f"{name}/\n" for name in (*CACHES, *inside)))
        if self._project.is_git:
            index, objects, info = map(Path, facts[1:4])
            (folder / "objects/info/alternates").write_text(f"{objects}\n")
            if head := facts[4:]:
                (folder / "HEAD").write_text(f"{head[0]}\n")
            if (info / "exclude").is_file():
                excludes += (info / "exclude").read_bytes()
            if index.is_file():
                for file in (index, *index.parent.glob("sharedindex.*")):
                    shutil.copy2(file, folder)  # with its time, by which git tells a racy entry
                self._distrust_index(theirs, info)
        (folder / "info/exclude").write_bytes(excludes)
        (folder / "seeded").touch()  # its permissions also tell us the umask

    def _distrust_index(self, theirs: Git, info: Path) -> None:
        """Store afresh the files whose index entry may not be what is on disk."""
        listing = self.git.run("ls-files", "-z", "-v")
        suspects: set[str] = set()
        if listing.count(b"\0") != listing.count(b"\0H ") + listing.startswith(b"H "):
            # Marked assume-unchanged or skip-worktree, or in conflict.
            suspects = {entry[2:] for entry in os.fsdecode(listing).split("\0")[:-1] if entry[0] != "H"}
        converts = theirs.ask("config", "--get-regexp", r"^core\.(autocrlf|attributesfile)$")
        if converts or b".gitattributes\0" in listing or (info / "attributes").is_file():
            suspects.update(self._converted())
        if suspects:
            self.git.run("update-index", "--force-remove", "-z", "--stdin", stdin=nul_separated(suspects))
            self._store([path for path in suspects if (self.root / path).is_file() or (self.root / path).is_symlink()])

    def _converted(self) -> Iterable[str]:
        """Files that line-end conversion or a filter made differ from their blobs, which shows in their size."""
        entries = [line.partition("\t") for line in self.git.paths("ls-files", "-z", "--stage")]
        files = [(header.split()[1], path) for header, _, path in entries if header.startswith("100")]
        blobs = "".join(f"{blob}\n" for blob, _ in files).encode()
        sizes = self.git.run("cat-file", "--buffer", "--batch-check=%(objectsize)", stdin=blobs).splitlines()
        for (_, path), size in zip(files, sizes, strict=True):
            try:
                if b"%d" % os.lstat(f"{self.root}/{path}").st_size != size:
                    yield path
            except OSError:
                continue
