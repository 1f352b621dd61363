"""Weighs the evidence for a piece of work whose checks pass."""

import os
from pathlib import Path

import anyio

from planexec.evidence import commands
from planexec.evidence.findings import Findings, Reason, Shortfall
from planexec.evidence.old_code import OldCode
from planexec.evidence.old_tests import OldTests
from planexec.evidence.sides import Sides, divide
from planexec.evidence.tree_copy import TreeCopy
from planexec.evidence.trials import NoCopy, Trials
from planexec.evidence.work import History, RunCheck, Work
from planexec.project import Project
from planexec.store.workspace.blobs import Blobs


async def weigh(work: Work, blobs: Blobs, folder: Path, run: RunCheck, history: History) -> Findings:
    """Try the old tests on the new code and the new tests on the old, and return what that shows.

    The copy of `blobs.project` is made in `folder`, which is deleted before and after. Pass the same `history` when
    the work comes back mended, so that no check runs twice on one tree.
    """
    sides = await anyio.to_thread.run_sync(
        divide, work.changes, blobs, work.planned, work.user_checks, work.plan_checks
    )
    copy = TreeCopy(blobs, folder, _needed_paths(work, blobs.project))
    try:
        return await _try_both_trees(work, sides, Trials(work, sides, copy, run, history))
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
        await old_tests.try_them()
        await old_code.try_it()
        is_decisive = old_code.evidence is not None and not shortfalls and not old_tests.shortfalls
        await old_tests.try_without_unclear_files(is_decisive=is_decisive)
    except NoCopy as error:
        command = [*work.user_checks, *work.plan_checks][0]
        shortfalls.append(Shortfall(Reason.COPY_UNPROVED, command, output=str(error)))
    shortfalls += old_code.shortfalls
    shortfalls += old_tests.shortfalls
    return Findings(old_code.evidence, tuple(dict.fromkeys(shortfalls)), old_tests.failure)


def _needed_paths(work: Work, project: Project) -> list[str]:
    """Return the files that the copy must have even if git ignores them: the run's own, and any that a check names."""
    paths = [*work.planned, *(change.path for change in work.changes)]
    workdir = project.workdir.relative_to(project.root)
    for command in (*work.user_checks, *work.plan_checks):
        # A folder or a program may have been built from the new code, so only settings are taken.
        paths += [os.path.normpath(workdir / word) for word in commands.words_of(command) if ".env" in word]
    return paths
