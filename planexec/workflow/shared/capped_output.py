"""A pipe that keeps only the start and the end of what a command prints."""

import os
from contextlib import suppress
from typing import Self

import anyio

_MOST_BYTES = 1_000_000
"""At each end."""


class CappedOutput:
    def __init__(self) -> None:
        self._outlet, self.inlet = os.pipe()
        os.set_blocking(self._outlet, False)
        self._start = bytearray()
        self._end = bytearray()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self._outlet)
        os.close(self.inlet)

    async def keep_draining(self) -> None:
        """Read until cancelled. The end of the pipe is no sign, since a child of the command may hold it open."""
        while True:
            await anyio.wait_readable(self._outlet)
            self._read()

    def text(self) -> str:
        self._read()
        return (self._start + self._end).decode(errors="replace")

    def _read(self) -> None:
        with suppress(BlockingIOError):
            piece = os.read(self._outlet, _MOST_BYTES)
            room = _MOST_BYTES - len(self._start)
            self._start += piece[:room]
            self._end += piece[room:]
            del self._end[:-_MOST_BYTES]
