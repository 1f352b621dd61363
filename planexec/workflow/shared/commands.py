"""Runs the checks and the set-up command. Only their exit codes count."""

import os
import subprocess
import tempfile
import time
from collections.abc import Mapping
from typing import IO, NamedTuple

import anyio

from planexec import guard
from planexec.results import Check
from planexec.store.journal import Journal
from planexec.store.worktree.redirection import Redirection
from planexec.workflow.judging import failures

_MOST_BYTES = 1_000_000


class CommandResult(NamedTuple):
    check: Check
    signature: tuple[str, ...]
    """What failed, less what varies from one run to the next."""


class CommandRunner:
    def __init__(self, journal: Journal) -> None:
        """Find out, which blocks, what it takes for commands to see the run's tree and not the user's own."""
        self._setup = journal.setup
        self._last_active = journal.folder.last_active
        self._redirection: Redirection | None = None
        self.environment: Mapping[str, str] = {}
        if self._setup.worktree:
            scratch = journal.folder.path / "redirection"
            self._redirection = Redirection(self._setup.origin.root, self._setup.project.root, scratch)
            self.environment = self._redirection.environment()

    def redirect(self, command: str) -> str:
        """Return the command with any path into the user's own tree turned into the worktree's."""
        return self._redirection.command(command) if self._redirection else command

    async def run(self, command: str) -> CommandResult:
        began = time.monotonic()
        with tempfile.TemporaryFile() as output:
            exit_code = await self._run_into(output, self.redirect(command))
            lines = failures.lines_of(_both_ends(output))
        check = Check(command, exit_code, failures.trim(lines), time.monotonic() - began)
        return CommandResult(check, () if check.passed else failures.signature(lines))

    async def _run_into(self, output: IO[bytes], command: str) -> int | None:
        """Return the exit code, or None if the time limit came first."""
        # Bytecode is trusted by the second and the size, so a quick edit after a check could go unseen.
        environment = {**os.environ, **self.environment, "PYTHONDONTWRITEBYTECODE": "1"}
        process = await anyio.open_process(
            [*guard.command_line(self._last_active), "/bin/sh", "-c", command],
            cwd=self._setup.project.workdir,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
        )
        try:
            with anyio.move_on_after(self._setup.settings.verify_timeout):
                await process.wait()
            return process.returncode
        finally:
            if process.returncode is None:
                process.terminate()
            with anyio.CancelScope(shield=True):
                await process.aclose()


def _both_ends(output: IO[bytes]) -> str:
    size = output.seek(0, os.SEEK_END)
    output.seek(0)
    start = output.read(_MOST_BYTES)
    output.seek(max(len(start), size - _MOST_BYTES))
    return (start + output.read()).decode(errors="replace")
