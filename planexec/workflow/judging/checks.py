"""Runs checks, each as seldom as can be, and knows how each fared before the work began."""

from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from functools import partial

import anyio
from msgspec.structs import replace

from planexec import events
from planexec.errors import Invalid
from planexec.plans.tree import Tree
from planexec.policy import shell
from planexec.project import Project
from planexec.results import Check, Obstacle
from planexec.sandbox.obstacles import with_rules
from planexec.store.journal import Journal
from planexec.store.workspace.workspace import Workspace
from planexec.store.worktree import commits
from planexec.workflow.judging import failures
from planexec.workflow.judging.check_memory import CheckMemory
from planexec.workflow.judging.confined_failures import why_could_not_run
from planexec.workflow.judging.tree_identity import TreeId, TreeIdentity
from planexec.workflow.shared.commands import CommandResult, CommandRunner
from planexec.workflow.shared.plan_store import PlanStore
from planexec.workflow.shared.programs import CANNOT_START, why_cannot_run
from planexec.workflow.shared.threads import in_thread


class Checks:
    def __init__(self, journal: Journal, plans: PlanStore, workspace: Workspace, runner: CommandRunner) -> None:
        self._journal = journal
        self._plans = plans
        self._workspace = workspace
        self._runner = runner
        self.trees = TreeIdentity(workspace, plans)
        self._memory = CheckMemory()
        self._confined_results: dict[tuple[str, TreeId], CommandResult] = {}
        self._baseline_trees: dict[str, TreeId] = {}

    async def run(self, command: str, *, may_be_preexisting: bool) -> Check:
        """Return how a check fares on the working tree, and run it only if that is not known."""
        tree = await self.trees.now()
        execution = self._journal.execution
        result = await self._result_on(tree, command)
        check = result.check
        if check.passed:
            check = replace(check, flaky=command in execution.flaky or self._memory.has_failed(command, tree))
        else:
            check = replace(check, could_not_run=await self._why_could_not_run(result, tree))
        if may_be_preexisting and not check.could_not_run and await self._is_preexisting(result):
            check = replace(check, preexisting=True)
        if check != execution.latest_checks.get(command):
            self._journal.add(events.Checked(check, result.signature))
        return check

    async def run_in_copy(self, command: str, copy: Project) -> Check:
        self._announce("Evidence", command)
        result = await self._runner.run(command, tree=copy)
        return result.check

    @asynccontextmanager
    async def taking_baseline_meanwhile(self) -> AsyncIterator[anyio.CancelScope]:
        """Run the user's checks in the background. Leaving waits for them, unless the scope is cancelled."""
        setup = self._journal.setup
        # A suite that must not run in a copy must not run beside the planner's commands either.
        may_overlap = setup.executes and setup.settings.evidence and not setup.worktree
        async with anyio.create_task_group() as tasks:
            if may_overlap:
                tasks.start_soon(self._take_baseline_quietly)
            yield tasks.cancel_scope

    async def take_baseline(self) -> None:
        """Run each final check before any work, to learn which failures were there already."""
        if self._journal.ledger.worked_on:
            return
        tree = await self.trees.now()
        for command in self._journal.planning.final_checks:
            if not self._has_baseline(command, tree):
                await self._run_baseline(command)

    def baseline_of(self, tree: TreeId) -> dict[str, Check]:
        """Return the results from before the work, where nothing but the work has changed since."""
        ledger = self._journal.ledger
        if ledger.byproducts or ledger.unsaved:
            return {}  # a check may have failed only for want of what was built or installed since
        baseline = self._journal.execution.baseline
        return {command: checked.check for command, checked in baseline.items() if self._has_baseline(command, tree)}

    async def require_able_to_start(self, commands: Iterable[str]) -> None:
        """Stop before any model is paid if a check cannot start in the worktree."""
        for command in commands:
            before = self._journal.execution.baseline.get(command)
            check = before.check if before else None
            if check is None or check.exit_code in CANNOT_START:
                check = await self._run_baseline(command)
            if check.exit_code in CANNOT_START and not self._is_yet_to_be_written(command):
                cause = f"The check `{command}` cannot start in the worktree:\n{check.output}\n"
                advice = (
                    "Name the ignored files that it needs in .worktreeinclude and start again, or install them:"
                    ' `planexec resume RUN --setup "COMMAND"`.'
                )
                raise Invalid(cause, advice)

    async def run_setup(self, command: str) -> Check:
        result = await self._run(command)
        return result.check

    def _has_baseline(self, command: str, tree: TreeId) -> bool:
        before = self._baseline_trees.get(command)
        return before is not None and before.outside_edits == tree.outside_edits

    async def _take_baseline_quietly(self) -> None:
        """Take it without a phase of its own, since the time is the planner's or the user's."""
        if self._journal.ledger.worked_on:
            return
        for command in self._journal.setup.settings.verify:
            await self._run_baseline(command, label=None)

    async def _run_baseline(self, command: str, label: str | None = "Baseline") -> Check:
        tree = await self.trees.now()
        result = await self._run_and_remember(command, tree, label)
        if not self._journal.ledger.worked_on:
            self._baseline_trees[command] = tree
        self._journal.add(events.Checked(result.check, result.signature, baseline=True))
        return result.check

    async def _result_on(self, tree: TreeId, command: str) -> CommandResult:
        known = self._memory.recall(command, tree, self._journal.execution.interventions)
        return known or await self._run_and_remember(command, tree, "Check")

    async def _run_and_remember(self, command: str, tree: TreeId, label: str | None) -> CommandResult:
        if label:
            self._announce(label, command)
        async with self.trees.running_a_check():
            result = await self._run(command)
        self._memory.remember(result, tree, self._journal.execution.interventions)
        return result

    def _announce(self, label: str, command: str) -> None:
        self._journal.add(events.PhaseBegan("verify"))
        self._journal.add(events.ToolUsed(label, command))

    async def _run(self, command: str) -> CommandResult:
        async with self._keeping_the_branch_true(), self._noting_ignored_artifacts():
            return await self._runner.run(command)

    async def _confined_result_on(self, tree: TreeId, command: str) -> CommandResult:
        """Return how one of the user's checks fares inside the sandbox, which says nothing of the work."""
        if (command, tree) not in self._confined_results:
            async with self.trees.running_a_check(), self._keeping_the_branch_true(), self._noting_ignored_artifacts():
                self._confined_results[command, tree] = await self._runner.run_confined(command)
        return self._confined_results[command, tree]

    async def _why_could_not_run(self, failed: CommandResult, tree: TreeId) -> str | None:
        check = failed.check
        if check.command in self._journal.setup.settings.verify and not check.confined:
            return None
        fault = await in_thread(why_cannot_run, check.command, check.exit_code, self._workspace.project.workdir)
        if fault:
            # The plan is at fault, in any place. That holds the run up unless the user's checks can stand in.
            is_needed = check.command in self._journal.planning.step_checks or not self._journal.setup.settings.verify
            return None if is_needed else fault
        if not check.confined:
            return None
        outside = partial(self._result_on, tree)
        inside = partial(self._confined_result_on, tree)
        reason = await why_could_not_run(failed, self._journal, outside, inside)
        if reason:
            obstacles = [obstacle for obstacle in failed.obstacles if obstacle.is_certain]
            if not obstacles:
                obstacles = [Obstacle(check.command, "reaching what your own checks need", "allow")]
            for obstacle in obstacles:
                self._journal.add(events.Obstructed(with_rules(obstacle)))
        return reason

    @asynccontextmanager
    async def _noting_ignored_artifacts(self) -> AsyncIterator[None]:
        """Record the ignored files that a check makes. They are not the user's, so the sandbox need not guard them."""
        if self._journal.setup.worktree or not self._journal.setup.has_sandbox:
            yield
            return
        before = await in_thread(self._unsaved_paths)
        yield
        made = await in_thread(self._unsaved_paths) - before
        if made:
            self._journal.add(events.ChecksLeft(tuple(sorted(made))))

    def _unsaved_paths(self) -> frozenset[str]:
        self._workspace.tracker.catch_up()
        return self._workspace.tracker.unsaved_paths()

    @asynccontextmanager
    async def _keeping_the_branch_true(self) -> AsyncIterator[None]:
        """In a worktree, count the tracked files that a check changes as the run's, so the branch is what passed."""
        if not self._journal.setup.worktree:
            yield
            return
        tracker = self._workspace.tracker
        await in_thread(tracker.catch_up)
        try:
            yield
        finally:
            with anyio.CancelScope(shield=True):
                tracked = await in_thread(commits.tracked, self._workspace.project.root)
                await in_thread(tracker.record_checks_changes, tracked | self._journal.ledger.worked_on)

    def _is_yet_to_be_written(self, command: str) -> bool:
        """Say whether the command runs a script of the project that the user's own tree lacks too."""
        workdir = self._journal.setup.origin.workdir
        for part in shell.split(command) or ():
            scripts = [word for word in part.words[:2] if "/" in word and not word.startswith("/")]
            if any(not (workdir / script).exists() and "/bin/" not in script for script in scripts):
                return True
        return False

    async def _is_preexisting(self, result: CommandResult) -> bool:
        """Say whether it failed before the run, fails no differently now, and has nothing to do with the plan."""
        check = result.check
        before = self._journal.execution.baseline.get(check.command)
        if check.passed or before is None or self._journal.execution.retry_preexisting:
            return False
        if before.check.exit_code != check.exit_code or not failures.is_unchanged(before.failures, result.signature):
            return False
        paths = {target.path for target in (await self._plans.files()).targets}
        if not paths:
            return False
        paths |= self._journal.ledger.worked_on
        plan_text = f"{self._plans.task}\n{self._plans.plan.body}"
        tree = Tree(self._workspace.project)
        return not await in_thread(failures.concerns, result.signature, check.command, plan_text, paths, tree)
