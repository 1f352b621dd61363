"""Running git, and the questions that planexec puts to it."""

import os
import shlex
import subprocess
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import IO, NamedTuple

from msgspec import Struct

from planexec.changes import FileChange, Version
from planexec.disk import Disk
from planexec.errors import Invalid
from planexec.project import git_root

# Set when planexec is itself started by a git hook; they would aim our commands at the user's index.
_INHERITED = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR", "GIT_PREFIX")
_USUAL_OPTIONS = ("-c", "core.fsmonitor=false", "-c", "core.quotePath=false")
_SUBMODULE_MODE = 0o160000


class IndexEntry(Struct, frozen=True, gc=False):  # a large tree has them by the ten thousand
    path: str
    version: Version
    flag: str
    """As `git ls-files -v` gives it."""

    @property
    def is_plain(self) -> bool:
        """Say whether it is neither in conflict nor marked to be passed over."""
        return self.flag == "H"

    @property
    def is_in_conflict(self) -> bool:
        return self.flag in "Mm"

    @property
    def skips_worktree(self) -> bool:
        return self.flag in "Ss"

    @property
    def is_assumed_unchanged(self) -> bool:
        return self.flag.islower()


class TreeStatus(NamedTuple):
    changed: list[str]
    """The tracked files that are staged, changed or deleted."""
    untracked: list[str]
    ignored: list[str]
    """Files, and the outermost folders with a `/` at the end."""


class GitError(Invalid):
    """Git could not be started, or it failed."""


class UnsafeRepository(GitError):
    """Git refuses to open a repository that another user owns."""


