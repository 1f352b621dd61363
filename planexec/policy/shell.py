"""Splits a shell line into simple commands, enough to say what it could touch."""

import re
import shlex
from dataclasses import dataclass, field

_WORD = r"""(?:[^\s;&|<>()'"\\`]|\\.|'[^']*'|"(?:[^"\\]|\\.)*")+"""
_TOKEN = re.compile(
    rf"[ \t]+|\\\n|(?P<comment>#[^\n]*)|(?P<copy>\d?>&[\d-](?![^\s;&|)]))|(?P<write>(?:\d|&)?>[>|&]?|\d?<>)"
    rf"|(?P<heredoc><<(?!<)-?)|(?P<read><<<|<)|(?P<separator>[;&|]+|\n)|(?P<nesting>[()`])|(?P<word>{_WORD})",
    re.DOTALL,
)
_LITERAL = re.compile(r"""\\.|'[^']*'|("(?:[^"\\]|\\.)*")""", re.DOTALL)
_EXPANDS = re.compile(r"""\$[^\s"|)/?]|\$$|`|\{[^{}]*(?:,|\.\.)[^{}]*\}""")


@dataclass
class Command:
    words: list[str] = field(default_factory=list)
    writes: list[str | None] = field(default_factory=list)
    """Where its output goes; None where a variable says."""
    dynamic: bool = False
    """A variable, a brace or a substitution decides some of it."""
    substitutes: bool = False
    """It holds a command of its own, which may not be listed."""


def _expands(word: str) -> bool:
    """Single quotes and backslashes make text literal; double quotes do not."""
    return bool(_EXPANDS.search(_LITERAL.sub(lambda found: re.sub(r"\\.|[{}]", "_", found[1] or "_"), word)))


def _unquoted(word: str) -> str:
    return "".join(shlex.split(word.replace("\\\n", "")))


def split(line: str) -> list[Command] | None:
    """None when the line is beyond this reader, which callers must take as the worst case."""
    commands, position, redirect = [Command()], 0, None
    heredocs: list[str] = []
    while position < len(line):
        if not (token := _TOKEN.match(line, position)):
            return None
        position, current = token.end(), commands[-1]
        match token.lastgroup:
            case "word":
                current.dynamic |= (expands := _expands(token[0]))
                current.substitutes |= expands and bool(re.search(r"\$[({\[]|`", token[0]))
                if redirect == "heredoc":
                    heredocs.append(token[0])
                elif redirect == "write":
                    current.writes.append(None if expands else _unquoted(token[0]))
                elif not redirect:
                    current.words.append(_unquoted(token[0]))
                redirect = None
            case "write" | "read" | "heredoc":
                redirect = token.lastgroup
            case "separator":
                while token[0] == "\n" and heredocs:
                    word = heredocs.pop(0)
                    end = re.compile(rf"^\t*{re.escape(_unquoted(word))}$|\Z", re.MULTILINE).search(line, position)
                    assert end
                    is_literal = word != _unquoted(word)
                    current.substitutes |= not is_literal and bool(re.search(r"\$\(|`", line[position : end.start()]))
                    position = end.end()
                commands.append(Command())
            case "nesting":
                is_subshell = token[0] == ")" or (token[0] == "(" and not (current.words or redirect))
                current.substitutes |= not is_subshell
                commands.append(Command())
    for command in commands:
        command.dynamic |= command.substitutes
        command.writes = [target for target in command.writes if target != "/dev/null"]
    return [command for command in commands if command.words or command.writes or command.dynamic]
