"""Runs what a caller has asked for: one run or many, until they end or are cancelled."""

import signal
import threading
from contextlib import ExitStack
from typing import NamedTuple

import anyio
from anyio.abc import TaskStatus

from planexec.errors import Status, Stop, unwrapping_groups
from planexec.results import Result
from planexec.store.journal import Journal
from planexec.workflow.job import Caller, Request, Resume
from planexec.workflow.lifecycle import run_and_record
from planexec.workflow.preflight.admission import admit
from planexec.workflow.resuming import resume_run
from planexec.workflow.shared.batch import Batch
from planexec.workflow.shared.budget import SharedBudget
from planexec.workflow.shared.threads import in_thread
from planexec.workflow.starting import start_run


class _OpenRun(NamedTuple):
    journal: Journal
    locks: ExitStack


class Launch:
    def __init__(self, request: Request, caller: Caller) -> None:
        self._request = request
        self._caller = caller
        self._runs: list[_OpenRun] = []

    async def run(self) -> list[Result]:
        """Run to the end. If cancelled, each run first stops its processes and records that it was interrupted."""
        with unwrapping_groups(), ExitStack() as held:
            await self._open_journals(held)
            first = self._runs[0].journal
            budget = await in_thread(SharedBudget, first.setup.origin, first.spent_usd)
            batch = Batch(self._caller.user, budget)
            slots = anyio.Semaphore(self._request.at_once)
            async with anyio.create_task_group() as group:
                for journal, locks in self._runs:
                    group.start_soon(run_and_record, journal, batch, slots, locks)
        return self._results()

    def run_blocking(self) -> list[Result]:
        """Run to the end on a loop of its own, or until a signal comes."""
        with unwrapping_groups():
            anyio.run(self._run_until_signal)
        if not self._runs:
            raise Stop(Status.INTERRUPTED, "Interrupted before anything was spent.")
        return self._results()

    async def _run_until_signal(self) -> None:
        async with anyio.create_task_group() as group:
            if threading.current_thread() is threading.main_thread():
                await group.start(_cancel_on_signal, group.cancel_scope)
            await self.run()
            group.cancel_scope.cancel()

    async def _open_journals(self, held: ExitStack) -> None:
        request = self._request
        caller = self._caller
        if isinstance(request, Resume):
            journal = await resume_run(request, caller, held)
            self._runs.append(_OpenRun(journal, held))
            return
        trusted = await admit(request.jobs[0], caller.user, preapproved=caller.yes, trusted=caller.trust)
        for job in request.jobs:
            locks = held.enter_context(ExitStack())
            journal = await start_run(job, caller, trusted, locks)
            self._runs.append(_OpenRun(journal, locks))

    def _results(self) -> list[Result]:
        return [run.journal.receipt.result for run in self._runs]


async def _cancel_on_signal(scope: anyio.CancelScope, task_status: TaskStatus[None]) -> None:
    # A signal that is ignored, as under nohup, stays ignored.
    wanted = [number for number in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(number) != signal.SIG_IGN]
    with anyio.open_signal_receiver(signal.SIGINT, *wanted) as signals:
        task_status.started()
        async for _ in signals:
            scope.cancel()
