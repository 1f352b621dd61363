"""The files by which one Claude Code session's wrapper learns how to start each command."""

import os
import secrets
import shlex
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from planexec.files import replace_bytes

_WRAPPER = Path(__file__).with_name("wrapper.sh")
_SCRUB = Path(__file__).with_name("scrub.py")
_PREFIX_VARIABLE = "CLAUDE_CODE_SHELL_PREFIX"


class Launchers:
    """A command gets the usual launcher unless it bears a ticket. With neither, it does not run."""

    def __init__(self, parent: Path) -> None:
        """Make a folder in `parent`, which must be one that confined commands cannot write."""
        self._folder = Path(tempfile.mkdtemp(prefix="launchers-", dir=parent))
        self._usual: str | None = None
        self._tickets: dict[str, Path] = {}
        self._held_by_commands = self._folder / "running"
        with suppress(OSError):  # not every file system has named pipes
            os.mkfifo(self._held_by_commands)

    @property
    def was_called(self) -> bool:
        """Return whether the wrapper has been given a command of the Bash tool's."""
        return (self._folder / "called").exists()

    @property
    def is_any_command_running(self) -> bool:
        """Say whether a process holds the pipe that the wrapper opens for each command."""
        try:
            os.close(os.open(self._held_by_commands, os.O_WRONLY | os.O_NONBLOCK))
        except OSError:
            return False
        return True

    def variables(self, environment: Mapping[str, str]) -> dict[str, str]:
        """Return what makes Claude Code call the wrapper, which in turn calls any prefix of the user's own."""
        return {
            _PREFIX_VARIABLE: str(_WRAPPER),
            "_PLANEXEC_LAUNCHERS": str(self._folder),
            "_PLANEXEC_USERS_PREFIX": environment.get(_PREFIX_VARIABLE, ""),
        }

    def set_usual(self, launcher: str) -> None:
        if launcher != self._usual:
            replace_bytes(self._folder / "usual", os.fsencode(launcher))
            self._usual = launcher

    def scrub_failures(self, key_variables: Sequence[str]) -> None:
        """Have secrets taken out of the output of each command that fails."""
        line = shlex.join([sys.executable, "-E", "-P", str(_SCRUB), *key_variables])
        replace_bytes(self._folder / "after-failure", os.fsencode(f"exec {line}"))

    def issue_ticket(self, call: str, command: str, launcher: str) -> str:
        """Return the command, marked so that it gets `launcher` until the ticket for `call` is withdrawn."""
        self.withdraw_ticket(call)
        ticket = self._folder / f"planexec-ticket-{secrets.token_hex(8)}"
        replace_bytes(ticket, os.fsencode(launcher))
        self._tickets[call] = ticket
        return f": {ticket.name}; {command}"

    def withdraw_ticket(self, call: str) -> None:
        if call in self._tickets:
            self._tickets.pop(call).unlink()
