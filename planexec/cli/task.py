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
        return read_stdin("task").strip()
    return argument.removeprefix(_ESCAPE)


def read_stdin(what: str) -> str:
    """Return the text on stdin. Messages call it `what`."""
    if sys.stdin is None:
        raise Invalid(f"Cannot read the {what} from stdin: it is closed.", "Pipe it in, or name a file.")
    if sys.stdin.isatty():
        print(f"Type or paste the {what}, then press Ctrl-D on a line of its own.", file=sys.stderr)
    data = sys.stdin.buffer.read(MAX_BYTES + 1)
    return decode(data, f"The {what} on stdin")
