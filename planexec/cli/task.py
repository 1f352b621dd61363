"""Getting the task from the command line, a file or stdin."""

import sys
from pathlib import Path

from planexec.errors import Invalid
from planexec.files import MAX_BYTES, decode, read_text

_ESCAPE = "\0"  # no real argument can hold it


def escape_task(argument: str) -> str:
    """Keep the parser from taking a task such as "--force is ignored" for an option, whose name has no space."""
    name = argument.partition("=")[0]
    if name.startswith("-") and len(name.split()) > 1:
        return _ESCAPE + argument
    return argument


def read_task(argument: str | None, file: Path | None) -> str:
    if file is not None and argument is None:
        return read_text(file).strip()
    if file is not None or argument is None:
        cause = "Give the task once: as an argument, with --file, or as - for stdin."
        raise Invalid(cause, "See `planexec run --help`.")
    if argument == "-":
        data = sys.stdin.buffer.read(MAX_BYTES + 1)
        return decode(data, "The task on stdin").strip()
    return argument.removeprefix(_ESCAPE)
