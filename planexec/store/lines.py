"""Append-only JSON Lines files that survive being cut off at any byte."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import msgspec

T = TypeVar("T")


def append(path: Path, item: object) -> None:
    """Append the item as one line, in one write call, so that concurrent writers do not interleave."""
    line = encode(item) + b"\n"
    if not path.parent.is_dir():
        path.parent.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(path, os.O_RDWR | os.O_APPEND | os.O_CREAT, 0o600)
    try:
        if _ends_in_partial_line(descriptor):
            line = b"\n" + line
        os.write(descriptor, line)
    finally:
        os.close(descriptor)


def encode(item: object) -> bytes:
    """Return the item as JSON, whatever file names it holds."""
    try:
        return msgspec.json.encode(item)
    except UnicodeEncodeError:
        # A file name that is not UTF-8 holds lone surrogates, which only the standard library will write and read.
        return json.dumps(msgspec.to_builtins(item)).encode()


def decode(line: bytes, decoder: msgspec.json.Decoder[T]) -> T:
    try:
        return decoder.decode(line)
    except msgspec.DecodeError:
        item: T = msgspec.convert(json.loads(line), decoder.type)
        return item


def _ends_in_partial_line(descriptor: int) -> bool:
    size = os.fstat(descriptor).st_size
    if size == 0:
        return False
    last_byte = os.pread(descriptor, 1, size - 1)
    return last_byte != b"\n"


def read(path: Path, decoder: msgspec.json.Decoder[T]) -> Iterator[T]:
    """Yield the item on each line. A partial line, or an event from a later release, is skipped."""
    with suppress(FileNotFoundError), path.open("rb") as file:
        for line in file:
            try:
                yield decode(line, decoder)
            except (msgspec.DecodeError, ValueError):
                continue


def last_line(path: Path) -> bytes:
    """Return the last line, reading little more of the file than that."""
    with path.open("rb") as file:
        size = file.seek(0, os.SEEK_END)
        tail_size = 8192
        while True:
            file.seek(max(0, size - tail_size))
            tail = file.read().rstrip(b"\n")
            _, newline, line = tail.rpartition(b"\n")
            if newline or tail_size >= size:
                return line
            tail_size *= 8
