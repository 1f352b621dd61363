"""Which paths the usual programs remove or overwrite, going by their arguments."""

import glob
import os
import re
from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path

from planexec.paths import CACHES

_DESTROYERS = {"rm", "rmdir", "unlink", "shred", "truncate", "tee"}
_COPIERS = {"cp", "mv", "ln", "install", "rsync"}
_STREAM_EDITORS = {"sed", "perl"}
DESTRUCTIVE = _DESTROYERS | _COPIERS
SHELLS = {"sh", "bash", "zsh", "dash", "eval"}

_IN_PLACE_OPTION = re.compile(r"-[a-zA-Z]*i|--in-place")  # -i, -pi or -i.bak
_OUTPUT_OPTION = re.compile(r"-\w*[oO]|--output")  # -o or -sSo
_MERGING_OPTION = re.compile(r"-t|-T|--delete")
_DRY_RUN_OPTION = re.compile(r"-\w*n|--dry-run")
_STASH_UNTRACKED_OPTION = re.compile(r"-[au]\b|--all|--include")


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
    names = {value for option, value in pairwise(arguments) if option == "-name"}
    is_negated = "!" in arguments or "-not" in arguments
    if not names or is_negated:
        return False
    return names <= {*CACHES, "*.pyc"}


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