class Git:
    """Runs git in `folder`, with `options` before each subcommand and `variables` in its environment."""

    def __init__(self, folder: Path, *options: str, **variables: str) -> None:
        self.folder = folder
        self._options = options
        self._environment = {name: value for name, value in os.environ.items() if name not in _INHERITED}
        self._environment["GIT_OPTIONAL_LOCKS"] = "0"  # or `git status` would rewrite the user's index
        self._environment["GIT_FLUSH"] = "0"  # or `check-ignore` would write each answer on its own
        self._environment.update(variables)

    def run(self, *arguments: str, stdin: bytes = b"", ok: tuple[int, ...] = (0,)) -> bytes:
        """Return the command's output. Raise GitError if its exit code is not in `ok`."""
        return self._run(arguments, stdin, subprocess.PIPE, ok)

    def stream(self, *arguments: str, stdin: bytes | IO[bytes], stdout: IO[bytes]) -> None:
        """Run a command whose input or output may be too large to hold in memory."""
        self._run(arguments, stdin, stdout, ok=(0,))

    def text(self, *arguments: str, stdin: bytes = b"") -> str:
        """Return the command's output as text, without its last line end."""
        output = self.run(*arguments, stdin=stdin)
        return os.fsdecode(output).removesuffix("\n")

    def ask(self, *arguments: str) -> str | None:
        """Return the answer to a question, or None if git has none. A refusal to look is still an error."""
        try:
            return self.text(*arguments)
        except UnsafeRepository:
            raise
        except GitError:
            return None

    def paths(self, *arguments: str, stdin: bytes = b"", ok: tuple[int, ...] = (0,)) -> list[str]:
        """Return the entries that a command given `-z` prints."""
        output = self.run(*arguments, stdin=stdin, ok=ok)
        return os.fsdecode(output).split("\0")[:-1]

    def head(self) -> str | None:
        """Return the commit that is checked out, or None if there is none yet."""
        return self.ask("rev-parse", "--verify", "--quiet", "HEAD")

    def tracked(self) -> set[str]:
        """Return the paths in the index."""
        return set(self.paths("ls-files", "-z"))

    def not_ignored(self) -> list[str]:
        """Return the tracked and the untracked files. Another repository in this one is a single path."""
        return self.paths("ls-files", "-z", "--cached", "--others", "--exclude-standard")

    def index_entries(self) -> list[IndexEntry]:
        """Return the entries of the index. A file that is in conflict has several."""
        entries = []
        for line in self.paths("ls-files", "-z", "--stage", "-v"):
            header, _, path = line.partition("\t")
            flag, mode, blob, _stage = header.split()
            entries.append(IndexEntry(path, Version(int(mode, 8), blob), flag))
        return entries

    def conflicts(self) -> list[str]:
        """Return the paths whose merge is not resolved."""
        return sorted({entry.path for entry in self.index_entries() if entry.is_in_conflict})

    def files_in(self, commit: str) -> dict[str, Version]:
        """Return the files and submodules of a commit or a tree."""
        files = {}
        for line in self.paths("ls-tree", "-r", "-z", commit):
            header, _, path = line.partition("\t")
            mode, _kind, blob = header.split()
            files[path] = Version(int(mode, 8), blob)
        return files

    def changes_between(self, old: str, new: str) -> list[FileChange]:
        """Return how two commits or trees differ."""
        return self._raw_diff("diff-tree", "-r", old, new)

    def staged_since(self, commit: str) -> list[FileChange]:
        """Return how the index differs from a commit."""
        return self._raw_diff("diff-index", "--cached", "--ita-invisible-in-index", commit)

    def touched(self) -> dict[str, Version]:
        """Return the index's version of each file that may differ on disk."""
        changes = self._raw_diff("diff-files", "--ignore-submodules=all")
        return {change.path: change.old for change in changes if change.old}

    def status(self, *options: str) -> TreeStatus:
        status = TreeStatus([], [], [])
        lists = {"??": status.untracked, "!!": status.ignored}
        for entry in self.paths("status", "--porcelain", "-z", "--untracked-files=all", "--no-renames", *options):
            letters = entry[:2]
            lists.get(letters, status.changed).append(entry[3:])
        return status

    def uncommitted(self) -> list[str]:
        """Return the paths that are staged, changed, deleted or untracked."""
        status = self.status()
        return [*status.changed, *status.untracked]

    def changed_since(self, commit: str) -> set[str]:
        """Return the paths that were changed after `commit`, whether or not the change is committed."""
        # Plain `git diff` would rewrite the user's index.
        committed = [change.path for change in self.changes_between(commit, "HEAD")]
        return {*committed, *self.uncommitted()}

    def ignored(self, paths: Collection[str]) -> set[str]:
        """Return the paths that match a rule for ignoring, whether or not they are there or tracked."""
        # Git gives up at a path that leads through a link.
        disk = Disk(str(self.folder))
        # The prefix keeps git from reading a leading colon as magic.
        asked = [f"./{path}" for path in paths if not disk.is_behind_link(path)]
        if not asked:
            return set()
        found = self.paths("check-ignore", "--no-index", "-z", "--stdin", stdin=nul_separated(asked), ok=(0, 1))
        return {path.removeprefix("./") for path in found}

    def _raw_diff(self, command: str, *arguments: str) -> list[FileChange]:
        fields = self.paths(command, "-z", "--raw", "--no-abbrev", "--no-renames", *arguments, "--")
        changes = []
        for header, path in zip(fields[::2], fields[1::2], strict=True):
            old_mode, new_mode, old_blob, new_blob, _letter = header.removeprefix(":").split()
            changes.append(FileChange(path, _version(old_mode, old_blob), _version(new_mode, new_blob)))
        return changes

    def _run(
        self, arguments: tuple[str, ...], stdin: bytes | IO[bytes], stdout: int | IO[bytes], ok: tuple[int, ...]
    ) -> bytes:
        command = ["git", *_USUAL_OPTIONS, *self._options, *arguments]
        try:
            done = subprocess.run(
                command,
                cwd=self.folder,
                env=self._environment,
                input=stdin if isinstance(stdin, bytes) else None,
                stdin=None if isinstance(stdin, bytes) else stdin,
                stdout=stdout,
                stderr=subprocess.PIPE,
                process_group=0,  # so that git is not cut short by a Ctrl-C that is meant for us
            )
        except FileNotFoundError as error:
            raise GitError(f"Cannot run git: {error.filename} was not found.", "Install git or restore it.") from None
        if done.returncode not in ok:
            raise self._failure(arguments[0], done.stderr)
        return done.stdout

    def _failure(self, subcommand: str, stderr: bytes) -> GitError:
        complaint = stderr.decode(errors="replace").strip()
        # The complaint is translated, but the command that it suggests is not.
        if "--add safe.directory" in complaint:
            repository = git_root(self.folder) or self.folder
            remedy = shlex.join(["git", "config", "--global", "--add", "safe.directory", str(repository)])
            cause = f"Git refuses to open {repository}, because another user owns it."
            return UnsafeRepository(cause, f"If you trust it, run `{remedy}`.")
        cause = f"`git {subcommand}` failed in {self.folder}: {complaint}"
        return GitError(cause, "Mend that, and run the command again.")


def nul_separated(items: Iterable[str]) -> bytes:
    """Return `items` as the input of a command given `-z --stdin`."""
    return os.fsencode("".join(f"{item}\0" for item in items))


def is_submodule(version: Version | None) -> bool:
    return version is not None and version.mode == _SUBMODULE_MODE


def _version(git_mode: str, blob: str) -> Version | None:
    mode = int(git_mode, 8)
    return Version(mode, blob) if mode else None
