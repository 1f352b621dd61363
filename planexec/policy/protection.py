"""Guards what `undo` could not bring back: ignored files, nested repositories and `.git`."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from planexec.paths import CACHES, is_within, parent_folders
from planexec.policy.shell import COMMAND_SUBSTITUTION, Command, split
from planexec.policy.targets import DESTRUCTIVE, SHELLS, expand, targets_of
from planexec.policy.wrappers import unwrap

UNKNOWN = "files that planexec cannot work out"

_SOUNDS_DESTRUCTIVE = re.compile(rf"\b(?:{'|'.join(DESTRUCTIVE)})\b|-delete")
_MAY_UNDO_A_CD = re.compile(
    r"""
      [()|]                 # a subshell
    | popd
    | cd[ ]+-
    | cd[ ]*(?:[;&\n]|$)    # cd with no folder
    """,
    re.VERBOSE,
)
_MAX_FOLDERS_FOLLOWED = 8
"""Without a limit, each `cd` would double the folders that the shell may be in."""


class Protection:
    """Says which protected path, if any, a write or a shell line puts at risk.

    `protected` and `made` are files or folders, as paths from `root`. What the run itself `made`, with all that is
    inside it, is free to change even under a protected folder. The repository's own `.git` never is.
    """

    def __init__(self, root: Path, protected: Iterable[str], made: Iterable[str] = ()) -> None:
        self._root = root
        self._made = set(made)
        self._protected = {".git"}
        for path in protected:
            if not _is_in_a_cache(path) and not is_within(path, self._made):
                self._protected.add(path)

        self._parents_of_protected: set[str] = set()
        for path in self._protected:
            self._parents_of_protected.update(parent_folders(path))

        self._new_files: set[Path] = set()
        """Those that did not exist when a tool call first wrote them."""

    def at_risk_from_write(self, path: Path) -> str | None:
        """Return the protected path that a write would replace, if any. A new file is the run's from then on."""
        try:
            # Removing a link and writing through it touch different files, so both count.
            itself = Path(os.path.realpath(path.parent), path.name)
            linked = Path(os.path.realpath(path))
        except ValueError:  # a NUL, or a character that no file name can hold
            return UNKNOWN
        if not os.path.lexists(path):
            self._new_files.add(linked)
        return self._protected_at(itself) or self._protected_at(linked)

    def at_risk_from_shell(self, line: str, cwd: Path) -> str | None:
        """Return a protected path that the line could remove or replace, or UNKNOWN if it hides its targets."""
        try:
            return self._at_risk_from_line(line, cwd)
        except (ValueError, RecursionError):  # an impossible name, or a glob or an `eval` nested without end
            return UNKNOWN

    def _at_risk_from_line(self, line: str, cwd: Path) -> str | None:
        commands = split(line)
        if commands is None:
            if ">" in line or _SOUNDS_DESTRUCTIVE.search(line):
                return UNKNOWN
            return None

        may_undo_a_cd = bool(_MAY_UNDO_A_CD.search(line))
        folders = [cwd]
        for command in commands:
            folders = _folders_after(command, folders, may_undo_a_cd)
            for folder in folders:
                risk = self._at_risk_from_command(command, folder)
                if risk:
                    return risk
        return None

    def _at_risk_from_command(self, command: Command, cwd: Path) -> str | None:
        program, arguments = unwrap(command.words)
        for script in _inner_scripts(program, arguments):
            risk = self._at_risk_from_line(script, cwd)
            if risk:
                return risk
        if _hides_its_targets(command, cwd):
            return UNKNOWN

        redirected_to = [name for name in command.writes if name]
        for target in expand(redirected_to, cwd) + targets_of(program, arguments, cwd):
            risk = self.at_risk_from_write(target)
            if risk:
                return risk
        return None

    def _protected_at(self, path: Path) -> str | None:
        """Return the protected path that `path` is, holds or lies in."""
        if self._root.is_relative_to(path):
            return min(self._protected, key=len)
        if not path.is_relative_to(self._root):
            return None

        relative = path.relative_to(self._root).as_posix()
        parts = relative.split("/")
        if parts[0] != ".git" and is_within(relative, self._made):
            return None
        if ".git" in parts:
            return relative
        if relative in self._parents_of_protected:
            return min(inner for inner in self._protected if inner.startswith(f"{relative}/"))

        was_there_before = os.path.lexists(path) and path not in self._new_files
        if was_there_before and is_within(relative, self._protected):
            return relative
        return None


def _is_in_a_cache(path: str) -> bool:
    return any(part in CACHES for part in path.split("/"))


def _folders_after(command: Command, folders: list[Path], may_undo_a_cd: bool) -> list[Path]:
    """Return every folder that the shell may be in after the command, given those that it may be in before."""
    program, arguments = unwrap(command.words)
    if program not in ("cd", "pushd") or not arguments:
        return folders
    destination = os.path.expanduser(arguments[-1])
    entered = [folder / destination for folder in folders[-_MAX_FOLDERS_FOLLOWED:]]
    may_fail = not os.path.isdir(entered[-1])
    if may_undo_a_cd or may_fail:
        return folders + entered
    return entered


def _inner_scripts(program: str, arguments: list[str]) -> list[str]:
    """Return the text that a command may hand to a shell."""
    if program == "eval":
        return [" ".join(arguments)]
    if program in SHELLS:
        return arguments
    return []


def _hides_its_targets(command: Command, cwd: Path) -> bool:
    """Return whether the command could destroy files whose names are known only once it runs."""
    if None in command.writes:
        return True
    if command.substitutes and any(_substitutes_something_destructive(word) for word in command.words):
        return True

    folder_is_unknown = "$" in cwd.name  # after `cd $somewhere`
    if folder_is_unknown and command.writes:
        return True
    operands_are_unknown = command.dynamic or any(os.path.basename(word) == "xargs" for word in command.words)
    if not folder_is_unknown and not operands_are_unknown:
        return False

    program, arguments = unwrap(command.words)
    # The added operand stands for the unknown ones.
    return program in DESTRUCTIVE or bool(targets_of(program, [*arguments, "unknown"], cwd))


def _substitutes_something_destructive(word: str) -> bool:
    return bool(COMMAND_SUBSTITUTION.search(word) and _SOUNDS_DESTRUCTIVE.search(word))
