"""The terminal. Text from users, plans and models reaches it only through `text`, and so stays text."""

import re
from collections.abc import Iterator

from rich.console import Console
from rich.text import Text

from planexec.files import REPLACEMENT, replace_surrogates

Part = str | tuple[str, str]
"""A string, or a string and its style."""

_CONTROLS = re.compile(
    r"""
    [\x00-\x08\x0b-\x1f\x7f-\x9f]   # control characters other than tab and newline
    | [\u202a-\u202e\u2066-\u2069]  # those that reverse the direction of text
    """,
    re.VERBOSE,
)
_WORD = re.compile(r"(?:`[^`]+`|\S)+")  # a `quoted command` counts as one word

out = Console(markup=False, emoji=False, highlight=False)
err = Console(markup=False, emoji=False, highlight=False, stderr=True)


def text(*parts: Part) -> Text:
    """Join the parts, replacing any character that a terminal would obey or could not show."""
    joined = Text()
    for part in parts:
        if isinstance(part, str):
            joined.append(_printable(part))
        else:
            value, style = part
            joined.append(_printable(value), style)
    return joined


def _printable(value: str) -> str:
    value = value.replace("\r\n", "\n")
    value = replace_surrogates(value)
    return _CONTROLS.sub(REPLACEMENT, value)


def say(console: Console, *parts: Part) -> None:
    """Print a message. A terminal gets it wrapped, but never inside a path or a `command`, so those can be copied."""
    message = text(*parts)
    if not console.is_terminal:
        console.print(message, soft_wrap=True)
        return
    for line in message.split(allow_blank=True):
        offsets = list(_line_breaks(line.plain, console.width))
        for piece in line.divide(offsets):
            if len(piece) > console.width:
                piece.rstrip()
            console.print(piece, soft_wrap=True)


def _line_breaks(line: str, width: int) -> Iterator[int]:
    """Yield the offset of each word that must start a new line."""
    line_start = 0
    for word in _WORD.finditer(line):
        overflows = word.end() - line_start > width
        text_before = line[line_start : word.start()]
        if overflows and text_before.strip():
            line_start = word.start()
            yield line_start
