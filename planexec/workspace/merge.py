"""Takes the run's changes out of a file that someone else may have changed too."""

import io
import re
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from planexec.changes import FileChange, Version
from planexec.workspace.blobs import LARGEST_TEXT, Blobs

_HUNK_HEADER = re.compile(rb"^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@", re.MULTILINE)


class Reverted(NamedTuple):
    version: Version | None
    is_clean: bool
    """False where both changed the same lines."""


class _Hunk(NamedTuple):
    """The lines from `start` up to `end` give way to `lines`."""

    start: int
    end: int
    lines: tuple[bytes, ...]

    def overlaps(self, other: "_Hunk") -> bool:
        return self.start < other.end and other.start < self.end

    def rivals(self, other: "_Hunk") -> bool:
        """Say whether both add lines at one place, so that to keep both may do the same thing twice."""
        is_touching = self.start <= other.end and other.start <= self.end
        is_insertion = self.start == self.end or other.start == other.end
        return is_touching and is_insertion and self.grows and other.grows

    @property
    def grows(self) -> bool:
        return len(self.lines) > self.end - self.start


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


def revert(blobs: Blobs, history: list[FileChange], current: Version | None, *, force: bool = False) -> Reverted:
    """Return `current` without the changes in one file's history, and with all that others did to it.

    It follows the file as it would have been without the run, and carries each save by someone else over to that.
    Where both changed the same lines, the other's stay or, with `force`, those from before the run come back.
    """
    without_the_run = history[0].old
    is_clean = True
    for change, saved in _with_next_saves(history, current):
        so_far = FileChange(change.path, without_the_run, change.new)
        without_the_run, was_clean = _revert_one(blobs, so_far, saved, force=force)
        is_clean = is_clean and was_clean
    return Reverted(without_the_run, is_clean)


def apply(blobs: Blobs, change: FileChange, version: Version | None) -> Reverted:
    """Return `version` with a change that was made to another version of the file."""
    merged, is_clean = revert(blobs, [change.reversed()], version)
    return Reverted(merged, is_clean and not has_rival(blobs, change, version))


def has_rival(blobs: Blobs, change: FileChange, version: Version | None) -> bool:
    """Say whether `version` has gained other lines just where `change` adds some."""
    if not (change.old and change.new and version) or version.blob in (change.old.blob, change.new.blob):
        return False
    theirs = _hunks(blobs, change.old, version)
    still_needed = _not_yet_made(_hunks(blobs, change.old, change.new), theirs)
    by_edge = defaultdict(list)
    for hunk in theirs:
        by_edge[hunk.start].append(hunk)
        by_edge[hunk.end].append(hunk)
    return any(hunk.rivals(other) for hunk in still_needed for other in by_edge[hunk.start] + by_edge[hunk.end])


def is_intact(blobs: Blobs, history: list[FileChange], current: Version | None) -> bool:
    """Say whether `current` has all the changes in one file's history, whatever else has been done to it."""
    without_the_run = history[0].old
    for change, saved in _with_next_saves(history, current):
        so_far = FileChange(change.path, without_the_run, change.new)
        if not _keeps(blobs, so_far, saved):
            return False
        without_the_run = _revert_one(blobs, so_far, saved, force=False).version
    return True


def net_changes(blobs: Blobs, changes: Iterable[FileChange]) -> list[FileChange]:
    """Return one change for each file, with others' edits on both of its sides so that they do not show."""
    net = []
    for path, history in by_file(changes).items():
        new = history[-1].new
        old = revert(blobs, history, new).version
        if old != new:
            net.append(FileChange(path, old, new))
    return net


def as_they_stand(blobs: Blobs, changes: list[FileChange]) -> list[FileChange]:
    """Return what is left of each change on disk. If someone has taken one back, its two versions are the same.

    A later edit elsewhere in the file is in both versions. One to the same lines is taken to mend the change.
    """
    on_disk = blobs.add_files(change.path for change in changes)
    return [_as_it_stands(blobs, change, on_disk[change.path]) for change in changes]


def _as_it_stands(blobs: Blobs, change: FileChange, current: Version | None) -> FileChange:
    if current == change.new:
        return change
    if current is None:
        return FileChange(change.path, None, None)
    reverted = revert(blobs, [change], current)
    if not reverted.is_clean:
        return FileChange(change.path, change.old, current)
    return FileChange(change.path, reverted.version, current)


