"""Weighs the evidence for a piece of work whose checks pass."""

import anyio

from planexec.evidence.findings import Findings, Reason, Shortfall
from planexec.evidence.memory import CheckMemory
from planexec.evidence.old_code import OldCode
from planexec.evidence.old_tests import OldTests
from planexec.evidence.sides import Sides, divide
from planexec.evidence.tree_copy import TreeCopy
from planexec.evidence.trials import NoCopy, Trials
from planexec.evidence.work import RunCheck, Work
from planexec.store.workspace.blobs import Blobs


async def weigh(work: Work, blobs: Blobs, copy: TreeCopy, run: RunCheck, memory: CheckMemory) -> Findings:
    """Try the new tests on the old code and the old tests on the new, and return what that shows.

    Pass the same `memory` when the work comes back mended, so that no check runs twice on one tree.
    """
    sides = await anyio.to_thread.run_sync(
        divide, work.changes, blobs, work.planned, work.user_checks, work.plan_checks
    )
    try:
        return await _try_both_trees(work, sides, Trials(work, sides, copy, run, memory))
    finally:
        with anyio.CancelScope(shield=True):
            await anyio.to_thread.run_sync(copy.remove)


async def _try_both_trees(work: Work, sides: Sides, trials: Trials) -> Findings:
    old_tests = OldTests(work, sides, trials)
    old_code = OldCode(work, sides, trials)
    shortfalls = []
    if sides.inseparable:
        shortfalls.append(Shortfall(Reason.TESTS_INSIDE_CODE, paths=tuple(sides.inseparable)))
    try:
        await old_code.try_it()
        await old_tests.try_them()
        is_decisive = old_code.evidence is not None and not shortfalls and not old_tests.shortfalls
        await old_tests.try_without_unclear_files(is_decisive=is_decisive)
        if old_code.evidence:
            await old_tests.require_a_sight_of_the_copy()
    except NoCopy as error:
        command = [*work.user_checks, *work.plan_checks][0]
        shortfalls.append(Shortfall(Reason.COPY_UNPROVED, command, output=str(error)))
    shortfalls += old_code.shortfalls
    shortfalls += old_tests.shortfalls
    return Findings(old_code.evidence, tuple(dict.fromkeys(shortfalls)), old_tests.failure)
