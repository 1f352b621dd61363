"""The start of each file's diff, in bounded memory however large the changes are."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

from planexec.changes import FileChange
from planexec.store.workspace.blobs import Blobs
from planexec.store.workspace.patch import write_diff

LARGEST_FILE = 4_000_000
LONGEST_LINE = 1_000
MOST_LINES_A_FILE = 2_000
MOST_LINES = 20_000
MOST_BYTES = 2_000_000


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
        write_diff(blobs, compared, patch)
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
