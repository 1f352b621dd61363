"""The run, from start to a recorded end, whatever stops it. `phases.py` has what lies between."""

import traceback
from contextlib import AsyncExitStack, ExitStack, suppress

import anyio
from msgspec.structs import replace

from planexec import events
from planexec.claude.faults import RateLimited
from planexec.errors import RESUME, Status, Stop, unwrapping_groups
from planexec.files import replace_surrogates
from planexec.results import Result
from planexec.spelling import list_some
from planexec.store.journal import Journal
from planexec.store.runs import RunFolder, Runs
from planexec.threads import import_in_thread, in_thread, on_the_loop
from planexec.workflow import steering, worktree
from planexec.workflow.budget import LimitWaiter
from planexec.workflow.comparison import compare_diff_to_plan
from planexec.workflow.earlier_work import continue_earlier_run, take_over_from_parent
from planexec.workflow.notifying import NotifiedUser, Notifier
from planexec.workflow.plan_store import PlanStore
from planexec.workflow.run_group import RunGroup
from planexec.workflow.sandboxing import prepare_sandbox
from planexec.workflow.steps import tick_steps
from planexec.workspace.pruning import clear_after
from planexec.workspace.workspace import Workspace


async def run_and_record(journal: Journal, run_group: RunGroup, slots: anyio.Semaphore, locks: ExitStack) -> None:
    """Run when one of `slots` is free. Then record the end, release `locks`, and tell the user."""
    plans = PlanStore(journal)
    notifier = Notifier(journal)
    run_group = replace(run_group, user=NotifiedUser(run_group.user, notifier))
    outcome: Status | Stop = Stop(Status.INTERRUPTED, "Interrupted.", RESUME)
    try:
        await notifier.load()
        async with slots:
            outcome = await _run_through_pauses(journal, plans, run_group)
    except Exception as error:
        outcome = as_stop(error, journal.folder)
        if isinstance(error, RateLimited):
            run_group.budget.halt = error
    finally:
        with anyio.CancelScope(shield=True):
            with locks:
                await _record_end(journal, plans, outcome)
            await notifier.tell_of_end()


async def _run_through_pauses(journal: Journal, plans: PlanStore, run_group: RunGroup) -> Status:
    """Run the phases, and again after each pause: the user's, or for a limit. The journal says where to go on."""
    waiter = LimitWaiter(journal)
    callers_listeners = list(journal.listeners)
    while True:
        try:
            with unwrapping_groups(), anyio.CancelScope() as pausable:
                run_group.pausable[journal.folder.id] = pausable
                return await _run_in_sandbox(journal, plans, run_group)
            await steering.consult_user(journal, plans, run_group.user)  # their pause has cancelled the scope
        except RateLimited as limit:
            if not await waiter.sit_out(limit):
                raise
        journal.listeners[:] = callers_listeners  # the phases add their own anew


async def _run_in_sandbox(journal: Journal, plans: PlanStore, run_group: RunGroup) -> Status:
    """Return how the run ends, or raise Stop."""
    async with AsyncExitStack() as opened:
        with anyio.CancelScope(shield=True):  # a run that is paused or stopped must know its plan and its worktree
            sandbox = await opened.enter_async_context(prepare_sandbox(journal))  # which knows what to redact
            await _load_what_was_given(journal, plans)
        journal.add(events.PhaseBegan("preflight"))
        # The SDK takes most of a second to load, during which the run is on the screen and its sandbox is proved.
        await import_in_thread("planexec.workflow.phases")
        from planexec.workflow.phases import run_phases

        return await run_phases(journal, plans, run_group, sandbox)


async def _load_what_was_given(journal: Journal, plans: PlanStore) -> None:
    """Take in any plan or earlier work that the run starts from. A new `run` has neither."""
    await continue_earlier_run(journal, plans)  # if this hands an unfinished plan off again
    await plans.load()
    await take_over_from_parent(journal)  # if this is a follow-up
    await plans.take_task_as_plan()  # if it is to have no other


async def _record_end(journal: Journal, plans: PlanStore, outcome: Status | Stop) -> None:
    try:
        await _wrap_up(journal, plans, _status_of(outcome))
    except Exception as error:
        outcome = as_stop(error, journal.folder)
    journal.add(events.Ended(result_of(journal, outcome)))
    is_finished = _status_of(outcome).exit_code == 0
    with suppress(OSError):  # the next run tries again
        await in_thread(clear_after, Runs(journal.setup.origin), journal.folder, is_finished=is_finished)


async def _wrap_up(journal: Journal, plans: PlanStore, status: Status) -> None:
    """Leave the plan's ticks, the receipt and the branch true to the work."""
    if not (journal.execution.has_begun and plans.has_plan and journal.setup.project.root.is_dir()):
        return
    workspace = Workspace(journal, on_the_loop(journal.add))
    put_back = await in_thread(workspace.put_back_missing)
    if put_back:
        remark = f"these files went missing during a command or a check, and were put back: {list_some(put_back)}"
        journal.note("put-back", replace_surrogates(remark), "info")
    has_passed = status.exit_code == 0
    if has_passed:
        steering.note_unheard_words(journal)
    await tick_steps(journal, plans, workspace, has_passed=has_passed)
    if journal.setup.worktree and (has_passed or status is Status.FAILED):
        await worktree.commit_work(journal, workspace, plans, status)
    await compare_diff_to_plan(journal, plans, workspace)


def _status_of(outcome: Status | Stop) -> Status:
    if isinstance(outcome, Stop):
        return outcome.status
    return outcome


def as_stop(error: Exception, folder: RunFolder) -> Stop:
    if isinstance(error, Stop):
        return error
    log = folder.path / "crash.log"
    log.write_text("".join(traceback.format_exception(error)), errors="replace")
    return Stop(Status.CRASHED, f"planexec crashed: {error!r}. The traceback is in {log}.", RESUME)


def result_of(journal: Journal, outcome: Status | Stop) -> Result:
    result = journal.result
    if isinstance(outcome, Status):
        return replace(result, status=outcome, error=None)
    advice = outcome.advice_for(journal.folder.id)
    resets_at = outcome.resets_at if isinstance(outcome, RateLimited) else None
    return replace(result, status=outcome.status, error=f"{outcome.cause} {advice}".strip(), resets_at=resets_at)
