"""Opens a journal for each run that a caller has asked for, and runs them until they end or are cancelled."""

import signal
import threading
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from typing import NamedTuple

import anyio
from anyio.abc import TaskGroup, TaskStatus

from planexec import events
from planexec.errors import Invalid, Status, Stop, unwrapping_groups
from planexec.files import replace_bytes
from planexec.results import BatchResults
from planexec.spelling import list_some
from planexec.store import locks
from planexec.store.journal import Journal
from planexec.store.runs import RunFolder, Runs
from planexec.store.state import RunState
from planexec.threads import in_thread
from planexec.workflow.admission import admit
from planexec.workflow.budget import SharedBudget
from planexec.workflow.chain.scheduling import Chain, resume_chain
from planexec.workflow.job import Caller, Job, Request, Resume, Start
from planexec.workflow.lost_spending import recover_for_killed_runs
from planexec.workflow.main import run_and_record
from planexec.workflow.resuming import OpenRun, resume_run
from planexec.workflow.run_group import RunGroup
from planexec.workflow.steering import take_orders


class Launch:
    def __init__(self, request: Request, caller: Caller) -> None:
        self._request = request
        self._caller = caller
        self._runs: list[OpenRun] = []
        self._closing: Journal | None = None
        """The run that merges the others, if they form a chain."""

    async def run(self) -> BatchResults:
        """Run to the end. If cancelled, each run first stops its processes and records that it was interrupted."""
        with unwrapping_groups():
            async with anyio.create_task_group() as group:
                if self._caller.ends_on_signal and threading.current_thread() is threading.main_thread():
                    await group.start(_cancel_on_signal, group.cancel_scope)
                await self._open_and_run(group)
                group.cancel_scope.cancel()
        if not self._runs:
            raise Stop(Status.INTERRUPTED, "Interrupted before anything was spent.")
        whole = self._closing.result if self._closing else None
        return BatchResults([run.journal.result for run in self._runs], whole)

    async def _open_and_run(self, tasks: TaskGroup) -> None:
        with ExitStack() as held:
            await in_thread(recover_for_killed_runs)
            await self._open_journals(held)
            spent = sum(run.journal.spent_usd for run in self._runs)
            budget = await in_thread(SharedBudget, self._runs[0].journal.setup.origin, spent)
            run_group = RunGroup(self._caller.user, budget)
            journals = [run.journal for run in self._runs]
            if self._closing:
                journals.append(self._closing)
            tasks.start_soon(take_orders, journals, run_group, tasks.cancel_scope)
            if self._closing:
                await Chain(self._runs, self._closing, run_group).run()
            else:
                await self._run_side_by_side(run_group)

    async def _run_side_by_side(self, run_group: RunGroup) -> None:
        slots = anyio.Semaphore(self._request.at_once)
        async with anyio.create_task_group() as group:
            for run in self._runs:
                group.start_soon(run_and_record, run.journal, run_group, slots, run.locks)

    async def _open_journals(self, held: ExitStack) -> None:
        request = self._request
        caller = self._caller
        if isinstance(request, Resume):
            await self._reopen_journals(request, held)
            return
        trusted = await admit(request.jobs[0], caller.user, preapproved=caller.yes, trusted=caller.trust)
        if request.is_chain:
            self._runs, self._closing = await start_chain(request, caller, trusted, held)
            return
        for job in request.jobs:
            own_locks = held.enter_context(ExitStack())
            journal = await start_run(job, caller, trusted, own_locks)
            self._runs.append(OpenRun(journal, own_locks))

    async def _reopen_journals(self, request: Resume, held: ExitStack) -> None:
        named = await in_thread(RunState, request.folder)
        if named.setup.started.chain:
            self._runs, self._closing = await resume_chain(named, request, self._caller, held)
        else:
            journal = await resume_run(request, self._caller, held)
            self._runs.append(OpenRun(journal, held))


async def _cancel_on_signal(scope: anyio.CancelScope, task_status: TaskStatus[None]) -> None:
    # A signal that is ignored, as under nohup, stays ignored.
    wanted = [number for number in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(number) != signal.SIG_IGN]
    with anyio.open_signal_receiver(signal.SIGINT, *wanted) as signals:
        task_status.started()
        async for _ in signals:
            scope.cancel()


class _Place(NamedTuple):
    """Where a run stands in its chain, if it is in one."""

    chain: str | None = None
    after: Sequence[RunFolder] = ()
    at_once: int = 1


async def start_run(job: Job, caller: Caller, trusted: tuple[str, ...], held: ExitStack) -> Journal:
    """Return the journal of a new run, whose locks are put in `held`."""
    project = job.config.project
    folder = await in_thread(lambda: Runs(project).create(job.title, may_write_tree=job.executes))
    if job.executes and not job.worktree:
        try:
            held.enter_context(locks.hold_tree(project, f"run {folder.id}"))
        except Invalid:
            folder.path.rmdir()
            raise
    held.enter_context(locks.hold_run(folder.path))
    return _open_journal(folder, job, caller, trusted, _Place())


async def start_chain(
    request: Start, caller: Caller, trusted: tuple[str, ...], held: ExitStack
) -> tuple[list[OpenRun], Journal]:
    """Return a new run for each plan, and the run that will merge them. Their locks are put in `held`."""
    config = request.jobs[0].config
    runs = Runs(config.project)
    folders = [await in_thread(runs.create, job.title) for job in request.jobs]
    # Made last, so that it is the latest run, which commands take by default.
    closing_folder = await in_thread(runs.create, "chain")
    held.enter_context(locks.hold_run(closing_folder.path))

    members = []
    for job, folder in zip(request.jobs, folders, strict=True):
        own_locks = held.enter_context(ExitStack())
        own_locks.enter_context(locks.hold_run(folder.path))
        place = _Place(closing_folder.id, [folders[position] for position in job.ancestors])
        members.append(OpenRun(_open_journal(folder, job, caller, trusted, place), own_locks))

    plans = list_some([str(member.journal.result.plan) for member in members])
    closing_job = Job("handoff", config, f"Merge the work of {plans}", worktree=True)
    place = _Place(closing_folder.id, folders, request.at_once)
    return members, _open_journal(closing_folder, closing_job, caller, trusted, place)


def _open_journal(folder: RunFolder, job: Job, caller: Caller, trusted: tuple[str, ...], place: _Place) -> Journal:
    """Write the job down. From here on, the run reads its task and its settings from `journal.setup`."""
    project = job.config.project
    started = events.Started(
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
        planner_named=job.kind == "handoff" and (job.names_planner or job.no_plan),
        unplanned=job.no_plan,
        parent=job.parent.id if job.parent else None,
        chain=place.chain,
        after=tuple(earlier.id for earlier in place.after),
        at_once=place.at_once,
    )
    folder.append(started)
    journal = Journal(folder)
    caller.watch(journal, started)
    journal.listeners.append(partial(caller.watch, journal))
    if job.plan and job.plan_path:
        replace_bytes(folder.plan, job.plan.text.encode(errors="replace"))
        journal.add(events.PlanSaved(project.display(job.plan_path)))
    if job.absent_dependencies:
        names = list_some(job.absent_dependencies)
        journal.note("depends-on", f"it depends on {names}: not among the plans given, so taken to be done already")
    return journal
