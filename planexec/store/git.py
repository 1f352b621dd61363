"""Running git."""

import os
import subprocess
from collections.abc import Iterable
from pathlib import Path

from planexec.errors import Invalid

# Set when planexec is itself started by a git hook; they would aim our commands at the user's index.
_INHERITED = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR", "GIT_PREFIX")


class GitError(Invalid):
    pass


class Git:
    def __init__(self, folder: Path, *options: str, **variables: str) -> None:
        self.folder, self._options = folder, options
        self._environment = {name: value for name, value in os.environ.items() if name not in _INHERITED}
        self._environment |= {"GIT_OPTIONAL_LOCKS": "0", **variables}

    def run(self, *arguments: str, stdin: bytes = b"", ok: tuple[int, ...] = (0,)) -> bytes:
        command = ["git", "-c", "core.fsmonitor=false", "-c", "core.quotePath=false", *self._options, *arguments]
        try:
            done = subprocess.run(
                command, cwd=self.folder, env=self._environment, input=stdin, capture_output=True, process_group=0
            )
        except FileNotFoundError as error:
            raise GitError(f"Cannot run git: {error.filename} was not found.", "Install git or restore it.") from None
        if done.returncode not in ok:
            cause = f"`git {arguments[0]}` failed in {self.folder}: {done.stderr.decode(errors='replace').strip()}"
            raise GitError(cause, "Mend that, and run the command again.")
        return done.stdout

    def text(self, *arguments: str) -> str:
        return os.fsdecode(self.run(*arguments)).removesuffix("\n")

    def ask(self, *arguments: str) -> str | None:
        """The answer to a question that may have none."""
        try:
            return self.text(*arguments)
        except GitError:
            return None

    def paths(self, *arguments: str, stdin: bytes = b"", ok: tuple[int, ...] = (0,)) -> list[str]:
        """For commands given `-z`."""
        return os.fsdecode(self.run(*arguments, stdin=stdin, ok=ok)).split("\0")[:-1]

    def head(self) -> str | None:
        return self.ask("rev-parse", "--verify", "--quiet", "HEAD")

    def uncommitted(self) -> list[str]:
        return [entry[3:] for entry in self.paths("status", "--porcelain", "-z", "-uall", "--no-renames")]

    def changed_since(self, commit: str) -> set[str]:
        """Committed since, or not committed yet. Plain `git diff` would rewrite the user's index."""
        committed = self.paths("diff-tree", "-r", "-z", "--name-only", commit, "HEAD", "--")
        return {*committed, *self.uncommitted()}


def nul_separated(items: Iterable[str]) -> bytes:
    return os.fsencode("".join(f"{item}\0" for item in items))
