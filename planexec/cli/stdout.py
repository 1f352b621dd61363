"""Noticing when output is lost, whichever library was writing it."""

import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from planexec.cli.exits import show_error
from planexec.errors import Status

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer


class _Stdout(io.FileIO):
    """Keeps a failure to write instead of raising it, so that a command still reaches its own exit code."""

    def __init__(self) -> None:
        super().__init__(sys.stdout.fileno(), "w", closefd=False)
        self.is_terminal = self.isatty()
        self.failure: OSError | None = None

    def write(self, data: "ReadableBuffer", /) -> int:
        try:
            return super().write(data)
        except OSError as error:
            # Nothing is lost to a reader that has left: `head` with its lines, or a terminal that was closed.
            reader_left = isinstance(error, BrokenPipeError) or self.is_terminal
            if not reader_left:
                self.failure = error
            return memoryview(data).nbytes


@contextmanager
def checked_stdout() -> Iterator[None]:
    """Turn a successful exit into a failure if the command's output could not be written."""
    if sys.stdout is None:
        show_error(Status.INVALID, "Cannot write to stdout: it is closed. To discard the output, use `>/dev/null`.")
        sys.exit(Status.INVALID.exit_code)

    stdout = _Stdout()
    sys.stdout = io.TextIOWrapper(
        io.BufferedWriter(stdout), encoding=sys.stdout.encoding, errors="replace", line_buffering=True
    )
    try:
        yield
    except SystemExit as system_exit:
        sys.stdout.flush()
        if stdout.failure is None:
            raise
        reason = stdout.failure.strerror
        show_error(Status.INVALID, f"Cannot write to stdout: {reason}. The output is incomplete; send it elsewhere.")
        sys.exit(system_exit.code or Status.INVALID.exit_code)
