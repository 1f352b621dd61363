"""Starts each run of a chain when those that it builds on have finished. Resuming any of them continues them all."""

from collections.abc import Sequence
from contextlib import ExitStack

import anyio
from msgspec.structs import replace

from planexec.errors import RESUME, Invalid, Status, Stop, unwrapping_groups
from planexec.events import Ended
from planexec.spelling import list_some
from planexec.store import locks
from planexec.store.journal import Journal
from planexec.store.runs import Runs
from planexec.store.state import RunState
from planexec.threads import in_thread
from planexec.workflow import main
from planexec.workflow.chain.closing import close_chain
from planexec.workflow.chain.joining import record_base
from planexec.workflow.job import Caller, Resume
from planexec.workflow.notifying import Notifier
from planexec.workflow.resuming import OpenRun, carry_on, refuse_if_over, refuse_if_taken_back
from planexec.workflow.run_group import RunGroup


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
            outcome = main.as_stop(error, self._closing.folder)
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
                await main.run_and_record(journal, self._run_group, self._slots, member.locks)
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
    journal.add(Ended(main.result_of(journal, outcome)))


async def resume_chain(
    named: RunState, request: Resume, caller: Caller, held: ExitStack
) -> tuple[list[OpenRun], Journal]:
    """Return the runs of the chain that `named` is in, and its closing run. Their locks are put in `held`."""
    runs = Runs(named.setup.origin)
    folder = runs.find(named.setup.started.chain)
    held.enter_context(locks.hold_run(folder.path))
    closing = await in_thread(Journal, folder)
    refuse_if_over(closing, request.flags)

    members = []
    for run in closing.setup.started.after:
        folder = runs.find(run)
        own_locks = held.enter_context(ExitStack())
        own_locks.enter_context(locks.hold_run(folder.path))
        journal = await in_thread(Journal, folder)
        refuse_if_taken_back(journal)
        members.append(OpenRun(journal, own_locks))

    unfinished = [member.journal for member in members if not member.journal.is_finished]
    answered = _run_to_answer(request, unfinished)
    without_answer = replace(request, answer=None)
    for journal in [*unfinished, closing]:
        await carry_on(journal, request if journal is answered else without_answer, caller, held)
    return members, closing


def _run_to_answer(request: Resume, unfinished: Sequence[Journal]) -> Journal | None:
    """Return the run that `--answer` is for: the one named, or else the only one that asked or stopped."""
    if request.answer is None:
        return None
    waiting = {journal.folder.id for journal in unfinished}
    stopped = [journal for journal in unfinished if waiting.isdisjoint(journal.setup.started.after)]
    named = [journal for journal in unfinished if journal.folder.id == request.folder.id]
    asking = [journal for journal in stopped if journal.result.questions]
    candidates = named or asking or stopped
    if not candidates:
        raise Invalid("Every plan of the chain is done, so no model would read the answer.", "Resume without it.")
    if len(candidates) > 1:
        ids = list_some([journal.folder.id for journal in candidates])
        raise Invalid(f"The answer could be for any of {ids}.", "Name one of them after `planexec resume`.")
    return candidates[0]
