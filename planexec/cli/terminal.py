"""Whether a person is there, and the live view that puts a run's questions to them."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, TextIO

from planexec.cli.flags import Flags


@contextmanager
def live_view(flags: Flags, trust: bool, *, many: bool = False) -> Iterator[dict[str, Any]]:
    """Show progress, and yield the options for an API call. A person at a terminal gets its questions."""
    from planexec.ui.live import LiveView
    from planexec.ui.terminal_user import TerminalUser

    with LiveView(many=many) as view:
        api_options = {**flags, "trust": trust, "on_event": view}
        if can_ask():
            api_options["user"] = TerminalUser(view)
        yield api_options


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


def reopen_stdin() -> None:
    """Make the terminal that shows stderr the input too, if there is one. For use once a pipe has been read."""
    if not _is_terminal(sys.stderr):
        return
    # By its own name, because macOS cannot poll /dev/tty.
    with suppress(OSError):
        terminal = os.open(os.ttyname(sys.stderr.fileno()), os.O_RDWR | os.O_NOCTTY)
        os.dup2(terminal, sys.stdin.fileno())
        os.close(terminal)


def _is_terminal(stream: TextIO | None) -> bool:
    return stream is not None and stream.isatty()
