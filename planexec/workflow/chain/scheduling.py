"""Starts each run of a chain when those that it builds on have finished, and then closes the chain."""

from collections.abc import Sequence

import anyio

from planexec.errors import RESUME, Status, Stop, unwrapping_groups
from planexec.events import Ended
from planexec.spelling import list_some
from planexec.store.journal import Journal
from planexec.workflow import lifecycle
from planexec.workflow.chain.closing import close_chain
from planexec.workflow.chain.joining import record_base
from planexec.workflow.notifying import Notifier
from planexec.workflow.shared.run_group import RunGroup
from planexec.workflow.starting import OpenRun


class Chain:
    def __init__(self, members: Sequence[OpenRun], closing: Journal, run_group: RunGroup) -> None:
        self._members = members
        self._closing = closing
        self._run_group = run_group
        self._slots = anyio.Semaphore(closing.setup.started.at_once)
        self._journals = {journal.folder.id: journal for journal, _ in members}
        self._has_ended = {run: anyio.Event() for run in self._journals}

    async def run(self) -> None:
        """Run all that can be run. However it stops, every run is left with its end recorded."""
        outcome: Status | Stop = _interruption()
        notifier = Notifier(self._closing)
        try:
            await notifier.load()
            await record_base(self._closing)
            with unwrapping_groups():
                async with anyio.create_task_group() as group:
                    for member in self._members:
                        group.start_soon(self._run_when_ready, member)
                outcome = self._failure() or await close_chain(self._closing, self._run_group)
        except Exception as error:
            outcome = lifecycle.as_stop(error, self._closing.folder)
        finally:
            for journal in self._journals.values():
                if journal.setup.ended is None:
                    _record_end(journal, _interruption())
            _record_end(self._closing, outcome)
            with anyio.CancelScope(shield=True):
                await notifier.tell_of_end()

    async def _run_when_ready(self, member: OpenRun) -> None:
        journal = member.journal
        if not journal.is_finished:
            for run in journal.setup.started.after:
                await self._has_ended[run].wait()
            blockers = self._blockers_of(journal)
            if blockers:
                _record_end(journal, Stop(Status.INTERRUPTED, f"Held back: {_describe(blockers)}."))
            else:
                await lifecycle.run_and_record(journal, self._run_group, self._slots, member.locks)
        self._has_ended[journal.folder.id].set()

    def _blockers_of(self, journal: Journal) -> list[Journal]:
        """Return the runs before this one that stopped for reasons of their own."""
        ancestors = [self._journals[run] for run in journal.setup.started.after]
        unfinished = {ancestor.folder.id: ancestor for ancestor in ancestors if not ancestor.is_finished}
        return [run for run in unfinished.values() if unfinished.keys().isdisjoint(run.setup.started.after)]

    def _failure(self) -> Stop | None:
        """Return why the chain cannot be closed, with the gravest status among the runs that hold it up."""
        blockers = self._blockers_of(self._closing)
        if not blockers:
            return None
        statuses = [blocker.result.status for blocker in blockers]
        gravest = max(statuses, key=lambda status: status.exit_code)
        return Stop(gravest, f"The chain is not finished: {_describe(blockers)}.", RESUME)


def _interruption() -> Stop:
    return Stop(Status.INTERRUPTED, "Interrupted.", RESUME)


def _describe(journals: Sequence[Journal]) -> str:
    results = [journal.result for journal in journals]
    return list_some([f"{result.plan} ended {result.status}" for result in results])


def _record_end(journal: Journal, outcome: Status | Stop) -> None:
    journal.add(Ended(lifecycle.result_of(journal, outcome)))
