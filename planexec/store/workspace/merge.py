"""Takes the run's changes out of a file that someone else may have changed too."""

import io
import re
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from planexec.changes import FileChange, Version
from planexec.store.workspace.blobs import Blobs

_HUNK_HEADER = re.compile(rb"^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@", re.MULTILINE)


class Reverted(NamedTuple):
    version: Version | None
    is_clean: bool
    """False where both changed the same lines. Those then stay as the other left them."""


class _Hunk(NamedTuple):
    """The lines from `start` up to `end` give way to `lines`."""

    start: int
    end: int
    lines: tuple[bytes, ...]

    def overlaps(self, other: "_Hunk") -> bool:
        return self.start < other.end and other.start < self.end


def by_file(changes: Iterable[FileChange]) -> dict[str, list[FileChange]]:
    """Group changes by path, and join those between which nobody else touched the file."""
    histories: dict[str, list[FileChange]] = defaultdict(list)
    for change in changes:
        history = histories[change.path]
        if history and history[-1].new == change.old:
            change = FileChange(change.path, history.pop().old, change.new)
        if change.old != change.new:
            history.append(change)
    return {path: history for path, history in sorted(histories.items()) if history}


def revert(blobs: Blobs, history: list[FileChange], current: Version | None) -> Reverted:
    """Return `current` without the changes in one file's history, and with all that others did to it."""
    is_clean = True
    for change in reversed(history):
        current, was_clean = _revert_one(blobs, change, current)
        is_clean = is_clean and was_clean
    return Reverted(current, is_clean)


def net_changes(blobs: Blobs, changes: Iterable[FileChange]) -> list[FileChange]:
    """Return one change for each file, with others' edits on both of its sides so that they do not show."""
    net = []
    for path, history in by_file(changes).items():
        new = history[-1].new
        old = revert(blobs, history, new).version
        if old != new:
            net.append(FileChange(path, old, new))
    return net


def _revert_one(blobs: Blobs, change: FileChange, current: Version | None) -> Reverted:
    if current in (change.new, change.old):
        return Reverted(change.old, is_clean=True)
    if not (current and change.old and change.new):
        return Reverted(current, is_clean=False)
    if current.is_link or change.old.is_link or change.new.is_link:
        return Reverted(current, is_clean=False)

    mode = change.old.mode if current.mode == change.new.mode else current.mode
    if current.blob == change.new.blob:
        return Reverted(Version(mode, change.old.blob), is_clean=True)
    if change.old.blob == change.new.blob:
        return Reverted(Version(mode, current.blob), is_clean=True)

    theirs = _hunks(blobs, change.new, current)
    reverting = _hunks(blobs, change.new, change.old)
    if not (theirs and reverting):
        return Reverted(current, is_clean=False)  # a binary file has no lines to merge
    still_needed = set(reverting).difference(theirs)
    possible = _clear_of(sorted(still_needed), theirs)
    content = _apply(_lines(blobs.read(change.new)), sorted([*theirs, *possible]))
    return Reverted(Version(mode, blobs.add(content)), is_clean=len(possible) == len(still_needed))


def _hunks(blobs: Blobs, old: Version, new: Version) -> list[_Hunk]:
    """Return the differences, in order. `git merge-file` will not do: it calls changes on adjacent lines a conflict."""
    options = ("--unified=0", "--inter-hunk-context=0", "--no-color", "--no-ext-diff", "--no-textconv")
    diff = blobs.git().run("diff", *options, old.blob, new.blob)
    new_lines = _lines(blobs.read(new))
    hunks = []
    for header in _HUNK_HEADER.finditer(diff):
        start, end = _line_range(header[1], header[2])
        new_start, new_end = _line_range(header[3], header[4])
        hunks.append(_Hunk(start, end, tuple(new_lines[new_start:new_end])))
    return hunks


def _line_range(first: bytes, count: bytes | None) -> tuple[int, int]:
    """Turn a diff's line numbers into a slice. An empty range is given by the line before it."""
    length = int(count or 1)
    start = int(first) - 1 if length else int(first)
    return start, start + length


def _clear_of(hunks: list[_Hunk], others: list[_Hunk]) -> list[_Hunk]:
    """Return the hunks that overlap none of the others. Both lists are in order."""
    clear = []
    position = 0
    for hunk in hunks:
        while position < len(others) and others[position].end <= hunk.start:
            position += 1
        if position == len(others) or not hunk.overlaps(others[position]):
            clear.append(hunk)
    return clear


def _apply(lines: list[bytes], hunks: list[_Hunk]) -> bytes:
    merged: list[bytes] = []
    position = 0
    for hunk in hunks:
        merged += lines[position : hunk.start]
        merged += hunk.lines
        position = hunk.end
    merged += lines[position:]
    # A line that was the last of its file may have no line end, and must not run into the next.
    for index, line in enumerate(merged[:-1]):
        if not line.endswith(b"\n"):
            merged[index] = line + b"\n"
    return b"".join(merged)


def _lines(content: bytes) -> list[bytes]:
    """Split at line feeds alone, as git does."""
    return io.BytesIO(content).readlines()
