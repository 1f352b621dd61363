"""Append-only JSON Lines files that survive being cut off at any byte."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import msgspec

T = TypeVar("T")


def append(path: Path, item: object) -> None:
    """One write call a line, so that concurrent writers do not interleave."""
    line = msgspec.json.encode(item) + b"\n"
    if not path.parent.is_dir():
        path.parent.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(path, os.O_RDWR | os.O_APPEND | os.O_CREAT, 0o600)
    try:
        size = os.fstat(descriptor).st_size
        torn = size and os.pread(descriptor, 1, size - 1) != b"\n"
        os.write(descriptor, b"\n" + line if torn else line)
    finally:
        os.close(descriptor)


def read(path: Path, decoder: msgspec.json.Decoder[T]) -> Iterator[T]:
    """Every whole line. A torn one, or an event from a later release, is passed over."""
    with suppress(FileNotFoundError), path.open("rb") as file:
        for line in file:
            try:
                yield decoder.decode(line)
            except (msgspec.DecodeError, UnicodeDecodeError):
                continue


def last_line(path: Path) -> bytes:
    with path.open("rb") as file:
        size, span = file.seek(0, os.SEEK_END), 8192
        while True:
            file.seek(max(0, size - span))
            _, newline, line = file.read().rstrip(b"\n").rpartition(b"\n")
            if newline or span >= size:
                return line
            span *= 8
