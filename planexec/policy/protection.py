"""Guards what `undo` could not bring back: ignored files, nested repositories and `.git` itself."""

import glob
import os
import re
from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path

from planexec.paths import CACHES, is_within, parent_folders
from planexec.policy.shell import COMMAND_SUBSTITUTION, Command, split, unwrap

UNKNOWN = "files that planexec cannot work out"

_DESTROYERS = {"rm", "rmdir", "unlink", "shred", "truncate", "tee"}
_COPIERS = {"cp", "mv", "ln", "install", "rsync"}
DESTRUCTIVE = _DESTROYERS | _COPIERS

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
_STREAM_EDITORS = {"sed", "perl"}
SHELLS = {"sh", "bash", "zsh", "dash", "eval"}

_IN_PLACE_OPTION = re.compile(r"-[a-zA-Z]*i|--in-place")  # -i, -pi or -i.bak
_OUTPUT_OPTION = re.compile(r"-\w*[oO]|--output")  # -o or -sSo
_MERGING_OPTION = re.compile(r"-t|-T|--delete")
_DRY_RUN_OPTION = re.compile(r"-\w*n|--dry-run")
_STASH_UNTRACKED_OPTION = re.compile(r"-[au]\b|--all|--include")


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


def expand(patterns: Iterable[str], cwd: Path) -> list[Path]:
    """Return each pattern as a path, followed by its matches: it may or may not have been quoted."""
    paths = []
    for written in patterns:
        pattern = os.path.expanduser(written)
        paths.append(cwd / pattern)
        if glob.has_magic(pattern):
            # In the shell's order, since the last path of a `cp` is its destination.
            matches = sorted(glob.glob(pattern, root_dir=cwd))
            paths.extend(cwd / match for match in matches)
    return paths


def targets_of(program: str, arguments: list[str], cwd: Path) -> list[Path]:
    """Return the files and folders that a command would remove or replace."""
    options = [argument for argument in arguments if argument.startswith("-")]
    operands = [argument for argument in arguments if argument and not argument.startswith("-")]

    if program in _DESTROYERS:
        return expand(operands, cwd)
    if program in _STREAM_EDITORS and _edits_in_place(options):
        return expand(operands, cwd)
    if program in _COPIERS and operands:
        return _copy_targets(program, options, operands, cwd)
    if program == "dd":
        outputs = [operand.removeprefix("of=") for operand in operands if operand.startswith("of=")]
        return expand(outputs, cwd)
    if program in ("curl", "wget"):
        outputs = [value for option, value in pairwise(arguments) if _OUTPUT_OPTION.fullmatch(option)]
        return expand(outputs, cwd)
    if program == "find" and _find_destroys(arguments):
        return expand(_find_start_folders(arguments), cwd)
    if program == "git" and _git_removes_untracked_files(arguments):
        return [cwd]
    return []


def _edits_in_place(arguments: list[str]) -> bool:
    return any(_IN_PLACE_OPTION.match(argument) for argument in arguments)


def _copy_targets(program: str, options: list[str], operands: list[str], cwd: Path) -> list[Path]:
    paths = expand(operands, cwd)
    *sources, destination = paths

    targets = []
    if program == "mv":
        targets.extend(sources)

    # In `cp -t dest a` and `rsync a/ dest`, the usual rule does not say what is replaced.
    copies_contents = any(source.endswith(("/.", "/")) for source in operands[:-1])
    if copies_contents or _MERGING_OPTION.search(" ".join(options)):
        targets.extend(paths)

    if os.path.isdir(destination):
        targets.extend(destination / source.name for source in sources)
    else:
        targets.append(destination)
    return targets


def _find_destroys(arguments: list[str]) -> bool:
    if _finds_only_caches(arguments):
        return False
    if "-delete" in arguments:
        return True
    for index, (option, value) in enumerate(pairwise(arguments)):
        if not option.startswith(("-exec", "-ok")):
            continue
        program = os.path.basename(value)
        if program in DESTRUCTIVE or program in SHELLS:
            return True
        if program in _STREAM_EDITORS and _edits_in_place(arguments[index:]):
            return True
    return False


def _finds_only_caches(arguments: list[str]) -> bool:
    if "!" in arguments or "-not" in arguments:
        return False
    names_by_alternative: list[set[str]] = [set()]
    for option, value in pairwise(arguments):
        if option in ("-o", "-or"):
            names_by_alternative.append(set())
        elif option == "-name":
            names_by_alternative[-1].add(value)
    return all(names and names <= {*CACHES, "*.pyc"} for names in names_by_alternative)


def _find_start_folders(arguments: list[str]) -> list[str]:
    folders = []
    for argument in arguments:
        if not argument or argument.startswith(("-", "(", "!")):
            break
        folders.append(argument)
    return folders or ["."]


def _git_removes_untracked_files(arguments: list[str]) -> bool:
    match _skip_git_options(arguments):
        case ["clean", *rest]:
            # Even without -x, since .gitignore may have been edited.
            return not any(_DRY_RUN_OPTION.match(argument) for argument in rest)
        case ["stash", *rest]:
            return any(_STASH_UNTRACKED_OPTION.match(argument) for argument in rest)
    return False


def _skip_git_options(arguments: list[str]) -> list[str]:
    """Return git's subcommand and what follows it."""
    index = 0
    while index < len(arguments) and arguments[index].startswith("-"):
        if arguments[index] in ("-C", "-c", "--git-dir", "--work-tree"):
            index += 1  # its value goes with it
        index += 1
    return arguments[index:]
