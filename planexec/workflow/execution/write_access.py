"""What an executor's tool calls may touch, and the record of what they did touch."""

import os
from collections.abc import Sequence
from pathlib import Path

from planexec import events
from planexec.plans.tree import checksum
from planexec.policy.protection import Protection
from planexec.sandbox.confinement import Confinement
from planexec.store.journal import Journal
from planexec.store.workspace.workspace import Workspace
from planexec.workflow.shared.commands import CommandRunner
from planexec.workflow.shared.plan_store import PlanStore
from planexec.workflow.shared.threads import in_thread


class TreeAccess:
    """The `WriteAccess` of every executor of a run."""

    def __init__(self, journal: Journal, plans: PlanStore, workspace: Workspace, runner: CommandRunner) -> None:
        self._journal = journal
        self._plans = plans
        self._workspace = workspace
        self._runner = runner
        self._root = workspace.project.root
        self._plan_before: dict[str, str] = {}
        """The checksum of a plan outside the tree, as each running command found it."""
        self._protected: frozenset[str] = frozenset()
        self._protection = Protection(self._root, ())

    @property
    def checks(self) -> Sequence[str]:
        planning = self._journal.planning
        return [self.redirect(command) for command in planning.checks if command not in planning.confined_checks]

    @property
    def granted_rules(self) -> Sequence[str]:
        return self._journal.setup.granted_rules

    async def confinement(self) -> Confinement:
        return await self._runner.confinement(may_linger=True)

    def redirect(self, command: str) -> str:
        return self._runner.redirect(command)

    def is_off_limits(self, path: Path) -> bool:
        place = Path(os.path.realpath(path))
        if place.is_relative_to(self._root):
            return False
        return place.is_relative_to(self._journal.setup.origin.root) or place == self._plans.path

    async def at_risk_from_write(self, path: Path) -> str | None:
        return await in_thread(lambda: self._current_protection().at_risk_from_write(path))

    async def at_risk_from_shell(self, command: str, cwd: Path) -> str | None:
        return await in_thread(lambda: self._current_protection().at_risk_from_shell(command, cwd))

    async def begin_call(self, call: str, path: Path | None) -> None:
        if path is None:
            if not self._plans.path.is_relative_to(self._root):
                self._plan_before[call] = checksum(self._plans.path)
            await in_thread(self._workspace.tracker.begin, call, None)
            return
        place = Path(os.path.realpath(path))
        if place.is_relative_to(self._root) and ".git" not in place.relative_to(self._root).parts:
            await in_thread(self._workspace.tracker.begin, call, place.relative_to(self._root).as_posix())

    async def end_call(self, call: str) -> None:
        await in_thread(self._workspace.tracker.end, call)
        if call in self._plan_before:
            self._disregard_edit_to_plan(self._plan_before.pop(call))

    def _disregard_edit_to_plan(self, checksum_before: str) -> None:
        """Keep a command from rewriting its own orders in a file that the workspace does not watch."""
        checksum_now = checksum(self._plans.path)
        if checksum_now != checksum_before:
            self._journal.add(events.PlanEditDisregarded(checksum_now))
            remark = f"{self._plans.path} changed while a command of the executor's ran, so that edit is not taken up"
            self._journal.note("plan-changed", remark)

    def _current_protection(self) -> Protection:
        """Return a guard for what the last scan found and could not save."""
        made = self._journal.ledger.created | self._journal.ledger.unsaved
        protected = frozenset(self._runner.ignored_files.at_risk())
        if protected != self._protected:
            self._protected = protected
            self._protection = Protection(self._root, protected, made - protected)
        return self._protection
