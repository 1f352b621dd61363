"""Guards what `undo` could not bring back: ignored files, nested repositories and `.git`."""

import glob
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from planexec.policy.shell import Command, split
from planexec.store.snapshots import CACHES, is_within

_WRAPPERS = {"sudo", "env", "command", "builtin", "exec", "nohup", "nice", "time", "timeout", "xargs"}
_KEYWORDS = {"do", "then", "else", "if", "while", "!", "{"}
_DESTROYS = {"rm", "rmdir", "unlink", "shred", "truncate", "tee"}
_COPIES = {"cp", "mv", "ln", "install", "rsync"}
_SHELLS = {"sh", "bash", "zsh", "dash", "eval"}
_SOUNDS_DESTRUCTIVE = re.compile(rf"\b(?:{'|'.join(_DESTROYS | _COPIES)})\b|-delete")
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
        for command in commands:
            words = _unwrapped(command.words)
            program = os.path.basename(words[0]) if words else ""
            if program in ("cd", "pushd") and words[1:]:
                cwd = cwd / os.path.expanduser(words[-1])
            if program in _SHELLS and words[1:] and (risk := self.at_risk_from_shell(words[-1], cwd)):
                return risk
            if _hides_its_targets(command, program, cwd):
                return UNKNOWN
            for target in (*_expand(command.writes, cwd), *_targets(program, words[1:], cwd)):
                if risk := self.at_risk_from_write(target):
                    return risk
        return None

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
        if not (word in _WRAPPERS or word in _KEYWORDS or re.match(r"\w+=|-|[\d.]+[smh]?$|\{\}$", word)):
            return words[index:]
    return []


def _hides_its_targets(command: Command, program: str, cwd: Path) -> bool:
    harms = program in _DESTROYS or program in _COPIES or program in ("sed", "perl", "find", "dd")
    harms = harms and (program in _DESTROYS or any(_targets(program, [*_unwrapped(command.words)[1:], "?"], cwd)))
    if harms and (command.dynamic or "xargs" in command.words or "$" in str(cwd)):
        return True
    quoted_inside = (word for word in command.words if command.dynamic and re.search(r"\$\(|`", word))
    return any("$" in target for target in command.writes) or any(map(_SOUNDS_DESTRUCTIVE.search, quoted_inside))


def _expand(patterns: Iterable[str], cwd: Path) -> Iterator[Path]:
    for pattern in map(os.path.expanduser, patterns):
        yield cwd / pattern
        if glob.has_magic(pattern):
            yield from (cwd / match for match in glob.glob(pattern, root_dir=cwd))


def _targets(program: str, arguments: list[str], cwd: Path) -> Iterator[Path]:
    """What a command would remove or replace."""
    operands = [argument for argument in arguments if not argument.startswith("-")]
    flags = " ".join(argument for argument in arguments if argument.startswith("-"))
    if program in _DESTROYS or (program in ("sed", "perl") and re.search(r"(?<!\S)(?:-[a-zA-Z]*i|--in-place)", flags)):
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
    elif program == "find" and re.search(r"-delete|-exec|-ok", flags):
        if _SOUNDS_DESTRUCTIVE.search(" ".join(arguments)) or "-i" in arguments:
            yield from _expand(operands[:1] if arguments[0] in operands else ["."], cwd)
    elif program == "git" and (
        ("clean" in operands and re.search(r"[xX]", flags)) or ("stash" in operands and re.search(r"-a\b|--all", flags))
    ):
        yield cwd
