"""Runs the checks and the set-up command."""

import os
import subprocess
import time

import anyio

from planexec import guard
from planexec.evidence.bash import shell_command
from planexec.evidence.memory import CommandResult
from planexec.evidence.output import ran_no_tests
from planexec.project import Project
from planexec.results import Check
from planexec.sandbox import claude_settings, obstacles
from planexec.sandbox.confinement import Confinement
from planexec.sandbox.ignored import Guards
from planexec.sandbox.sandbox import Sandbox, launcher_words
from planexec.store.state.run_state import RunState
from planexec.workflow.judging import failures
from planexec.workflow.shared.capped_output import CappedOutput
from planexec.workflow.shared.ignored_files import IgnoredFiles
from planexec.workflow.shared.places import Place, prepare_place
from planexec.workflow.shared.threads import in_thread


class CommandRunner:
    def __init__(self, state: RunState, sandbox: Sandbox, ignored_files: IgnoredFiles) -> None:
        """Find out, which blocks, what it takes for commands to see the run's tree and not the user's own."""
        self.sandbox = sandbox
        self._state = state
        self._setup = state.setup
        self.ignored_files = ignored_files
        self._own = prepare_place(self._setup.project, self._setup, sandbox, sandbox.folder / "own-place")
        self._in_copy: Place | None = None
        self.environment = self._own.environment

    def redirect(self, command: str) -> str:
        """Return an executor's command as it has to be run in the run's tree."""
        return self._own.redirect(command)

    async def confinement(self, *, may_linger: bool = False) -> Confinement:
        """Return what a confined command may touch in the run's own tree."""

        def work_out() -> Confinement:
            return self.sandbox.for_writing(self._own.tree, self.ignored_files.guards(), may_linger=may_linger)

        return await in_thread(work_out)

    async def run(self, command: str, *, tree: Project | None = None) -> CommandResult:
        """Run a command in the run's tree, or in a copy. It is confined if it is a check that nobody vouched for."""
        if command in self._state.planning.confined_checks:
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
        found = await in_thread(claude_settings.set_aside, command, missing, place.tree, self._state.folder.path)
        if not result.check.passed:
            network = self.sandbox.has_network
            output = result.check.output
            found += await in_thread(obstacles.find, command, output, confinement, place.tree, has_network=network)
        return result._replace(obstacles=tuple(found))

    async def _place(self, copy: Project | None) -> Place:
        if copy is None:
            return self._own
        if self._in_copy is None:
            scratch = self.sandbox.folder / "place-of-copy"
            self._in_copy = await in_thread(prepare_place, copy, self._setup, self.sandbox, scratch)
        return self._in_copy

    async def _run(self, command: str, place: Place, confinement: Confinement | None) -> CommandResult:
        began = time.monotonic()
        launcher = await in_thread(self.sandbox.launcher, confinement, place.tree, start=place.start)
        words = [*launcher_words(launcher), *shell_command(place.redirect(command))]
        with CappedOutput() as output:
            exit_code = await self._run_into(output, words, place)
            lines = failures.lines_of(self.sandbox.credentials.redact(output.text()))
        seconds = time.monotonic() - began
        is_empty = exit_code == 0 and ran_no_tests(command, "\n".join(lines))
        is_confined = confinement is not None
        check = Check(command, exit_code, failures.trim(lines), seconds, confined=is_confined, ran_no_tests=is_empty)
        return CommandResult(check, () if check.passed else failures.signature(lines))

    async def _run_into(self, output: CappedOutput, words: list[str], place: Place) -> int | None:
        """Return the exit code, or None if the time limit came first."""
        # Bytecode is trusted by the second and the size, so a quick edit after a check could go unseen.
        environment = {**os.environ, **place.environment, "PYTHONDONTWRITEBYTECODE": "1"}
        process = await anyio.open_process(
            [*guard.command_line(self._state.folder.last_active), *words],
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
