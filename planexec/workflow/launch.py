"""Starts and resumes runs: one or many, until they end or a signal ends them."""

import signal
import threading
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import anyio
import msgspec

from planexec import events as e
from planexec.config.load import load
from planexec.config.schema import Settings
from planexec.errors import Invalid, Status, Stop
from planexec.policy import trust
from planexec.project import Project
from planexec.results import Result
from planexec.store import locks, worktrees
from planexec.store.record import Record
from planexec.store.runs import RunFolder, Runs
from planexec.user import User
from planexec.workflow import admission
from planexec.workflow.job import Job
from planexec.workflow.lifecycle import see_through
from planexec.workflow.pool import Pool
from planexec.workflow.run import Run

_OVER = (Status.VERIFIED, Status.UNVERIFIED, Status.NOTHING_TO_DO, Status.OK)


@dataclass(frozen=True)
class Caller:
    user: User
    on_event: Callable[[e.Event], None]
    yes: bool
    trust: bool


def start(jobs: Sequence[Job], caller: Caller, at_once: int) -> list[Result]:
    async def prepare(held: ExitStack) -> list[tuple[Run, ExitStack]]:
        trusted = await _admit(jobs, caller)
        pool = Pool(jobs[0].config.project, caller.user, caller.on_event)
        return [_create(job, trusted, caller, pool, held.enter_context(ExitStack())) for job in jobs]

    return _supervise(prepare, at_once)


def resume(folder: RunFolder, flags: Mapping[str, Any], answer: str | None, caller: Caller) -> Result:
    async def prepare(held: ExitStack) -> list[tuple[Run, ExitStack]]:
        held.enter_context(locks.hold_run(folder.path))
        record = folder.record()
        _refuse_if_over(record, flags)
        project = Project(record.started.workdir)
        settings = _amended(record, flags)
        if record.kind == "run" and not record.executing and (record.via is None or settings != record.settings):
            admission.require_approver(caller.user, caller.yes or record.preapproved)
        known = record.started.trusted
        await admission.obtain_trust(
            trust.claude_items(project), project, caller.user, granted=caller.trust, known=known
        )
        if record.kind in ("run", "handoff") and not record.started.worktree:
            held.enter_context(locks.hold_tree(project, f"run {folder.id}"))
        run = Run(folder, record, Pool(project, caller.user, caller.on_event))
        run.workspace.settle()
        if settings != record.settings:
            run.emit(e.Configured(settings))
        run.emit(e.Resumed(caller.yes, answer, record.result.usd))
        return [(run, held)]

    return _supervise(prepare, 1)[0]


def _amended(record: Record, flags: Mapping[str, Any]) -> Settings:
    """The settings stay as the journal froze them, bar the flags given now."""
    flagged = load(Path(record.started.workdir), flags).settings if flags else None
    given = {key: getattr(flagged, key) for key in flags}
    if "escalate" in given and "exec" not in given:
        given["escalate"] = (*record.settings.escalate[: record.rung], *given["escalate"])
    if policy := record.settings.policy:
        # An exception granted since is the way out of a refusal.
        with suppress(Invalid):
            current = load(Path(record.started.workdir)).settings.policy or policy
            given["policy"] = msgspec.structs.replace(policy, exceptions=current.exceptions)
    return msgspec.structs.replace(record.settings, **given)


def _refuse_if_over(record: Record, flags: Mapping[str, Any]) -> None:
    run, status = record.started.run, record.result.status
    if record.ended and status in _OVER and not (status is Status.UNVERIFIED and "verify" in flags):
        raise Invalid(f"Run {run} is over: it ended {status}.", "`planexec runs` lists the others.")
    if record.result.undone:
        raise Invalid(f"Run {run} was undone.", f"Bring its work back with `planexec undo {run}` first.")


async def _admit(jobs: Sequence[Job], caller: Caller) -> tuple[str, ...]:
    job, config = jobs[0], jobs[0].config
    if job.kind == "run":
        admission.require_approver(caller.user, caller.yes)
    if job.worktree:
        worktrees.require_commit(config.project)
    admission.check_files(config)
    items = [*trust.claude_items(config.project), *trust.config_items(config)]
    trusted = await admission.obtain_trust(items, config.project, caller.user, granted=caller.trust)
    if job.executes and not (job.worktree and config.settings.setup):
        admission.find_programs(config.settings.verify, config.project)
    return trusted


def _create(job: Job, trusted: tuple[str, ...], caller: Caller, pool: Pool, held: ExitStack) -> tuple[Run, ExitStack]:
    project = job.config.project
    folder = Runs(project).create(job.title)
    if job.executes and not job.worktree:
        try:
            held.enter_context(locks.hold_tree(project, f"run {folder.id}"))
        except Invalid:
            folder.path.rmdir()
            raise
    held.enter_context(locks.hold_run(folder.path))
    started = e.Started(
        run=folder.id,
        kind=job.kind,
        task=job.task,
        workdir=str(project.workdir),
        settings=job.config.settings,
        trusted=trusted,
        approved=caller.yes,
        worktree=job.worktree,
        steps=job.steps,
        output=str(job.output) if job.output else None,
        strict=job.strict,
    )
    folder.append(started)
    caller.on_event(started)
    run = Run(folder, Record(started), pool)
    if job.plan and job.plan_path:
        run.keep_plan(job.plan.text, job.plan_path)
    return run, held


def _supervise(prepare: Callable[[ExitStack], Awaitable[list[tuple[Run, ExitStack]]]], at_once: int) -> list[Result]:
    runs: list[Run] = []

    async def main() -> None:
        slots = anyio.Semaphore(at_once)
        async with anyio.create_task_group() as outer:
            await outer.start(_cancel_on_signal, outer.cancel_scope)
            with ExitStack() as held:
                prepared = await prepare(held)
                runs.extend(run for run, _ in prepared)
                async with anyio.create_task_group() as group:
                    for run, its_locks in prepared:
                        group.start_soon(see_through, run, slots, its_locks)
            outer.cancel_scope.cancel()

    try:
        anyio.run(main)
    except ExceptionGroup as group:
        raise group.exceptions[0] from None
    if not runs:
        raise Stop(Status.INTERRUPTED, "Interrupted before anything was spent.")
    return [run.record.result for run in runs]


async def _cancel_on_signal(scope: anyio.CancelScope, task_status: Any = anyio.TASK_STATUS_IGNORED) -> None:
    if threading.current_thread() is not threading.main_thread():
        task_status.started()
        return
    # A signal that is ignored, as under nohup, stays ignored.
    wanted = [number for number in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(number) != signal.SIG_IGN]
    with anyio.open_signal_receiver(signal.SIGINT, *wanted) as signals:
        task_status.started()
        async for _ in signals:
            scope.cancel()
