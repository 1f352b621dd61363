"""Runs checks on mixes of old and new files in the copy: one at a time, none twice, and a slow one seldom."""

from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence

import anyio
from msgspec import Struct

from planexec.changes import FileChange
from planexec.checks import commands, output
from planexec.checks.bash import CANNOT_START
from planexec.checks.findings import Reason, Shortfall
from planexec.checks.memory import CheckMemory, CommandResult, How, TreeId
from planexec.checks.sides import Overlay, Sides
from planexec.checks.tree_copy import TreeCopy
from planexec.errors import Invalid
from planexec.project import Project
from planexec.results import Check

RunCheck = Callable[[str, Project], Awaitable[Check]]
"""Runs a command in a copy of the tree."""

_QUICK_SECONDS = 2.0
_QUICK_SHARE_OF_SUITE = 0.25


class Work(Struct, frozen=True):
    """A finished piece of work, and what is known of its checks."""

    changes: Sequence[FileChange]
    planned: Collection[str]
    """The files that the plan names, changed or not, from the root."""
    user_checks: Sequence[str]
    plan_checks: Sequence[str]
    """Those of the steps and of the whole plan."""
    latest: Mapping[str, Check]
    """Each check's result on the working tree as it is. One that is missing or has failed is never evidence."""
    baseline: Mapping[str, Check] = {}
    """Results from before any of `changes` was made."""
    outside_edits: int = 0
    """How many edits others have made, each of which makes every tree a new one."""
    flaky: Collection[str] = ()
    """The checks that have been seen to fail and to pass on one tree."""
    step_files: Mapping[str, Collection[str]] = {}
    """For a step's own check, the files that the step names."""

    def passing(self, commands: Sequence[str]) -> list[str]:
        """Return those of `commands` that pass on the working tree, each once."""
        known = [command for command in dict.fromkeys(commands) if command in self.latest]
        return [command for command in known if self.latest[command].passed]

    @property
    def plans_own_checks(self) -> list[str]:
        """The plan's passing checks that are not also the user's, the quickest first."""
        own = [command for command in self.passing(self.plan_checks) if command not in self.user_checks]
        return sorted(own, key=lambda command: self.latest[command].seconds)


class NoCopy(Exception):
    """The working tree could not be copied."""


