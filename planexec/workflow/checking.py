"""Runs a run's checks, each as seldom as can be, and says whether a failure is the work's."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial

import anyio
from msgspec.structs import replace

from planexec import events
from planexec.changes import FileChange
from planexec.checks import output
from planexec.checks.bash import CANNOT_START, why_cannot_run
from planexec.checks.memory import CheckMemory, CommandResult, How, TreeId
from planexec.checks.runner import CommandRunner
from planexec.files import replace_surrogates
from planexec.plans.tree import Tree
from planexec.project import Project
from planexec.results import Check, Obstacle
from planexec.sandbox.obstacles import with_rules
from planexec.spelling import list_some
from planexec.store.journal import Journal
from planexec.threads import in_thread
from planexec.workflow import hindrances
from planexec.workflow.plan_store import PlanStore
from planexec.workspace import merge
from planexec.workspace.attribution import checks_output_among
from planexec.workspace.workspace import Workspace

Run = Callable[[str], Awaitable[CommandResult]]


class Checks:
    def __init__(self, journal: Journal, plans: PlanStore, workspace: Workspace, runner: CommandRunner) -> None:
        self._journal = journal
        self._plans = plans
        self._workspace = workspace
        self.runner = runner
        self.trees = TreeIdentity(workspace, plans)
        self.memory = CheckMemory()

    async def run(self, command: str, *, may_be_preexisting: bool) -> Check:
        """Return how a check fares on the working tree, and run it only if that is not known."""
        tree = await self.trees.now()
        execution = self._journal.execution
        result = await self._result_on(tree, command)
        check = result.check
        hindrances.stop_if_secret_is_missing(self._journal, check, self.runner.sandbox)
        if check.passed:
            check = replace(check, flaky=command in execution.flaky or self.memory.has_failed(command, tree))
        else:
            check = replace(check, could_not_run=await self._why_could_not_run(result, tree))
        if may_be_preexisting and not check.could_not_run and await self._is_preexisting(result):
            check = replace(check, preexisting=True)
        if check != execution.latest_checks.get(command):
            self._journal.add(events.Checked(check, result.signature))
        return check

    async def run_in_copy(self, command: str, copy: Project) -> Check:
        self.announce("Evidence", command)
        result = await self.runner.run(command, tree=copy)
        return result.check

    async def passes_unrecorded(self, command: str) -> bool:
        """Run a check on files that are broken for a moment, and remember nothing of it."""
        self.announce("Baseline", command)
        result = await self.runner.run(command)
        return result.check.passed

    async def run_setup(self, command: str) -> Check:
        async with self._recording_changes():
            result = await self.runner.run(command)
        return result.check

    async def run_afresh(self, command: str, tree: TreeId) -> CommandResult:
        """Run a check on the working tree, which is `tree`, and remember how it fared."""
        setup = self._journal.setup
        # Until the executor starts, the user's own checks do only what they do when the user runs them.
        is_the_users = command in setup.settings.verify and not (self._journal.ledger.worked_on or setup.worktree)
        async with self._as_baseline() if is_the_users else self._recording_changes():
            result = await self.runner.run(command)
        result = result._replace(interventions=self._journal.execution.interventions)
        self.memory.remember(result, tree, How.AS_USUAL)
        return result

    def announce(self, label: str, command: str) -> None:
        """Record that the run is now waiting for a check."""
        self._journal.add(events.PhaseBegan("verify"))
        self._journal.add(events.ToolUsed(label, command))

    async def _result_on(self, tree: TreeId, command: str) -> CommandResult:
        known = self.memory.settled_result(command, tree, self._journal.execution.interventions)
        if known:
            return known
        self.announce("Check", command)
        return await self.run_afresh(command, tree)

    async def _confined_result_on(self, tree: TreeId, command: str) -> CommandResult:
        """Return how one of the user's checks fares inside the sandbox, which says nothing of the work."""
        if not self.memory.results(command, tree, How.CONFINED):
            async with self._recording_changes():
                self.memory.remember(await self.runner.run_confined(command), tree, How.CONFINED)
        return self.memory.results(command, tree, How.CONFINED)[0]

    async def _why_could_not_run(self, failed: CommandResult, tree: TreeId) -> str | None:
        check = failed.check
        verify = self._journal.setup.settings.verify
        if check.command in verify and not check.confined:
            return None
        fault = await in_thread(why_cannot_run, check.command, check.exit_code, self._workspace.project.workdir)
        if check.command in self._plans.plan.dispensable_checks and (fault or check.exit_code in CANNOT_START):
            fault = fault or "its program cannot start"
            self._plans.note_dropped(check.command, fault)
            return fault
        if fault:
            # The plan is at fault, in any place. That holds the run up unless the user's checks can stand in.
            is_needed = check.command in self._journal.planning.step_checks or not verify
            return None if is_needed else fault
        if not check.confined:
            return None
        outside = partial(self._result_on, tree)
        inside = partial(self._confined_result_on, tree)
        reason = await _why_sandbox_is_to_blame(failed, self._journal, outside, inside)
        if reason:
            obstacles = [obstacle for obstacle in failed.obstacles if obstacle.is_certain]
            if not obstacles:
                obstacles = [Obstacle(check.command, "reaching what your own checks need", "allow")]
            for obstacle in obstacles:
                self._journal.add(events.Obstructed(with_rules(obstacle)))
        return reason

    @asynccontextmanager
    async def _recording_changes(self) -> AsyncIterator[None]:
        """Put what a check changes, as a fixer does, in the ledger."""
        await in_thread(self._workspace.tracker.begin_check)
        try:
            yield
        finally:
            with anyio.CancelScope(shield=True):
                await in_thread(self._workspace.tracker.end_check)

    @asynccontextmanager
    async def _as_baseline(self) -> AsyncIterator[None]:
        """Count nothing that changes as the run's, since the user may be at work, but keep a copy of what goes."""
        changes: list[FileChange] = []
        try:
            async with self.trees.running_a_check() as changes:
                yield
        finally:
            with anyio.CancelScope(shield=True):
                await self._keep_data_replaced_by(changes)

    async def _keep_data_replaced_by(self, changes: list[FileChange]) -> None:
        plan_paths = self._plans.paths_in_tree
        changes = [change for change in changes if change.path not in plan_paths]
        paths, folder = await in_thread(self._workspace.keep_copies_of_replaced_data, changes)
        if folder:
            remark = f"{list_some(paths)} changed while your check ran before the work. {folder} has what was there"
            self._journal.note("baseline-replaced", replace_surrogates(remark), "info")

    async def _is_preexisting(self, result: CommandResult) -> bool:
        """Say whether it failed before the run, fails no differently now, and has nothing to do with the plan."""
        check = result.check
        before = self._journal.execution.baseline.get(check.command)
        if check.passed or before is None or self._journal.execution.retry_preexisting:
            return False
        if before.check.exit_code != check.exit_code or not output.is_unchanged(before.failures, result.signature):
            return False
        paths = {target.path for target in (await self._plans.files()).targets}
        if not paths:
            return False
        paths |= self._journal.ledger.worked_on
        plan_text = f"{self._plans.task}\n{self._plans.plan.body}"
        tree = Tree(self._workspace.project)
        return not await in_thread(output.concerns, result.signature, check.command, plan_text, paths, tree)


