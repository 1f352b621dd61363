"""Runs the checks and the set-up command."""

import hashlib
import os
import subprocess
import time
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import anyio

from planexec import guard
from planexec.evidence.bash import shell_command
from planexec.evidence.output import ran_no_tests
from planexec.project import Project
from planexec.results import Check, Obstacle
from planexec.sandbox import claude_settings, obstacles
from planexec.sandbox.confinement import Confinement
from planexec.sandbox.ignored import Guards
from planexec.sandbox.sandbox import Sandbox, launcher_words
from planexec.store.journal import Journal
from planexec.store.worktree.redirection import Redirection
from planexec.store.worktree.shell_paths import PathRewriter
from planexec.workflow.judging import failures
from planexec.workflow.shared.capped_output import CappedOutput
from planexec.workflow.shared.ignored_files import IgnoredFiles
from planexec.workflow.shared.threads import in_thread


class CommandResult(NamedTuple):
    check: Check
    signature: tuple[str, ...]
    """What failed, less what varies from one run to the next."""
    obstacles: tuple[Obstacle, ...] = ()
    """What the sandbox seems to have stopped, if the command was confined and failed."""


class _Place:
    """A tree, and what it takes for commands to see that one and not the user's own."""

    def __init__(self, tree: Project, origin: Project, scratch: Path) -> None:
        self.tree = tree
        self.environment: Mapping[str, str] = {}
        self._redirection: Redirection | None = None
        if tree.root != origin.root:
            self._redirection = Redirection(origin.root, tree.root, scratch)
            self.environment = self._redirection.environment()

    def redirect(self, command: str) -> str:
        return self._redirection.command(command) if self._redirection else command

    def redirect_check(self, command: str) -> str:
        return self._redirection.check(command) if self._redirection else command


class CommandRunner:
    def __init__(self, journal: Journal, sandbox: Sandbox, ignored_files: IgnoredFiles) -> None:
        """Find out, which blocks, what it takes for commands to see the run's tree and not the user's own."""
        self.sandbox = sandbox
        self._journal = journal
        self._setup = journal.setup
        self.ignored_files = ignored_files
        self._own = _Place(self._setup.project, self._setup.origin, journal.folder.path / "redirection")
        self._places = {self._own.tree.workdir: self._own}
        self.environment = self._own.environment

    def redirect(self, command: str) -> str:
        """Return the command with any path into the user's own tree turned into the worktree's."""
        return self._own.redirect(command)

    async def confinement(self, *, may_linger: bool = False) -> Confinement:
        """Return what a confined command may touch in the run's own tree."""

        def work_out() -> Confinement:
            return self.sandbox.for_writing(self._own.tree, self.ignored_files.guards(), may_linger=may_linger)

        return await in_thread(work_out)

    async def run(self, command: str, *, tree: Project | None = None) -> CommandResult:
        """Run a command in the run's tree, or in a copy. It is confined if it is a check that nobody vouched for."""
        if command in self._journal.planning.confined_checks:
            return await self.run_confined(command, tree=tree)
        return await self._run(command, await self._place(tree), None)

    async def run_confined(self, command: str, *, tree: Project | None = None) -> CommandResult:
        place = await self._place(tree)
        if place is self._own:
            confinement = await self.confinement()
        else:
            confinement = await in_thread(self.sandbox.for_writing, place.tree, Guards())  # all in it is a copy
        missing = claude_settings.missing(place.tree)
        result = await self._run(command, place, confinement)
        found = await in_thread(claude_settings.set_aside, command, missing, place.tree, self._journal.folder.path)
        if not result.check.passed:
            network = self.sandbox.has_network
            output = result.check.output
            found += await in_thread(obstacles.find, command, output, confinement, place.tree, has_network=network)
        return result._replace(obstacles=tuple(found))

    async def _place(self, tree: Project | None) -> _Place:
        if tree is None:
            return self._own
        if tree.workdir not in self._places:
            name = hashlib.sha256(os.fsencode(tree.root)).hexdigest()[:12]
            scratch = self.sandbox.folder / f"redirection-{name}"
            self._places[tree.workdir] = await in_thread(_Place, tree, self._setup.origin, scratch)
        return self._places[tree.workdir]

    async def _run(self, command: str, place: _Place, confinement: Confinement | None) -> CommandResult:
        began = time.monotonic()
        launcher = await in_thread(self.sandbox.launcher, confinement, place.tree)
        redirected = await in_thread(self._redirect_to, place, command)
        words = [*launcher_words(launcher), *shell_command(redirected)]
        with CappedOutput() as output:
            exit_code = await self._run_into(output, words, place)
            lines = failures.lines_of(self.sandbox.credentials.redact(output.text()))
        seconds = time.monotonic() - began
        is_empty = exit_code == 0 and ran_no_tests(command, "\n".join(lines))
        is_confined = confinement is not None
        check = Check(command, exit_code, failures.trim(lines), seconds, confined=is_confined, ran_no_tests=is_empty)
        return CommandResult(check, () if check.passed else failures.signature(lines))

    def _redirect_to(self, place: _Place, command: str) -> str:
        if self._setup.worktree and place is not self._own:
            # A planner that works in the worktree may write that path into a check.
            command = PathRewriter(self._own.tree.root, place.tree.root).rewrite(command)
        return place.redirect_check(command)

    async def _run_into(self, output: CappedOutput, words: list[str], place: _Place) -> int | None:
        """Return the exit code, or None if the time limit came first."""
        # Bytecode is trusted by the second and the size, so a quick edit after a check could go unseen.
        environment = {**os.environ, **place.environment, "PYTHONDONTWRITEBYTECODE": "1"}
        process = await anyio.open_process(
            [*guard.command_line(self._journal.folder.last_active), *words],
            cwd=place.tree.workdir,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=output.inlet,
            stderr=output.inlet,
        )
        try:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(output.keep_draining)
                with anyio.move_on_after(self._setup.settings.verify_timeout):
                    await process.wait()
                tasks.cancel_scope.cancel()
            return process.returncode
        finally:
            if process.returncode is None:
                process.terminate()
            with anyio.CancelScope(shield=True):
                await process.aclose()
