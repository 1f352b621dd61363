"""Runs the checks. Only their exit codes count."""

import os
import subprocess
import tempfile
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import IO

import anyio
import msgspec

from planexec import events as e
from planexec import guard
from planexec.plans.tree import Tree
from planexec.results import Check
from planexec.workflow import failures
from planexec.workflow.run import Run

_MOST_BYTES = 1_000_000


async def run_command(run: Run, command: str) -> tuple[Check, tuple[str, ...]]:
    """The outcome, and its signature if it failed."""
    began = time.monotonic()
    # Bytecode is trusted by the second and the size, so a quick edit after a check could go unseen.
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    with tempfile.TemporaryFile() as output:
        line = [*guard.command_line(run.folder.last_active), "/bin/sh", "-c", command]
        process = await anyio.open_process(
            line, cwd=run.project.workdir, env=environment, stdin=subprocess.DEVNULL, stdout=output, stderr=output
        )
        try:
            with anyio.move_on_after(run.settings.verify_timeout):
                await process.wait()
        finally:
            if (exit_code := process.returncode) is None:
                process.terminate()
            with anyio.CancelScope(shield=True):
                await process.aclose()
        lines = failures.lines_of(_both_ends(output))
    check = Check(command, exit_code, failures.trim(lines), time.monotonic() - began)
    return check, () if check.passed else failures.signature(lines)


def _both_ends(output: IO[bytes]) -> str:
    size = output.seek(0, os.SEEK_END)
    output.seek(0)
    start = output.read(_MOST_BYTES)
    output.seek(max(len(start), size - _MOST_BYTES))
    return (start + output.read()).decode(errors="replace")


async def run_baseline(run: Run) -> None:
    """Once, before any work, to learn which failures were there already."""
    if run.record.sessions.get("executor") is None and not run.record.result.attempts:
        await _run_all(run, [c for c in run.record.commands if c not in run.record.baseline], baseline=True)


async def run_checks(run: Run) -> list[Check]:
    return await _run_all(run, list(run.record.commands), baseline=False)


async def _run_all(run: Run, commands: list[str], *, baseline: bool) -> list[Check]:
    if not commands:
        return []
    run.emit(e.PhaseBegan("verify"))
    async with _noting_litter(run):
        return [await _run_one(run, command, baseline=baseline) for command in commands]


async def _run_one(run: Run, command: str, *, baseline: bool) -> Check:
    run.emit(e.ToolUsed("Baseline" if baseline else "Check", command))
    check, signature = await run_command(run, command)
    check = msgspec.structs.replace(check, preexisting=not baseline and _was_failing(run, check, signature))
    run.emit(e.Checked(check, signature, baseline))
    return check


@asynccontextmanager
async def _noting_litter(run: Run) -> AsyncIterator[None]:
    """What the checks write must not pass for work, even if they are interrupted."""
    workspace = run.workspace
    start, work = workspace.after, {change.path for change in workspace.work(run.record.result.changed)}
    try:
        yield
    finally:
        with anyio.CancelScope(shield=True):
            await run.snapshot("after")
        written = workspace.snapshots.changes(start, workspace.after)
        if litter := {change.path: change.new.blob for change in written if change.path not in work}:
            run.emit(e.Littered(litter))


def _was_failing(run: Run, check: Check, signature: tuple[str, ...]) -> bool:
    """It failed before the run, fails no differently now, and has nothing to do with the plan."""
    before = run.record.baseline.get(check.command)
    if check.passed or run.record.insists or not before or before.check.exit_code != check.exit_code:
        return False
    paths = {*(target.path for target in run.targets), *run.record.result.changed} if run.targets else set()
    return failures.is_unchanged(before.failures, signature) and not failures.concerns(
        signature, check.command, f"{run.task}\n{run.plan.body}", paths, Tree(run.project)
    )