async def _why_sandbox_is_to_blame(failed: CommandResult, journal: Journal, outside: Run, inside: Run) -> str | None:
    """Return why a confined check's failure says nothing about the work, or None if it does."""
    for obstacle in failed.obstacles:
        if obstacle.is_certain:
            return f"the sandbox stopped it from {obstacle.what}"

    reason = "your own checks pass only outside the sandbox"
    if journal.setup.verify_needs_outside is not None:
        return reason if journal.setup.verify_needs_outside else None

    is_settled = True
    for command in journal.setup.settings.verify:
        confined = await inside(command)
        if confined.check.passed:
            continue
        unconfined = await outside(command)
        if unconfined.check.passed:
            journal.add(events.SandboxCompared(verify_needs_outside=True))
            return reason
        # It fails on both sides while the work is unfinished, so only what fails can tell.
        is_settled = False
        if failed.obstacles and not output.is_unchanged(unconfined.signature, confined.signature):
            return "your own checks fail in further ways inside the sandbox"
    if is_settled:
        journal.add(events.SandboxCompared(verify_needs_outside=False))
    return None


class TreeIdentity:
    """Says whether the working tree is one that a check has run on already."""

    def __init__(self, workspace: Workspace, plans: PlanStore) -> None:
        self._workspace = workspace
        self._plans = plans
        self._edits_looked_at = 0
        self._edits_that_matter = 0

    async def now(self) -> TreeId:
        return await in_thread(self._identify)

    @asynccontextmanager
    async def running_a_check(self) -> AsyncIterator[list[FileChange]]:
        """Set what changes meanwhile apart from the user's edits, and gather it in a list. Call `now` first."""
        tracker = self._workspace.tracker
        tracker.seen_during_check = []
        try:
            yield tracker.seen_during_check
        finally:
            with anyio.CancelScope(shield=True):
                await in_thread(tracker.catch_up)
            tracker.seen_during_check = None

    def _identify(self) -> TreeId:
        self._workspace.tracker.catch_up()
        self._count_outside_edits()
        plan_paths = self._plans.paths_in_tree
        work = set()
        for path, history in merge.by_file(self._workspace.ledger.work_between(0, with_unclaimed=True)).items():
            if history[0].old != history[-1].new and path not in plan_paths:
                work.add((path, history[-1].new))
        work.update(self._workspace.ledger.built_by_commands.items())  # a check may read these too
        return TreeId(self._edits_that_matter, frozenset(work))

    def _count_outside_edits(self) -> None:
        edits = self._workspace.tracker.outside_edits[self._edits_looked_at :]
        self._edits_looked_at += len(edits)
        plan_paths = self._plans.paths_in_tree
        edits = [edit for edit in edits if edit.path not in plan_paths]
        during_checks = {edit.path for edit in edits if edit.during_check}
        artifacts = checks_output_among(during_checks, self._workspace.ledger, self._workspace.project)
        for edit in edits:
            if not (edit.during_check and edit.path in artifacts):
                self._edits_that_matter += 1
