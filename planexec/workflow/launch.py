"""Runs what a caller has asked for: one run or many, until they end or are cancelled."""

import signal
import threading
from contextlib import ExitStack

import anyio
from anyio.abc import TaskStatus

from planexec.errors import Status, Stop, unwrapping_groups
from planexec.results import BatchResults
from planexec.store.journal import Journal
from planexec.store.state import RunState
from planexec.threads import in_thread
from planexec.workflow.budget import SharedBudget
from planexec.workflow.chain.scheduling import Chain, resume_chain
from planexec.workflow.job import Caller, Request, Resume
from planexec.workflow.lost_spending import recover_for_killed_runs
from planexec.workflow.main import run_and_record
from planexec.workflow.run_group import RunGroup
from planexec.workflow.starting import OpenRun, admit, resume_run, start_chain, start_run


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
                await self._open_and_run()
                group.cancel_scope.cancel()
        if not self._runs:
            raise Stop(Status.INTERRUPTED, "Interrupted before anything was spent.")
        whole = self._closing.result if self._closing else None
        return BatchResults([run.journal.result for run in self._runs], whole)

    async def _open_and_run(self) -> None:
        with ExitStack() as held:
            await in_thread(recover_for_killed_runs)
            await self._open_journals(held)
            spent = sum(run.journal.spent_usd for run in self._runs)
            budget = await in_thread(SharedBudget, self._runs[0].journal.setup.origin, spent)
            run_group = RunGroup(self._caller.user, budget)
            if self._closing:
                await Chain(self._runs, self._closing, run_group).run()
            else:
                await self._run_side_by_side(run_group)

    async def _run_side_by_side(self, run_group: RunGroup) -> None:
        slots = anyio.Semaphore(self._request.at_once)
        async with anyio.create_task_group() as group:
            for journal, locks in self._runs:
                group.start_soon(run_and_record, journal, run_group, slots, locks)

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
            locks = held.enter_context(ExitStack())
            journal = await start_run(job, caller, trusted, locks)
            self._runs.append(OpenRun(journal, locks))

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
