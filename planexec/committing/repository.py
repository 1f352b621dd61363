"""The user's repository: where HEAD is, and a scratch store in which versions are merged before any is committed."""

import os
import shutil
import stat
import subprocess
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from planexec.changes import FileChange, Version
from planexec.errors import Invalid
from planexec.paths import is_in_inner_repository
from planexec.project import Project
from planexec.store.git import Git, nul_separated
from planexec.workspace.blobs import Blobs

Files = dict[str, Version | None]
"""Versions by path, where None removes the file."""

_PLAIN = 0o100644
_EXECUTABLE = 0o100755
_CONVERTING_ATTRIBUTES = ("filter", "ident", "working-tree-encoding")
_LONGEST_OUTPUT = 8_000

_BRANCHES = "refs/heads/"
_REASON = ("-m", "planexec: commit")
# What git keeps while each of these is half done. `git commit` would conclude it.
_OPERATIONS = {
    "MERGE_HEAD": "merge",
    "rebase-merge": "rebase",
    "rebase-apply": "rebase or `git am`",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
}


class Refused(Exception):
    """`git commit` failed. The message is what it and its hooks printed."""


class HeadMoved(Invalid):
    """Someone else has committed or switched branches, and that must not be taken back."""


class Repository:
    def __init__(self, project: Project, scratch: Path) -> None:
        self.project = project
        self.git = Git(project.root)
        self.base = self._head()
        """The commit on which ours will be made or, before the first, the empty tree."""
        self.blobs = Blobs(project, scratch / "store")
        self.blobs.borrow_from_repository()
        self._scratch = scratch
        self._base_files = self.git.files_in(self.base)
        self._disk = self.blobs.look_at_disk()
        self._trusts_modes = self.git.ask("config", "--type=bool", "core.fileMode") != "false"
        self._filtered: set[str] = set()

    def in_base(self, path: str) -> Version | None:
        return self._base_files.get(path)

    def staged(self) -> Files:
        """Return the files in which the user's index differs from the base."""
        return {change.path: change.new for change in self.git.staged_since(self.base)}

    def changed_between(self, old: str, new: str) -> Files:
        return {change.path: change.new for change in self.git.changes_between(old, new)}

    def cannot_hold(self, paths: Collection[str]) -> dict[str, str]:
        """Return the paths that do not belong in a commit, each with the reason."""
        new = {path for path in paths if path not in self._base_files}
        inner = {path for path in new if is_in_inner_repository(self.project.root, path)}
        ignored = {path for path in self.git.ignored(new - inner) if self._disk.status(path)}
        if ignored:
            ignored -= self.staged().keys()  # the user has added them by force
        return dict.fromkeys(sorted(inner), "in another repository") | dict.fromkeys(sorted(ignored), "ignored by git")

    def prepare_to_convert(self, paths: Collection[str]) -> None:
        """Fetch the base's versions of these files, and their attributes, in one go."""
        if not paths:
            return
        self.blobs.copy_borrowed(map(self.in_base, paths))
        fields = self.git.paths("check-attr", "-z", "--stdin", *_CONVERTING_ATTRIBUTES, stdin=nul_separated(paths))
        for path, value in zip(fields[::3], fields[2::3], strict=True):
            if value not in ("unspecified", "unset"):
                self._filtered.add(path)

    def on_disk(self, path: str) -> Version | None:
        """Return a file of the working tree as git would store it."""
        return self.convert(path, self.blobs.add_file(path, self._disk))

    def convert_change(self, change: FileChange) -> FileChange:
        """Return a change with both versions as git would store them."""
        path = change.path
        return FileChange(path, self.convert(path, change.old), self.convert(path, change.new))

    def write_entries(self, index: Git, files: Files) -> None:
        """Put these versions in an index, and their contents in the user's repository."""
        blobs = {version.blob for version in files.values() if version}
        wanted = "".join(f"{blob}\n" for blob in blobs).encode()
        with tempfile.TemporaryFile(dir=self._scratch) as pack, open(os.devnull, "wb") as nowhere:
            self.blobs.git().stream("pack-objects", "--quiet", "--stdout", "--window=0", stdin=wanted, stdout=pack)
            pack.seek(0)
            self.git.stream("unpack-objects", "-q", stdin=pack, stdout=nowhere)

        marked = [entry for entry in index.index_entries() if not entry.is_plain and files.get(entry.path)]
        no_object = "0" * len(self.base)
        removals = [f"0 {no_object}\t{path}" for path, version in files.items() if version is None]
        additions = [f"{version.mode:o} {version.blob}\t{path}" for path, version in files.items() if version]
        index.run("update-index", "--replace", "-z", "--index-info", stdin=nul_separated([*removals, *additions]))
        # A new entry has none of the old one's marks.
        _mark(index, "--skip-worktree", [entry.path for entry in marked if entry.skips_worktree])
        _mark(index, "--assume-unchanged", [entry.path for entry in marked if entry.is_assumed_unchanged])

    def commit(self, parent: str, files: Files, message: str) -> str:
        """Run `git commit` on `parent` with `files` staged, and nothing else. Return what its hooks printed."""
        index_file = self._scratch / "index"
        users_index = Path(self.git.text("rev-parse", "--path-format=absolute", "--git-path", "index"))
        if users_index.exists():
            shutil.copy2(users_index, index_file)  # with its file times, git need not read the whole tree
        index = Git(self.project.root, GIT_INDEX_FILE=str(index_file))
        index.run("read-tree", "--reset", "-i", parent)
        self.write_entries(index, files)

        self._require_head_at(parent)
        has_committed, output = self._run_git_commit(index_file, message)
        if not has_committed:
            self._require_head_at(parent)
            raise Refused(output.strip() or "A hook failed, and printed nothing.")
        return output

    def _run_git_commit(self, index_file: Path, message: str) -> tuple[bool, str]:
        """Not through `Git`: a hook or a signing program may need the terminal, and Ctrl-C must reach it."""
        log = self._scratch / "output"
        with log.open("wb") as output:  # a pipe would wait for whatever a hook leaves running
            done = subprocess.run(
                ["git", "commit", "--quiet", "--file=-"],
                cwd=self.project.root,
                env={**os.environ, "GIT_INDEX_FILE": str(index_file)},
                input=message.encode(errors="replace"),
                stdout=output,
                stderr=output,
            )
        return done.returncode == 0, log.read_bytes()[-_LONGEST_OUTPUT:].decode(errors="replace")

    def _head(self) -> str:
        return self.git.head() or self.git.text("hash-object", "-t", "tree", "--stdin")

    def _require_head_at(self, commit: str) -> None:
        if self._head() != commit:
            raise HeadMoved("Something else moved HEAD meanwhile.", "See `git log`, then `planexec commit`.")

    def convert(self, path: str, version: Version | None) -> Version | None:
        """Return a version as git would store it."""
        if version is None:
            return None
        if version.is_link:
            return Version(stat.S_IFLNK, version.blob)
        return Version(self._convert_mode(path, version.mode), self._convert_content(path, version))

    def _convert_mode(self, path: str, mode: int) -> int:
        if not self._trusts_modes:
            committed = self.in_base(path)
            mode = committed.mode if committed else _PLAIN
        return _EXECUTABLE if mode & stat.S_IXUSR else _PLAIN

    def _convert_content(self, path: str, version: Version) -> str:
        content = self.blobs.read(version)
        # As `git add` does, leave the line ends of a file that is committed with CRLF.
        may_lose_crlf = b"\r\n" in content and b"\r\n" not in self.blobs.read(self.in_base(path))
        if path not in self._filtered and not may_lose_crlf:
            return version.blob
        writing_to_scratch = Git(self.project.root, GIT_OBJECT_DIRECTORY=str(self.blobs.folder / "objects"))
        file = self._scratch / "unconverted"
        with file.open("wb") as output:
            output.writelines(self.blobs.pieces(version))
        blob = writing_to_scratch.text("hash-object", "-w", f"--path={path}", str(file))
        self.blobs.copy_borrowed([Version(_PLAIN, blob)])
        return blob


