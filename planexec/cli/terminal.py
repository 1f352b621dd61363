"""Whether a person is there, and reading the task."""

import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import TextIO

from planexec.errors import Invalid
from planexec.files import MAX_BYTES, decode, read_text

_ESCAPE = "\0"  # no real argument can hold it


def can_ask() -> bool:
    return _is_terminal(sys.stdin) and _is_terminal(sys.stderr)


def has_terminal_to_itself() -> bool:
    """Return whether a person can be asked, and planexec is neither in a pipeline nor a background job."""
    if not (can_ask() and _is_terminal(sys.stdout)):
        return False
    try:
        return os.tcgetpgrp(sys.stdin.fileno()) == os.getpgrp()
    except OSError:  # it is not this process's controlling terminal
        return False


def _reopen_stdin() -> None:
    """Make the terminal that shows stderr the input too, if there is one."""
    if not _is_terminal(sys.stderr):
        return
    # By its own name, because macOS cannot poll /dev/tty.
    with suppress(OSError):
        terminal = os.open(os.ttyname(sys.stderr.fileno()), os.O_RDWR | os.O_NOCTTY)
        os.dup2(terminal, sys.stdin.fileno())
        os.close(terminal)


def _is_terminal(stream: TextIO | None) -> bool:
    return stream is not None and stream.isatty()


def escape_task(argument: str) -> str:
    """Keep the parser from taking a task such as "--force is ignored" for an option, whose name has no space."""
    name = argument.partition("=")[0]
    if name.startswith("-") and len(name.split()) > 1:
        return _ESCAPE + argument
    return argument


def read_task(argument: str | None, file: Path | None) -> str:
    """Return the task: the argument or what it pipes in, and then the file. With neither, a person is asked."""
    parts = []
    if argument == "-":
        parts.append(read_stdin("task").strip())
    elif argument is not None:
        parts.append(argument.removeprefix(_ESCAPE))
    if file is not None:
        parts.append(read_text(file).strip())
    if parts:
        return "\n\n".join(parts)

    if not can_ask():
        raise Invalid("Give the task as an argument, with --file, or as - for stdin.", "See `planexec run --help`.")
    import anyio

    from planexec.ui.asking import ask_for_text

    return anyio.run(ask_for_text, "What is to be done?")


def read_stdin(what: str) -> str:
    """Return the text on stdin, which messages call `what`. Later questions are then put at the terminal."""
    if sys.stdin is None:
        raise Invalid(f"Cannot read the {what} from stdin: it is closed.", "Pipe it in, or name a file.")
    if sys.stdin.isatty():
        print(f"Type or paste the {what}, then press Ctrl-D on a line of its own.", file=sys.stderr)
    data = sys.stdin.buffer.read(MAX_BYTES + 1)
    _reopen_stdin()
    return decode(data, f"The {what} on stdin")
