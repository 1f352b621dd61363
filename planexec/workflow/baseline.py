"""Runs the checks before any work, to learn which failures were there already."""

from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from pathlib import Path

import anyio

from planexec import events
from planexec.checks.bash import CANNOT_START
from planexec.checks.memory import CheckMemory, How, TreeId
from planexec.errors import Invalid
from planexec.policy import shell
from planexec.results import Check
from planexec.store.journal import Journal
from planexec.store.state import RunState
from planexec.workflow import hindrances
from planexec.workflow.checking import Checks


@asynccontextmanager
async def taking_meanwhile(journal: Journal, checks: Checks) -> AsyncIterator[anyio.CancelScope]:
    """Run the user's checks in the background. Leaving waits for them, unless the scope is cancelled."""
    setup = journal.setup
    # A suite that must not run in a copy must not run beside the planner's commands either.
    may_overlap = setup.executes and setup.settings.evidence and not setup.worktree
    waiting = list(setup.settings.verify) if may_overlap and not journal.ledger.worked_on else []

    async def take_unannounced() -> None:  # the time is the planner's or the user's
        while waiting:
            await _take(journal, checks, waiting[0])
            del waiting[0]

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(take_unannounced)
        yield tasks.cancel_scope
        if waiting and not tasks.cancel_scope.cancel_called:
            journal.add(events.PhaseBegan("verify"))


async def complete(journal: Journal, checks: Checks) -> None:
    """Run each final check that has not run yet, or not since the user's last edit."""
    if journal.ledger.worked_on:
        return
    tree = await checks.trees.now()
    for command in journal.planning.final_checks:
        if not _result_for(command, tree, checks.memory):
            checks.announce("Baseline", command)
            await _take(journal, checks, command)


def results_for(tree: TreeId, state: RunState, memory: CheckMemory) -> dict[str, Check]:
    """Return the results from which nothing but the run's work separates `tree`."""
    if state.ledger.byproducts or state.ledger.unsaved:
        return {}  # a check may have failed only for want of what was built or installed since
    results = {command: _result_for(command, tree, memory) for command in state.execution.baseline}
    return {command: check for command, check in results.items() if check}


async def require_able_to_start(journal: Journal, checks: Checks, commands: Iterable[str]) -> None:
    """Stop before any model is paid if a check cannot start in the worktree."""
    for command in commands:
        before = journal.execution.baseline.get(command)
        check = before.check if before else None
        if check is None or check.exit_code in CANNOT_START:
            checks.announce("Baseline", command)
            check = await _take(journal, checks, command)
        if check.exit_code in CANNOT_START and not _is_yet_to_be_written(command, journal.setup.origin.workdir):
            cause = f"The check `{command}` cannot start in the worktree:\n{check.output}\n"
            advice = 'Install what it needs: `planexec resume RUN --setup "COMMAND"`.'
            raise Invalid(cause, advice)


async def _take(journal: Journal, checks: Checks, command: str) -> Check:
    tree = await checks.trees.now()
    result = await checks.run_afresh(command, tree)
    if not journal.ledger.worked_on:
        checks.memory.remember(result, TreeId(tree.outside_edits), How.AS_BASELINE)
    journal.add(events.Checked(result.check, result.signature, baseline=True))
    hindrances.stop_if_timed_out(journal, result.check)
    hindrances.stop_if_secret_is_missing(journal, result.check, checks.runner.sandbox)
    return result.check


def _result_for(command: str, tree: TreeId, memory: CheckMemory) -> Check | None:
    results = memory.results(command, TreeId(tree.outside_edits), How.AS_BASELINE)
    return results[-1].check if results else None


def _is_yet_to_be_written(command: str, workdir: Path) -> bool:
    """Say whether the command runs a script of the project that the user's own tree lacks too."""
    for part in shell.split(command) or ():
        scripts = [word for word in part.words[:2] if "/" in word and not word.startswith("/")]
        if any(not (workdir / script).exists() and "/bin/" not in script for script in scripts):
            return True
    return False
