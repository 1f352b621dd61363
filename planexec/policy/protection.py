"""Guards what `undo` could not bring back: ignored files, nested repositories and `.git`."""

import glob
import os
import re
from collections.abc import Iterable, Iterator
from itertools import pairwise, takewhile
from pathlib import Path

from planexec.policy.shell import Command, split
from planexec.store.snapshots import CACHES, is_within

_WRAPPERS = {"sudo", "env", "command", "builtin", "exec", "nohup", "nice", "time", "timeout", "xargs"}
_WRAPPERS |= {"uv", "poetry", "pdm", "npx", "run"}
_KEYWORDS = {"do", "then", "else", "if", "while", "!", "{"}
_DESTROYS = {"rm", "rmdir", "unlink", "shred", "truncate", "tee"}
_COPIES = {"cp", "mv", "ln", "install", "rsync"}
DESTRUCTIVE = _DESTROYS | _COPIES
_SHELLS = {"sh", "bash", "zsh", "dash", "eval"}
_SOUNDS_DESTRUCTIVE = re.compile(rf"\b(?:{'|'.join(DESTRUCTIVE)})\b|-delete")
_IN_PLACE = re.compile(r"(?<!\S)(?:-[a-zA-Z]*i|--in-place)")
UNKNOWN = "files that planexec cannot work out"


class Protection:
    def __init__(self, root: Path, unheld: Iterable[str]) -> None:
        self._root = root
        self._unheld = {path for path in (".git", *unheld) if not set(path.split("/")).intersection(CACHES)}
        self._holders = {str(parent) for path in self._unheld for parent in Path(path).parents}
        self._made: set[Path] = set()

    def at_risk_from_write(self, path: Path) -> str | None:
        """The protected path that a write would replace."""
        if not os.path.lexists(path):
            self._made.add(path.resolve())
        return self._protected(path)

    def at_risk_from_shell(self, line: str, cwd: Path) -> str | None:
        commands = split(line)
        if commands is None:
            return UNKNOWN if ">" in line or _SOUNDS_DESTRUCTIVE.search(line) else None
        # Where the shell can come back to an earlier folder, each folder so far may be the one.
        may_return, folders = bool(re.search(r"[()|]|popd|cd +-|cd *(?:[;&\n]|$)", line)), [cwd]
        for command in commands:
            words = _unwrapped(command.words)
            if words[:1] in (["cd"], ["pushd"]) and words[1:]:
                moved = [folder / os.path.expanduser(words[-1]) for folder in folders[-8:]]
                folders = [*folders, *moved] if may_return or not moved[-1].is_dir() else moved
            if risk := next(filter(None, (self._at_risk(command, words, folder) for folder in folders)), None):
                return risk
        return None

    def _at_risk(self, command: Command, words: list[str], cwd: Path) -> str | None:
        program, arguments = os.path.basename(words[0]) if words else "", words[1:]
        if program in _SHELLS and arguments and (risk := self.at_risk_from_shell(arguments[-1], cwd)):
            return risk
        if _hides_its_targets(command, program, arguments, cwd):
            return UNKNOWN
        targets = (*_expand(filter(None, command.writes), cwd), *_targets(program, arguments, cwd))
        return next(filter(None, map(self.at_risk_from_write, targets)), None)

    def _protected(self, path: Path) -> str | None:
        for place in (path.parent.resolve() / path.name, path.resolve()):
            if self._root.is_relative_to(place):
                return min(self._unheld, key=len)
            if not place.is_relative_to(self._root):
                continue
            relative = place.relative_to(self._root).as_posix()
            if ".git" in relative.split("/"):
                return relative
            if relative in self._holders:
                return min(inner for inner in self._unheld if inner.startswith(f"{relative}/"))
            if is_within(relative, self._unheld) and os.path.lexists(place) and place not in self._made:
                return relative
        return None


def _unwrapped(words: list[str]) -> list[str]:
    """Without the assignments, keywords and wrappers before the program."""
    for index, word in enumerate(words):
        if not (word in _WRAPPERS or word in _KEYWORDS or re.match(r"\w+=|-|[\d.]+[smh]?$|\{\}$|[%@_]$", word)):
            return words[index:]
    return []


def _hides_its_targets(command: Command, program: str, arguments: list[str], cwd: Path) -> bool:
    harms = program in DESTRUCTIVE or any(_targets(program, [*arguments, "?"], cwd))
    is_lost = "$" in cwd.name
    if (harms and (command.dynamic or is_lost or "xargs" in command.words)) or (command.writes and is_lost):
        return True
    inner = (word for word in command.words if command.substitutes and re.search(r"\$\(|`", word))
    return None in command.writes or any(map(_SOUNDS_DESTRUCTIVE.search, inner))


def _find_harms(arguments: list[str]) -> bool:
    following = list(pairwise(arguments))
    names = [name for flag, name in following if flag == "-name"]
    if names and set(names) <= {*CACHES, "*.pyc"} and not {"!", "-not"}.intersection(arguments):
        return False
    programs = {os.path.basename(program) for flag, program in following if flag.startswith(("-exec", "-ok"))}
    edits_in_place = programs & {"sed", "perl"} and _IN_PLACE.search(" ".join(arguments).partition("-exec")[2])
    return "-delete" in arguments or bool(programs & (DESTRUCTIVE | _SHELLS) or edits_in_place)


def _expand(patterns: Iterable[str], cwd: Path) -> Iterator[Path]:
    for pattern in map(os.path.expanduser, patterns):
        yield cwd / pattern
        if glob.has_magic(pattern):
            yield from (cwd / match for match in glob.glob(pattern, root_dir=cwd))


def _targets(program: str, arguments: list[str], cwd: Path) -> Iterator[Path]:
    """What a command would remove or replace."""
    operands = [argument for argument in arguments if argument and not argument.startswith("-")]
    flags = " ".join(argument for argument in arguments if argument.startswith("-"))
    if program in _DESTROYS or (program in ("sed", "perl") and _IN_PLACE.search(flags)):
        yield from _expand(operands, cwd)
    elif program in _COPIES and operands:
        *sources, destination = _expand(operands, cwd)
        yield from sources if program == "mv" else ()
        merges = re.search(r"-t|-T|--delete", flags) or any(word.endswith(("/.", "/")) for word in operands[:-1])
        if merges:
            yield from _expand(operands, cwd)
        yield from (destination / source.name for source in sources) if destination.is_dir() else [destination]
    elif program == "dd":
        yield from _expand((word[3:] for word in operands if word.startswith("of=")), cwd)
    elif program in ("curl", "wget"):
        yield from _expand(
            (name for flag, name in pairwise(arguments) if re.fullmatch(r"-\w*[oO]|--output", flag)), cwd
        )
    elif program == "find" and _find_harms(arguments):
        yield from _expand(list(takewhile(lambda word: word[:1] not in "-(!", arguments)) or ["."], cwd)
    elif program == "git" and "clean" in operands[:2] and not re.search(r"-\w*n|--dry-run", flags):
        yield cwd  # even without -x, since .gitignore may have been edited
    elif program == "git" and "stash" in operands[:2] and re.search(r"-[au]\b|--all|--include", flags):
        yield cwd
