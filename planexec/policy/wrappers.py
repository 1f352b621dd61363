"""Finds the program that a command really runs: `rm`, in `sudo timeout 5 rm a`."""

import os
import re
from typing import NamedTuple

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


class Invocation(NamedTuple):
    program: str
    """Without its folder. Empty if the command runs nothing."""
    arguments: list[str]


def unwrap(words: list[str]) -> Invocation:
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
            return Invocation(name, words[index + 1 :])
    return Invocation("", [])
