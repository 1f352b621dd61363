"""Runs a check or the set-up command: in the run's tree or in a copy of it, and confined or not."""

import os
import re
import subprocess
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

import anyio
from msgspec import Struct

from planexec import guard
from planexec.checks.bash import shell_command
from planexec.checks.commands import words_of
from planexec.checks.memory import CommandResult
from planexec.checks.output import lines_of, ran_no_tests, signature, trim
from planexec.paths import Kind, is_marked_by_a_tool, is_within, kind_of
from planexec.project import Project
from planexec.results import Check
from planexec.sandbox import obstacles, places
from planexec.sandbox.confinement import Confinement, Guards, Mount, choose_guards
from planexec.sandbox.sandbox import Sandbox, launcher_words
from planexec.store.state import RunState, Setup
from planexec.threads import in_thread
from planexec.workspace import whole_copy
from planexec.workspace.repository import common_dir
from planexec.workspace.workspace import Workspace

_MOST_BYTES = 1_000_000
"""At each end."""
_BUILD_RECORDS = ("CMakeCache.txt", "meson-info/meson-info.json", "config.status")
"""Where CMake, Meson and Autoconf note the sources of a build folder."""


class Place(Struct, frozen=True):
    tree: Project
    environment: dict[str, str] = {}
    start: Path | None = None
    """Where checks start, if the tree is mounted at the user's."""
    replaces: Sequence[Path] = ()
    """Otherwise, the trees whose paths have to be replaced in commands."""

    def redirect(self, command: str) -> str:
        for original in self.replaces:
            command = whole_copy.redirect_command(command, original, self.tree.root)
        return command


class IgnoredFiles:
    """Its methods block, and go by the last scan of the tree."""

    def __init__(self, state: RunState, workspace: Workspace) -> None:
        self._state = state
        self._workspace = workspace
        self._lock = threading.RLock()
        self._kinds: dict[str, Kind] = {}
        self._guarded_from: dict[str, Kind] = {}
        self._guards = Guards()

    def at_risk(self) -> dict[str, Kind]:
        """Return the paths whose loss could not be undone, bar what tools rebuild and what the run has made."""
        ledger = self._state.ledger
        made_meanwhile = ledger.unsaved | ledger.check_artifacts
        at_risk: dict[str, Kind] = {}
        with self._lock:
            for path in self._workspace.tracker.unsaved_paths() - ledger.created:
                if path not in self._kinds:
                    self._kinds[path] = kind_of(self._workspace.project.root, path)
                kind = self._kinds[path]
                # A secret that came during a command is likelier to be the user's than the command's.
                if kind is Kind.SECRET or (kind is not Kind.REBUILT and not is_within(path, made_meanwhile)):
                    at_risk[path] = kind
        return at_risk

    def guards(self) -> Guards:
        """Return what a confined command may not write, and the caches in that which it may."""
        with self._lock:
            at_risk = self.at_risk()
            if at_risk != self._guarded_from:
                self._guarded_from = at_risk
                network = self._state.setup.settings.network
                self._guards = choose_guards(self._workspace.project.root, at_risk, has_network=network)
            return self._guards


class CappedOutput:
    """A pipe that keeps only the start and the end of what a command prints."""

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
        missing = places.missing_claude_config(place.tree)
        result = await self._run(command, place, confinement)
        found = await in_thread(places.set_aside_claude_config, command, missing, place.tree, self._state.folder.path)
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
            lines = lines_of(self.sandbox.credentials.redact(output.text()))
        seconds = time.monotonic() - began
        is_empty = exit_code == 0 and ran_no_tests(command, "\n".join(lines))
        is_confined = confinement is not None
        check = Check(command, exit_code, trim(lines), seconds, confined=is_confined, ran_no_tests=is_empty)
        return CommandResult(check, () if check.passed else signature(lines))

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


def is_mounted(setup: Setup, sandbox: Sandbox) -> bool:
    """Say whether copies stand at the user's path. Not if a check would then build them into the user's own output."""
    for command in setup.settings.verify:
        for word in words_of(command):
            named = (setup.origin.workdir / word).resolve()
            if not named.is_relative_to(setup.origin.root) and is_marked_by_a_tool(str(named)):
                return False
    return sandbox.can_mount and not _is_built_beside_itself(setup.origin.root)


def _is_built_beside_itself(root: Path) -> bool:
    """Say whether a folder next to the tree is configured to build it. Any script may then use that."""
    records = [file for name in _BUILD_RECORDS for file in root.parent.glob(f"*/{name}") if root not in file.parents]
    paths = "|".join(map(re.escape, [str(root), f"../{root.name}"]))
    names_the_tree = re.compile(os.fsencode(rf"(?:{paths})(?![\w.-])"))
    return any(names_the_tree.search(file.read_bytes()) for file in records if os.access(file, os.R_OK))


def prepare_place(tree: Project, setup: Setup, sandbox: Sandbox, scratch: Path) -> Place:
    """Return what it takes for commands to see `tree`. It blocks, and `scratch` must outlast them."""
    origin = setup.origin
    if tree.root == origin.root:
        return Place(tree)
    # A planner that works in a worktree may write that path into a check.
    originals = tuple(dict.fromkeys(root for root in (origin.root, setup.project.root) if root != tree.root))
    environment = whole_copy.sparing_outside_builds(origin.root, tree.root)
    if is_mounted(setup, sandbox):
        git_dir = common_dir(origin.root) if origin.is_git else None
        sandbox.add_mount(Mount.of(tree.root, originals, git_dir, scratch))
        return Place(tree, environment, start=origin.workdir)
    environment |= whole_copy.redirect_environment(origin.root, tree.root, scratch)
    return Place(tree, environment, replaces=originals)
