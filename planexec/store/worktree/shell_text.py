"""Editing what a shell command says, whatever quoting it says it in."""

import re
import shlex
from collections.abc import Callable, Iterator
from typing import NamedTuple

_WORD_SEPARATORS = " \t\n;&|<>()`"
_SPECIAL_IN_DOUBLE_QUOTES = '$`"\\'
# What comes before a command that is itself an argument, such as `bash -lc `.
_BEFORE_INNER_COMMAND = re.compile(r"\b(?:ba|da|k|z)?sh(?: +-\w+)* +-\w*c +")


class Edit(NamedTuple):
    """Put `new` in the place of the characters from `start` up to `end`."""

    start: int
    end: int
    new: str


class _Character(NamedTuple):
    value: str
    start: int
    end: int
    quote: str
    """The quote mark that it stands between, if any."""

    @property
    def ends_word(self) -> bool:
        is_escaped = self.end - self.start > 1
        return self.value in _WORD_SEPARATORS and not self.quote and not is_escaped


class Unquoted:
    """A command with its quote marks and backslashes taken away."""

    def __init__(self, command: str) -> None:
        self._characters = list(_read_characters(command))
        self.text = "".join(character.value for character in self._characters)

    def word_end(self, position: int) -> int:
        """Return where the shell word that goes through `position` ends."""
        while position < len(self.text) and not self._characters[position].ends_word:
            position += 1
        return position

    def quoted(self, edit: Edit) -> Edit:
        """Turn an edit of `text` into one of the command."""
        last = self._characters[edit.end - 1]
        if edit.start == edit.end:
            return Edit(last.end, last.end, _escape(edit.new, last.quote))
        first = self._characters[edit.start]
        new = _escape(edit.new, first.quote)
        if first.quote != last.quote:
            new += first.quote + last.quote  # close the one and open the other, as the replaced text did
        return Edit(first.start, last.end, new)


EditFinder = Callable[[Unquoted], Iterator[Edit]]


def edit_command(command: str, find_edits: EditFinder) -> str:
    """Return `command` with the edits made that `find_edits` asks for in its unquoted text."""
    for edit in sorted(_quoted_edits(command, find_edits), reverse=True):
        command = command[: edit.start] + edit.new + command[edit.end :]
    return command


def _quoted_edits(command: str, find_edits: EditFinder) -> list[Edit]:
    unquoted = Unquoted(command)
    edits = list(find_edits(unquoted))
    for shell in _BEFORE_INNER_COMMAND.finditer(unquoted.text):
        # The argument of `sh -c` is read twice, so an edit in it is quoted twice.
        start = shell.end()
        end = unquoted.word_end(start)
        edits = [edit for edit in edits if not start < edit.end <= end]
        for inner in _quoted_edits(unquoted.text[start:end], find_edits):
            edits.append(Edit(start + inner.start, start + inner.end, inner.new))
    return [unquoted.quoted(edit) for edit in edits]


def _read_characters(command: str) -> Iterator[_Character]:
    quote = ""
    outer_quotes = []  # quoting starts afresh inside $(...)
    position = 0
    while position < len(command):
        value = command[position]
        following = command[position + 1 : position + 2]
        if value == "\\" and _can_escape(following, quote):
            yield _Character(following, position, position + 2, quote)
            position += 2
            continue
        if value == quote:
            quote = ""
        elif value in "'\"" and not quote:
            quote = value
        else:
            yield _Character(value, position, position + 1, quote)
            opens_substitution = quote == '"' and command.endswith("$(", 0, position + 1)
            if value == "(" and (not quote or opens_substitution):
                outer_quotes.append(quote)
                quote = ""
            elif value == ")" and not quote and outer_quotes:
                quote = outer_quotes.pop()
        position += 1


def _can_escape(character: str, quote: str) -> bool:
    """Return whether a backslash before `character` escapes it."""
    if not character or quote == "'":
        return False
    return not quote or character in _SPECIAL_IN_DOUBLE_QUOTES


def _escape(text: str, quote: str) -> str:
    if quote == "'":
        return text.replace("'", "'\\''")
    if quote == '"':
        return re.sub(f"[{re.escape(_SPECIAL_IN_DOUBLE_QUOTES)}]", r"\\\g<0>", text)
    return shlex.quote(text)