class Trials:
    def __init__(self, work: Work, sides: Sides, copy: TreeCopy, run: RunCheck, memory: CheckMemory) -> None:
        self._work = work
        self._sides = sides
        self._copy = copy
        self._run = run
        self._memory = memory
        self._shown: tuple[Overlay, Project] | None = None
        self._built: set[str] = set()

    @property
    def left_out(self) -> tuple[str, ...]:
        return self._copy.output.left_out()

    async def result(self, command: str, tree: Overlay) -> Check:
        """Return how a check fares on a tree, and run it only if that is not known."""
        known = self._on_working_tree(command, tree)
        if known:
            return known
        return await self._first_result_in_copy(command, tree)

    def is_as_on_working_tree(self, command: str, tree: Overlay) -> bool:
        """Return whether the check's result on `tree` comes from the working tree, and not from the copy."""
        return self._on_working_tree(command, tree) is not None

    def is_cheap(self, command: str, tree: Overlay) -> bool:
        """Return whether `result` is quick to get."""
        is_known = self._on_working_tree(command, tree) or self._results(command, tree)
        return bool(is_known) or self._is_quick(command)

    async def is_copy_seen_by(self, checks: Sequence[str], broken: Overlay) -> bool:
        """Say whether one of the checks has failed in the copy, or does with `broken`, and so looks there."""
        if any(self._memory.has_failed_in_copy(command, self._work.outside_edits) for command in checks):
            return True
        for command in checks:
            if broken and not (await self.result(command, broken)).passed:
                return True
        return False

    async def unsteadiness(self, failure: Check, tree: Overlay) -> Shortfall | None:
        """Return why a failure may be chance, or None if there is no such reason."""
        command = failure.command
        if failure.exit_code is None:
            return Shortfall(Reason.TIMED_OUT, command)
        if command in self._work.flaky or await self._passes_when_repeated(command, tree):
            return Shortfall(Reason.FLAKY, command, output=failure.output)
        return None

    async def fault_of_the_copy(self, command: str) -> Shortfall | None:
        """Return a shortfall if the check fails in the copy even with the whole change.

        A baseline's failure needs this too: what mended it may be an ignored file that has come since.
        """
        proof = await self.proof(command)
        if proof.passed:
            return None
        return Shortfall(Reason.COPY_UNPROVED, command, output=proof.output, left_out=self.left_out)

    async def proof(self, command: str) -> Check:
        """Return how a check fares in the copy with the whole change."""
        return await self._first_result_in_copy(command, {})

    def lacks_its_test(self, check: Check, tree: Overlay) -> bool:
        """Return whether the check had nothing to run, because its test or script is not in the tree."""
        absent = [path for path, version in tree.items() if version is None]
        if check.command in self._work.user_checks:
            # The user's `test -e manual.pdf` asks for the work itself, and fails for want of it.
            absent = [path for path in absent if path not in self._sides.old_code]
        if commands.names_any(check.command, absent) or output.found_no_such_test(check.command, check.output):
            return True
        return check.ran_no_tests or check.exit_code in CANNOT_START

    async def _passes_when_repeated(self, command: str, tree: Overlay) -> bool:
        results = self._results(command, tree)
        is_repeated = len(results) > 1 or bool(results and self._on_working_tree(command, tree))
        if not is_repeated and self._is_worth_repeating(command):
            results.append(await self._run_in_copy(command, tree))
        return any(result.passed for result in results)

    def _is_worth_repeating(self, command: str) -> bool:
        """Say whether to run a failure again. A suite that is tried on all three trees has run often enough."""
        is_narrow = command not in self._work.user_checks and self._is_quick(command)
        return is_narrow or bool(self._work.flaky) or not self._sides.old_tests

    def _is_quick(self, command: str) -> bool:
        latest = self._work.latest
        suite_seconds = sum(latest[check].seconds for check in self._work.passing(self._work.user_checks))
        return latest[command].seconds < max(_QUICK_SECONDS, suite_seconds * _QUICK_SHARE_OF_SUITE)

    def _on_working_tree(self, command: str, tree: Overlay) -> Check | None:
        """Return the result from the working tree, if that is or was the same as `tree`."""
        if not tree:
            return self._work.latest[command]
        if not self._identify(tree).work:
            return self._work.baseline.get(command)
        return None

    def _results(self, command: str, tree: Overlay) -> list[Check]:
        return [result.check for result in self._memory.results(command, self._identify(tree), How.IN_THE_COPY)]

    async def _first_result_in_copy(self, command: str, tree: Overlay) -> Check:
        known = self._results(command, tree)
        return known[0] if known else await self._run_in_copy(command, tree)

    def _identify(self, tree: Overlay) -> TreeId:
        differences = {}
        for change in self._sides.changes:
            version = tree.get(change.path, change.new)
            if version != change.old:
                differences[change.path] = version
        return TreeId(self._work.outside_edits, frozenset(differences.items()))

    async def _run_in_copy(self, command: str, tree: Overlay) -> Check:
        project = await self._show(tree)
        # `npm test` may need what `npm run build` makes of this tree.
        for build in self._builds_before(command):
            if build not in self._built:
                self._built.add(build)
                await self._run(build, project)
        self._built.add(command)
        check = await self._run(command, project)
        self._memory.remember(CommandResult(check), self._identify(tree), How.IN_THE_COPY)
        return check

    def _builds_before(self, command: str) -> list[str]:
        """Return the checks whose output `command` may need."""
        # One of the plan's that does more than compile might write the golden files anew.
        compilers = [check for check in self._work.plan_checks if commands.only_analyses(check)]
        builds = []
        for checks in (compilers, self._work.user_checks):
            for earlier in self._work.passing(checks):
                if earlier == command:
                    break
                if commands.builds(earlier):
                    builds.append(earlier)
        return builds

    async def _show(self, tree: Overlay) -> Project:
        if self._shown is None or self._shown[0] != tree:
            try:
                project = await anyio.to_thread.run_sync(self._copy.show, self._sides, tree)
            except (Invalid, OSError) as error:
                raise NoCopy(str(error)) from error
            self._shown = (tree, project)
            self._built.clear()
        return self._shown[1]
