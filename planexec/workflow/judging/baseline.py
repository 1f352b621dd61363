"""Runs the checks before any work, to learn which failures were there already."""

from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager

import anyio

from planexec import events
from planexec.errors import Invalid
from planexec.evidence.memory import How, TreeId
from planexec.policy import shell
from planexec.results import Check
from planexec.store.journal import Journal
from planexec.workflow.judging.checks import Checks
from planexec.workflow.shared.programs import CANNOT_START


class Baseline:
    def __init__(self, journal: Journal, checks: Checks) -> None:
        self._journal = journal
        self._checks = checks

    @asynccontextmanager
    async def taking_meanwhile(self) -> AsyncIterator[anyio.CancelScope]:
        """Run the user's checks in the background. Leaving waits for them, unless the scope is cancelled."""
        setup = self._journal.setup
        # A suite that must not run in a copy must not run beside the planner's commands either.
        may_overlap = setup.executes and setup.settings.evidence and not setup.worktree
        is_started = may_overlap and not self._journal.ledger.worked_on
        async with anyio.create_task_group() as tasks:
            if is_started:
                tasks.start_soon(self._take_in_background)
            yield tasks.cancel_scope
            is_waited_for = is_started and not tasks.cancel_scope.cancel_called
            if is_waited_for and not self._journal.execution.baseline.keys() >= set(setup.settings.verify):
                self._journal.add(events.PhaseBegan("verify"))

    async def complete(self) -> None:
        """Run each final check that has not run yet, or not since the user's last edit."""
        if self._journal.ledger.worked_on:
            return
        tree = await self._checks.trees.now()
        for command in self._journal.planning.final_checks:
            if not self._holds_for(command, tree):
                self._checks.announce("Baseline", command)
                await self._take(command)

    def results(self, tree: TreeId) -> dict[str, Check]:
        """Return the results from which nothing but the run's work separates `tree`."""
        ledger = self._journal.ledger
        if ledger.byproducts or ledger.unsaved:
            return {}  # a check may have failed only for want of what was built or installed since
        recorded = self._journal.execution.baseline
        return {command: checked.check for command, checked in recorded.items() if self._holds_for(command, tree)}

    async def require_able_to_start(self, commands: Iterable[str]) -> None:
        """Stop before any model is paid if a check cannot start in the worktree."""
        for command in commands:
            before = self._journal.execution.baseline.get(command)
            check = before.check if before else None
            if check is None or check.exit_code in CANNOT_START:
                self._checks.announce("Baseline", command)
                check = await self._take(command)
            if check.exit_code in CANNOT_START and not self._is_yet_to_be_written(command):
                cause = f"The check `{command}` cannot start in the worktree:\n{check.output}\n"
                advice = 'Install what it needs: `planexec resume RUN --setup "COMMAND"`.'
                raise Invalid(cause, advice)

    async def _take_in_background(self) -> None:
        """Take it unannounced, since the time is the planner's or the user's."""
        for command in self._journal.setup.settings.verify:
            await self._take(command)

    async def _take(self, command: str) -> Check:
        tree = await self._checks.trees.now()
        result = await self._checks.run_afresh(command, tree)
        if not self._journal.ledger.worked_on:
            self._checks.memory.remember(result, TreeId(tree.outside_edits), How.AS_BASELINE)
        self._journal.add(events.Checked(result.check, result.signature, baseline=True))
        return result.check

    def _holds_for(self, command: str, tree: TreeId) -> bool:
        return bool(self._checks.memory.results(command, TreeId(tree.outside_edits), How.AS_BASELINE))

    def _is_yet_to_be_written(self, command: str) -> bool:
        """Say whether the command runs a script of the project that the user's own tree lacks too."""
        workdir = self._journal.setup.origin.workdir
        for part in shell.split(command) or ():
            scripts = [word for word in part.words[:2] if "/" in word and not word.startswith("/")]
            if any(not (workdir / script).exists() and "/bin/" not in script for script in scripts):
                return True
        return False
