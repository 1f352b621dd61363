"""Splits a shell line into simple commands, enough to say what it could touch."""

import re
import shlex
from dataclasses import dataclass, field

_WORD = r"""(?:[^\s;&|<>()'"\\`]|\\.|'[^']*'|"(?:[^"\\]|\\.)*")+"""
_TOKEN = re.compile(
    rf"[ \t]+|\\\n|(?P<comment>#[^\n]*)|(?P<copy>\d?>&[\d-](?![^\s;&|)]))|(?P<write>(?:\d|&)?>[>|&]?|\d?<>)"
    rf"|(?P<read><{{1,3}})|(?P<separator>[;&|\n]+)|(?P<nesting>[()`])|(?P<word>{_WORD})",
    re.DOTALL,
)
_HEREDOC = re.compile(r"""<<-?\s*(['"]?)(\w+)\1([^\n]*)\n(.*?\n)??\t*\2(?=\n|$)""", re.DOTALL)
_LITERAL = re.compile(r"""\\.|'[^']*'|("(?:[^"\\]|\\.)*")""", re.DOTALL)
_EXPANDS = re.compile(r"""\$[^\s"|)/]|\$$|`|\{[^{}]*(?:,|\.\.)[^{}]*\}""")


@dataclass
class Command:
    words: list[str] = field(default_factory=list)
    writes: list[str] = field(default_factory=list)
    dynamic: bool = False
    """A variable or a substitution decides some of it."""


def _expands(word: str) -> bool:
    """Single quotes and backslashes make text literal; double quotes do not."""
    return bool(_EXPANDS.search(_LITERAL.sub(lambda found: re.sub(r"\\.|[{}]", "_", found[1] or "_"), word)))


def split(line: str) -> list[Command] | None:
    """None when the line is beyond this reader, which callers must take as the worst case."""
    hidden = any(not found[1] and re.search(r"\$\(|`", found[4] or "") for found in _HEREDOC.finditer(line))
    line = _HEREDOC.sub(r"\3", line)
    commands, position, redirect = [Command(dynamic=hidden)], 0, None
    while position < len(line):
        if not (token := _TOKEN.match(line, position)):
            return None
        position, current = token.end(), commands[-1]
        match token.lastgroup:
            case "word":
                current.dynamic |= _expands(token[0])
                if redirect != "read":
                    (current.writes if redirect else current.words).append("".join(shlex.split(token[0])))
                redirect = None
            case "write" | "read":
                redirect = token.lastgroup
            case "separator":
                commands.append(Command())
            case "nesting":
                current.dynamic = True
                commands.append(Command())
    for command in commands:
        command.writes = [target for target in command.writes if target != "/dev/null"]
    return [command for command in commands if command.words or command.writes or command.dynamic]
