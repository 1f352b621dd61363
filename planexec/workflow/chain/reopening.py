"""Opens the journals of a chain that has stopped. Resuming any of its runs continues them all."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace

from planexec.errors import Invalid
from planexec.spelling import list_some
from planexec.store import locks
from planexec.store.journal import Journal
from planexec.store.runs import Runs
from planexec.workflow.job import Caller, Resume
from planexec.workflow.resuming import carry_on, refuse_if_over, refuse_if_taken_back
from planexec.workflow.shared.threads import in_thread
from planexec.workflow.starting import OpenRun


async def resume_chain(
    named: Journal, request: Resume, caller: Caller, held: ExitStack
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
