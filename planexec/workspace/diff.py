"""Changes as a unified diff: whole, or the start of each file's."""

import os
import tempfile
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

from planexec.changes import FileChange, LineCount
from planexec.workspace.blobs import Blobs
from planexec.workspace.index import add_to_index, placeholders

LARGEST_FILE = 4_000_000
LONGEST_LINE = 1_000
MOST_LINES_A_FILE = 2_000
MOST_LINES = 20_000
MOST_BYTES = 2_000_000


def unified_diff(blobs: Blobs, changes: Collection[FileChange]) -> str:
    """Return the diff that git would show, given at most one change for each file."""
    if not changes:
        return ""
    return _run_diff(blobs, changes, "-p").decode(errors="surrogateescape")


def count_lines(blobs: Blobs, changes: Collection[FileChange]) -> dict[str, LineCount]:
    """Return the lines that are added and removed in each file. A binary one has none."""
    if not changes:
        return {}
    counts = {}
    for entry in os.fsdecode(_run_diff(blobs, changes, "-r", "-z", "--numstat")).split("\0")[:-1]:
        added, removed, path = entry.split("\t", 2)
        counts[path] = LineCount(0, 0) if added == "-" else LineCount(int(added), int(removed))
    return counts


def _run_diff(blobs: Blobs, changes: Collection[FileChange], *options: str) -> bytes:
    """Compare the two sides as folders of one tree, since each tree takes two calls of git to write."""
    files = placeholders(blobs, "old", "new")
    for change in changes:
        if change.old:
            files[f"old/{change.path}"] = change.old
        if change.new:
            files[f"new/{change.path}"] = change.new
    with tempfile.TemporaryDirectory() as scratch:
        git = blobs.git(index=Path(scratch, "index"))
        add_to_index(git, files)
        tree = git.text("write-tree")
    return git.run("diff-tree", "--no-color", *options, f"{tree}:old", f"{tree}:new")


class Excerpt(NamedTuple):
    diff: str
    is_cut: bool
    too_large: list[str]
    """The files that were not compared at all, because git needs many times their size to do it."""


def make_excerpt(blobs: Blobs, changes: list[FileChange]) -> Excerpt:
    compared = []
    too_large = []
    for change in changes:
        if max(blobs.size(change.old), blobs.size(change.new)) > LARGEST_FILE:
            too_large.append(change.path)
        else:
            compared.append(change)
    if not compared:
        return Excerpt("", bool(too_large), too_large)

    with tempfile.TemporaryDirectory() as scratch:
        patch = Path(scratch, "patch")
        _run_diff(blobs, compared, "-p", f"--output={patch}")  # it may be too large for memory
        with patch.open("rb") as file:
            shown, is_cut = _read_within_limits(file)
    return Excerpt(shown.decode(errors="replace"), is_cut or bool(too_large), too_large)


def _read_within_limits(patch: BinaryIO) -> tuple[bytes, bool]:
    """Return the lines that fit, and whether anything was left out."""
    shown = bytearray()
    is_cut = False
    for count, (line, was_shortened) in enumerate(_start_of_each_file(patch)):
        if count == MOST_LINES or len(shown) > MOST_BYTES:
            return bytes(shown), True
        shown += line
        is_cut = is_cut or was_shortened
    return bytes(shown), is_cut


def _start_of_each_file(patch: BinaryIO) -> Iterator[tuple[bytes, bool]]:
    """Yield each line to show, and whether it stands for more than it says."""
    lines_of_file = 0
    for line in patch:
        if line.startswith(b"diff --git "):
            lines_of_file = 0
        lines_of_file += 1
        if lines_of_file > MOST_LINES_A_FILE:
            if lines_of_file == MOST_LINES_A_FILE + 1:
                yield b"@@ the rest of this file is left out @@\n", True
        elif len(line) > LONGEST_LINE:
            yield line[:LONGEST_LINE] + "…\n".encode(), True
        else:
            yield line, False
