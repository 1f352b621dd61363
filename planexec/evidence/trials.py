"""Runs checks on the further trees: one at a time, none twice, and a slow one as seldom as can be."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import TypeVar

import anyio

from planexec.errors import Invalid
from planexec.evidence import commands, output
from planexec.evidence.findings import Reason, Shortfall
from planexec.evidence.sides import Overlay, Sides
from planexec.evidence.tree_copy import TreeCopy
from planexec.evidence.work import History, RunCheck, TreeName, Work
from planexec.project import Project
from planexec.results import Check

_QUICK_SECONDS = 2.0
_QUICK_SHARE_OF_SUITE = 0.25
# With the run on the working tree that makes three, and four with the one that proves the copy.
_MOST_SLOW_RUNS = 2
_CANNOT_START = (126, 127)

_T = TypeVar("_T")


class NoCopy(Exception):
    """The working tree could not be copied."""


class Trials:
    def __init__(self, work: Work, sides: Sides, copy: TreeCopy, run: RunCheck, history: History) -> None:
        self._work = work
        self._sides = sides
        self._copy = copy
        self._run = run
        self._history = history
        self._runs: Counter[str] = Counter()
        self._shown: tuple[Overlay, Project] | None = None
        self._built: set[str] = set()
        self._ignored_files: tuple[str, ...] = ()

    async def result(self, command: str, tree: Overlay) -> Check:
        """Return how a check fares on a tree, and run it only if that is not known."""
        known = self._on_working_tree(command, tree)
        if known:
            return known
        results = self._results(command, tree)
        if not results:
            self._runs[command] += 1
            results.append(await self._run_in_copy(command, tree))
        return results[0]

    async def lacking(self, tree: Overlay) -> tuple[str, ...]:
        """Return the ignored files that the copy lacks. Ask right after the checks on `tree`, which make some."""
        name = self._name(tree)
        if name not in self._history.lacking:
            await self._show(tree)
            self._history.lacking[name] = tuple(await _on_the_copy(self._copy.lacking))
        return self._history.lacking[name]

    @contextmanager
    def adding(self, ignored_files: tuple[str, ...]) -> Iterator[None]:
        """Give every tree these files meanwhile. That is not for the old code, as they may be built from the new."""
        self._use(ignored_files)
        try:
            yield
        finally:
            self._use(())

    def needs_the_copy(self, command: str, tree: Overlay) -> bool:
        """Return whether the check's result on `tree` comes from the copy, and not from the working tree."""
        return self._on_working_tree(command, tree) is None

    def can_afford(self, command: str, tree: Overlay) -> bool:
        """Return whether `result` is worth its wait, for a tree beyond the two that are always tried."""
        is_known = self._on_working_tree(command, tree) or self._results(command, tree)
        return bool(is_known) or self._has_time_for(command)

    async def doubt(self, failure: Check, tree: Overlay, *, may_repeat_slow: bool) -> Shortfall | None:
        """Return why a failure cannot be put down to what `tree` takes back, or None if it can.

        A slow check is repeated only with `may_repeat_slow`, and only if the other trees have left time for it.
        """
        command = failure.command
        if failure.exit_code is None:
            return Shortfall(Reason.TIMED_OUT, command)
        may_repeat = self._is_quick(command) or (may_repeat_slow and self._has_time_for(command))
        if command in self._work.flaky or await self._passes_when_repeated(command, tree, may_repeat):
            return Shortfall(Reason.FLAKY, command, output=failure.output)
        # A baseline's failure needs this too: what mended it may be an ignored file that has come since.
        proof = await self.proof(command)
        if not proof.passed:
            return Shortfall(Reason.COPY_UNPROVED, command, output=proof.output)
        return None

    async def proof(self, command: str) -> Check:
        """Return how a check fares in the copy with the whole change."""
        proofs = self._results(command, {})
        if not proofs:
            proofs.append(await self._run_in_copy(command, {}))
        return proofs[0]

    def lacks_its_test(self, check: Check, tree: Overlay) -> bool:
        """Return whether the check had nothing to run, because its test or script is not in the tree."""
        absent = [path for path, version in tree.items() if version is None]
        if check.command in self._work.user_checks:
            # The user's `test -e manual.pdf` asks for the work itself, and fails for want of it.
            absent = [path for path in absent if path not in self._sides.old_code]
        if commands.names_any(check.command, absent) or output.found_no_such_test(check.command, check.output):
            return True
        return check.ran_no_tests or check.exit_code in _CANNOT_START

    def _use(self, ignored_files: tuple[str, ...]) -> None:
        if ignored_files != self._ignored_files:
            self._ignored_files = ignored_files
            self._shown = None

    async def _passes_when_repeated(self, command: str, tree: Overlay, may_repeat: bool) -> bool:
        results = self._results(command, tree)
        is_repeated = len(results) > 1 or bool(results and self._on_working_tree(command, tree))
        if may_repeat and not is_repeated:
            self._runs[command] += 1
            results.append(await self._run_in_copy(command, tree))
        return any(result.passed for result in results)

    def _has_time_for(self, command: str) -> bool:
        return self._is_quick(command) or self._runs[command] < _MOST_SLOW_RUNS

    def _is_quick(self, command: str) -> bool:
        latest = self._work.latest
        suite_seconds = sum(latest[check].seconds for check in self._work.passing(self._work.user_checks))
        return latest[command].seconds < max(_QUICK_SECONDS, suite_seconds * _QUICK_SHARE_OF_SUITE)

    def _on_working_tree(self, command: str, tree: Overlay) -> Check | None:
        """Return the result from the working tree, if that is or was the same as `tree`."""
        if not tree:
            return self._work.latest[command]
        if not self._name(tree):
            return self._work.baseline.get(command)
        return None

    def _results(self, command: str, tree: Overlay) -> list[Check]:
        return self._history.results.setdefault((self._name(tree), self._ignored_files, command), [])

    def _name(self, tree: Overlay) -> TreeName:
        differences = {}
        for change in self._sides.changes:
            version = tree.get(change.path, change.new)
            if version != change.old:
                differences[change.path] = version
        return frozenset(differences.items())

    async def _run_in_copy(self, command: str, tree: Overlay) -> Check:
        project = await self._show(tree)
        # The copy has no build output, and `npm test` may need that of `npm run build`.
        for build in self._builds_before(command):
            if build not in self._built:
                self._built.add(build)
                await self._run(build, project)
        self._built.add(command)
        return await self._run(command, project)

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
            project = await _on_the_copy(partial(self._copy.show, tree, self._ignored_files))
            self._shown = (tree, project)
            self._built.clear()
        return self._shown[1]


async def _on_the_copy(action: Callable[[], _T]) -> _T:
    try:
        return await anyio.to_thread.run_sync(action)
    except (Invalid, OSError) as error:
        raise NoCopy(str(error)) from error