def _mark(index: Git, option: str, paths: list[str]) -> None:
    if paths:
        index.run("update-index", option, "-z", "--stdin", stdin=nul_separated(paths))


class Head(NamedTuple):
    branch: str | None
    """None when HEAD is detached."""
    commit: str | None
    """None before the first commit."""


def read_head(git: Git) -> Head:
    """Return where HEAD is. Raise Invalid if git is in the middle of something."""
    git_dir = Path(git.text("rev-parse", "--absolute-git-dir"))
    advice = "Finish or abort it, then `planexec commit`."
    for marker, operation in _OPERATIONS.items():
        if (git_dir / marker).exists():
            raise Invalid(f"A {operation} is in progress.", advice)
    if git.conflicts():
        raise Invalid("The index has unresolved conflicts.", "Resolve them, then `planexec commit`.")
    reference = git.ask("symbolic-ref", "--quiet", "HEAD")
    branch = reference.removeprefix(_BRANCHES) if reference else None
    return Head(branch, git.head())


def choose_branch(git: Git, start: Head, wanted: str | None) -> str:
    """Return the branch to commit on: the current one, or a new one that is `wanted`."""
    if wanted is None or wanted == start.branch:
        if start.branch is None:
            raise Invalid("HEAD is detached, so the commit would be on no branch.", "Add --branch NAME.")
        return start.branch
    if git.ask("check-ref-format", "--branch", wanted) != wanted:
        raise Invalid(f"{wanted!r} is not a valid name for a branch.", "Choose another.")
    if git.ask("show-ref", "--verify", _BRANCHES + wanted):
        raise Invalid(f"The branch {wanted} exists already.", "Choose another name, or switch to it first.")
    return wanted


@contextmanager
def on_branch(git: Git, start: Head, branch: str) -> Iterator[None]:
    """Put HEAD on `branch`, which is made if it is new. If the block fails, take that and its commits back."""
    reference = _BRANCHES + branch
    is_new = branch != start.branch
    if is_new and start.commit:
        git.run("update-ref", *_REASON, reference, start.commit, "")
    try:
        if is_new:
            git.run("symbolic-ref", *_REASON, "HEAD", reference)
        yield
    except HeadMoved:
        raise
    except BaseException:
        if is_new:
            _return_to(git, start)
        if is_new or start.commit is None:
            git.run("update-ref", "-d", reference)
        elif git.head() != start.commit:
            git.run("update-ref", *_REASON, reference, start.commit)
        raise


def _return_to(git: Git, start: Head) -> None:
    if start.branch:
        git.run("symbolic-ref", *_REASON, "HEAD", _BRANCHES + start.branch)
    elif start.commit:
        git.run("update-ref", *_REASON, "--no-deref", "HEAD", start.commit)