def _with_next_saves(history: list[FileChange], current: Version | None) -> Iterable[tuple[FileChange, Version | None]]:
    """Pair each change with the file as it was next seen."""
    later_saves = [change.old for change in history[1:]]
    return zip(history, [*later_saves, current], strict=True)


def _keeps(blobs: Blobs, change: FileChange, later: Version | None) -> bool:
    """Say whether a later version leaves alone the lines and the permissions that `change` gave the file."""
    old = change.old
    new = change.new
    if new in (old, later):
        return True
    if not (new and later) or new.is_link or later.is_link:
        return False
    if old and (old.mode ^ new.mode) & (new.mode ^ later.mode):
        return False
    if new.blob == later.blob or (old and old.blob == new.blob):
        return True
    own = _hunks(blobs, new, old or Version(new.mode, blobs.add(b"")))
    theirs = _hunks(blobs, new, later)
    is_text = bool(own and theirs)
    return is_text and _clear_of(_not_yet_made(own, theirs), theirs) == own


def _revert_one(blobs: Blobs, change: FileChange, current: Version | None, *, force: bool) -> Reverted:
    old = change.old
    new = change.new
    if current == new:
        return Reverted(old, is_clean=True)
    if old in (new, current):
        return Reverted(current, is_clean=True)
    if old and new and current and not (old.is_link or new.is_link or current.is_link):
        blob, is_clean = _revert_content(blobs, old, new, current, force=force)
        return Reverted(Version(_revert_mode(old.mode, new.mode, current.mode), blob), is_clean)
    # A file was made or removed, or is a link. Other permissions alone do not make a conflict of that.
    if _has_same_content(current, new):
        return Reverted(old, is_clean=True)
    if _has_same_content(current, old):
        return Reverted(current, is_clean=True)
    return Reverted(old if force else current, is_clean=False)


def _has_same_content(one: Version | None, other: Version | None) -> bool:
    if one is None or other is None:
        return False
    return one.blob == other.blob and one.is_link == other.is_link


def _revert_mode(old: int, new: int, current: int) -> int:
    """Return `current`, with each permission that differs between `old` and `new` as it was in `old`."""
    changed_bits = old ^ new
    return (current & ~changed_bits) | (old & changed_bits)


def _revert_content(blobs: Blobs, old: Version, new: Version, current: Version, *, force: bool) -> tuple[str, bool]:
    """Return the blob of the merged content, and whether the merge was clean."""
    if current.blob in (new.blob, old.blob):
        return old.blob, True
    if old.blob == new.blob:
        return current.blob, True

    lines = _lines(blobs.read(new))
    theirs = _hunks(blobs, new, current)
    reverting = _hunks(blobs, new, old)
    if not (theirs and reverting):  # a binary file has no lines to merge
        return old.blob if force else current.blob, False
    still_needed = _not_yet_made(reverting, theirs)
    possible = _clear_of(still_needed, theirs)
    chosen = [*theirs, *possible]
    if force:
        chosen = [*_clear_of(theirs, still_needed), *still_needed]
    return blobs.add(_apply_hunks(lines, sorted(chosen))), len(possible) == len(still_needed)


def _not_yet_made(hunks: list[_Hunk], made: list[_Hunk]) -> list[_Hunk]:
    """Return the hunks that are not among `made`, where one may have further lines before or after it."""
    made_at = {(hunk.start, hunk.end): hunk.lines for hunk in made}
    remaining = []
    for hunk in hunks:
        lines = made_at.get((hunk.start, hunk.end))
        count = len(hunk.lines)
        is_made = lines == hunk.lines
        if lines and count:
            is_made = hunk.lines in (lines[:count], lines[-count:])
        if not is_made:
            remaining.append(hunk)
    return remaining


def _hunks(blobs: Blobs, old: Version, new: Version) -> list[_Hunk]:
    """Return the differences, in order. `git merge-file` will not do: it calls changes on adjacent lines a conflict."""
    if max(blobs.size(old), blobs.size(new)) > LARGEST_TEXT:
        return []
    options = ("--unified=0", "--inter-hunk-context=0", "--no-color", "--no-ext-diff", "--no-textconv")
    new_lines = _lines(blobs.read(new))
    diff = blobs.git().run("diff", *options, old.blob, new.blob)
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


def _apply_hunks(lines: list[bytes], hunks: list[_Hunk]) -> bytes:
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
