"""Splits a shell line into simple commands and finds the program of each, enough to say what it could touch."""

import os
import re
from typing import NamedTuple

from msgspec import Struct

_TOKEN = re.compile(
    r"""
      [ \t]+ | \\\n                              # blanks, and a continued line
    | \#[^\n]*                                   # a comment
    | \d?>&[\d-](?![^\s;&|)])                    # 2>&1, which names no file
    | (?P<write> (?:\d|&)?>[>|&]? | \d?<> )
    | (?P<heredoc> <<(?!<)-? )
    | (?P<read> <<< | < )
    | (?P<separator> [;&|]+ | \n )
    | (?P<nesting> [()`] )
    | (?P<word> (?: [^\s;&|<>()'"\\`] | \\. | '[^']*' | "(?:[^"\\]|\\.)*" )+ )
    """,
    re.VERBOSE | re.DOTALL,
)
_QUOTED = re.compile(
    r"""
      \\(?P<escaped>.)
    | '(?P<single>[^']*)'
    | "(?P<double>(?:[^"\\]|\\.)*)"
    """,
    re.VERBOSE | re.DOTALL,
)
_EXPANSION = re.compile(
    r"""
      \$[^\s"|)/?] | \$$            # $name, ${name}, or the $ of $(command)
    | `
    | \{[^{}]*(?:,|\.\.)[^{}]*\}    # {a,b} or {1..9}
    """,
    re.VERBOSE,
)
_LITERAL_IN_DOUBLE_QUOTES = re.compile(r"\\.|[{}]")
_ESCAPE_IN_DOUBLE_QUOTES = re.compile(r'\\\n|\\([$`"\\])')
_CAN_HOLD_A_COMMAND = re.compile(r"\$[({\[]|`")  # $(a), ${a:=$(b)}, $[a] or `a`
COMMAND_SUBSTITUTION = re.compile(r"\$\(|`")

_KEYWORDS = {"do", "then", "else", "elif", "if", "while", "until", "!", "{"}

# Each wrapper, with its options that take the next word as their value.
_WRAPPERS: dict[str, tuple[str, ...]] = {
    "builtin": (),
    "command": (),
    "env": ("-u", "--unset"),
    "exec": ("-a",),
    "nice": (),
    "nohup": (),
    "npx": ("-p", "--package"),
    "pdm": (),
    "poetry": (),
    "run": ("-p", "--python", "--with", "--extra", "--group", "--package", "--project", "--env-file"),  # of `uv run`
    "sudo": ("-u", "--user", "-g", "--group"),
    "time": ("-f", "--format"),
    "timeout": ("-s", "--signal"),
    "uv": (),
    "xargs": ("-I", "-E", "-a", "-d"),
}
_NEVER_A_PROGRAM = re.compile(
    r"""
      \w+=                  # an assignment
    | -                     # an option
    | [\d.]+[smhd]?$        # a count or a duration
    | (?:\{\}|[%@_])$       # a placeholder of xargs
    """,
    re.VERBOSE,
)


class Command(Struct):
    words: list[str] = []
    writes: list[str | None] = []
    """Where its output goes; None where a variable says."""
    dynamic: bool = False
    """A variable, a brace or a substitution decides some of it."""
    substitutes: bool = False
    """It holds a command of its own, which may not be listed."""

    def mark_substitution(self) -> None:
        self.substitutes = True
        self.dynamic = True


def split(line: str) -> list[Command] | None:
    """Return the line's commands, or None if it cannot be read, which callers must take as the worst case."""
    if "\0" in line:
        return None  # some shells drop a NUL, and others stop at it
    return _Parser(line).parse()


class _Parser:
    def __init__(self, line: str) -> None:
        self._line = line
        self._position = 0
        self._commands = [Command()]
        self._redirect: str | None = None
        """The kind of redirection that the next word belongs to."""
        self._heredoc_delimiters: list[str] = []
        """Of the here-documents whose text starts on the next line."""

    def parse(self) -> list[Command] | None:
        while self._position < len(self._line):
            token = _TOKEN.match(self._line, self._position)
            if not token:
                return None
            self._position = token.end()
            match token.lastgroup:
                case "word":
                    self._add_word(token[0])
                case "write" | "read" | "heredoc":
                    self._redirect = token.lastgroup
                case "separator":
                    self._end_command(token[0])
                case "nesting":
                    self._nest(token[0])
        return [command for command in self._commands if command.words or command.writes or command.dynamic]

    def _add_word(self, word: str) -> None:
        command = self._commands[-1]
        text = _unquote(word)
        expands = _expands(word)
        if expands:
            command.dynamic = True
            if _CAN_HOLD_A_COMMAND.search(word):
                command.mark_substitution()

        match self._redirect:
            case None:
                command.words.append(text)
            case "heredoc":
                self._heredoc_delimiters.append(word)
            case "write" if expands:
                command.writes.append(None)
            case "write" if text != "/dev/null":
                command.writes.append(text)
        self._redirect = None

    def _end_command(self, separator: str) -> None:
        if separator == "\n":
            for delimiter in self._heredoc_delimiters:
                self._skip_heredoc(delimiter)
            self._heredoc_delimiters.clear()
        self._commands.append(Command())

    def _skip_heredoc(self, delimiter: str) -> None:
        end_word = _unquote(delimiter)
        closing_line = re.compile(rf"^\t*{re.escape(end_word)}$|\Z", re.MULTILINE)
        end = closing_line.search(self._line, self._position)
        assert end, "the end of the text always matches"
        body = self._line[self._position : end.start()]
        self._position = end.end()

        is_quoted = delimiter != end_word  # the text of <<'EOF' is literal
        if not is_quoted and COMMAND_SUBSTITUTION.search(body):
            self._commands[-1].mark_substitution()

    def _nest(self, bracket: str) -> None:
        command = self._commands[-1]
        opens_subshell = bracket == "(" and not command.words and not self._redirect
        if bracket != ")" and not opens_subshell:
            command.mark_substitution()
        self._commands.append(Command())


def _expands(word: str) -> bool:
    """Return whether the shell would expand some part of the word."""
    masked = _QUOTED.sub(_mask_literal_text, word)
    return bool(_EXPANSION.search(masked))


def _mask_literal_text(quoted: re.Match[str]) -> str:
    # Single quotes and backslashes make text literal; double quotes do not.
    if quoted["double"] is None:
        return "_"
    return _LITERAL_IN_DOUBLE_QUOTES.sub("_", quoted[0])


def _unquote(word: str) -> str:
    return _QUOTED.sub(_text_inside, word)


def _text_inside(quoted: re.Match[str]) -> str:
    if quoted["single"] is not None:
        return quoted["single"]
    if quoted["double"] is not None:
        return _ESCAPE_IN_DOUBLE_QUOTES.sub(r"\1", quoted["double"])
    if quoted["escaped"] == "\n":
        return ""
    return quoted["escaped"]


class Unwrapped(NamedTuple):
    program: str
    """Without its folder. Empty if the command runs nothing."""
    arguments: list[str]


def unwrap(words: list[str]) -> Unwrapped:
    """Return the program and its arguments, without the assignments, keywords and wrappers before them."""
    options_with_values: tuple[str, ...] = ()
    is_value = False
    for index, word in enumerate(words):
        name = os.path.basename(word)
        if is_value:
            is_value = False
        elif word in _KEYWORDS or _NEVER_A_PROGRAM.match(word):
            is_value = word in options_with_values
        elif name in _WRAPPERS:
            options_with_values = _WRAPPERS[name]
        else:
            return Unwrapped(name, words[index + 1 :])
    return Unwrapped("", [])
