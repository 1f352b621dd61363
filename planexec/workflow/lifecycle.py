"""Sees a run through to a recorded end, whatever stops it."""

import traceback
from contextlib import ExitStack

import anyio
import msgspec

from planexec import events as e
from planexec.claude.faults import RateLimited
from planexec.errors import RESUME, Status, Stop
from planexec.results import Result
from planexec.workflow import branch
from planexec.workflow.coverage import take_stock
from planexec.workflow.main import conduct
from planexec.workflow.run import Run

_FINAL = (Status.VERIFIED, Status.UNVERIFIED, Status.FAILED)


async def see_through(run: Run, slots: anyio.Semaphore, locks: ExitStack) -> None:
    outcome: Status | Stop = Stop(Status.INTERRUPTED, "Interrupted.", RESUME)
    try:
        async with slots:
            try:
                outcome = await conduct(run)
            finally:
                await run.close_sessions()
    except Exception as error:
        outcome = _as_stop(run, error)
    finally:
        with anyio.CancelScope(shield=True), locks:
            try:
                await _wrap_up(run, outcome if isinstance(outcome, Status) else outcome.status)
            except Exception as error:
                outcome = _as_stop(run, error)
            run.emit(e.Ended(_result(run, outcome)))


async def _wrap_up(run: Run, status: Status) -> None:
    if run.record.executing and not run.record.tree_settled:
        await take_stock(run)
    if run.record.worktree and run.record.result.changed and status in _FINAL:
        await branch.commit_the_work(run, status)


def _as_stop(run: Run, error: Exception) -> Stop:
    if isinstance(error, RateLimited):
        run.pool.halt = error
    if isinstance(error, Stop):
        return error
    log = run.folder.path / "crash.log"
    log.write_text("".join(traceback.format_exception(error)))
    return Stop(Status.CRASHED, f"planexec crashed: {error!r}. The traceback is in {log}.", RESUME)


def _result(run: Run, outcome: Status | Stop) -> Result:
    if isinstance(outcome, Status):
        return msgspec.structs.replace(run.record.result, status=outcome, error=None)
    advice = outcome.advice.replace(" RUN", f" {run.folder.id}")
    return msgspec.structs.replace(run.record.result, status=outcome.status, error=f"{outcome.cause} {advice}".strip())
