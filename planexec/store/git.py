"""Running git."""

import os
import shlex
import subprocess
from collections.abc import Iterable
from pathlib import Path

from planexec.errors import Invalid
from planexec.project import git_root

# Set when planexec is itself started by a git hook; they would aim our commands at the user's index.
_INHERITED = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR", "GIT_PREFIX")
_USUAL_OPTIONS = ("-c", "core.fsmonitor=false", "-c", "core.quotePath=false")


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
        self._environment.update(variables)

    def run(self, *arguments: str, stdin: bytes = b"", ok: tuple[int, ...] = (0,)) -> bytes:
        """Return the command's output. Raise GitError if its exit code is not in `ok`."""
        command = ["git", *_USUAL_OPTIONS, *self._options, *arguments]
        try:
            # In a process group of its own, git is not cut short by a Ctrl-C that is meant for us.
            done = subprocess.run(
                command, cwd=self.folder, env=self._environment, input=stdin, capture_output=True, process_group=0
            )
        except FileNotFoundError as error:
            raise GitError(f"Cannot run git: {error.filename} was not found.", "Install git or restore it.") from None
        if done.returncode not in ok:
            raise self._failure(arguments[0], done.stderr)
        return done.stdout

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

    def uncommitted(self) -> list[str]:
        """Return the paths that are staged, changed, deleted or untracked."""
        entries = self.paths("status", "--porcelain", "-z", "--untracked-files=all", "--no-renames")
        return [entry[3:] for entry in entries]  # after two letters of status and a space

    def changed_since(self, commit: str) -> set[str]:
        """Return the paths that were changed after `commit`, whether or not the change is committed."""
        # Plain `git diff` would rewrite the user's index.
        committed = self.paths("diff-tree", "-r", "-z", "--name-only", commit, "HEAD", "--")
        return {*committed, *self.uncommitted()}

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
