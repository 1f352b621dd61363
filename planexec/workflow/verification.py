"""Judges the work. The executor's word counts for nothing."""

from collections.abc import Collection

from planexec import events as e
from planexec.errors import Status, Stop
from planexec.results import Attempt
from planexec.store.snapshots import Change
from planexec.workflow.checks import run_checks
from planexec.workflow.consulting import diff_for_models, review
from planexec.workflow.coverage import take_stock
from planexec.workflow.run import Run

MOST_REVIEWS = 3


async def verify(run: Run) -> Status | None:
    """How the run ends, or None if the work goes back to an executor."""
    record, model = run.record, str(run.record.executor)
    work = await take_stock(run)
    if problems := await _problems(run, work):
        run.emit(e.Judged(Attempt(model, tuple(problems))))
        return None
    if run.cast.reviewer and (findings := await review(run, work)):
        run.emit(e.Judged(Attempt(model, (run.say("problem.md", kind="review", findings=findings),), by_reviewer=True)))
        if record.reviews < MOST_REVIEWS:
            return None
        cause = f"The review still finds serious problems after {MOST_REVIEWS} rounds."
        raise Stop(Status.FAILED, cause, "See `planexec show RUN --diff`; `planexec resume RUN` allows more rounds.")

    run.emit(e.Judged(Attempt(model, ())))
    if old := [check.command for check in record.result.checks if check.preexisting]:
        run.note("preexisting", f"`{old[0]}` failed in the same way before the run")
        cause = f"`{old[0]}` fails as it did before the run, for reasons outside the plan, so no retry was paid for."
        raise Stop(Status.FAILED, cause, "The work is in place. Mend that failure, then `planexec resume RUN`.")
    return Status.VERIFIED if record.commands else Status.UNVERIFIED


async def _problems(run: Run, work: Collection[Change]) -> list[str]:
    # Ticking the plan's boxes is no work.
    if all(run.origin.root / change.path == run.plan_path for change in work) and not run.record.coverage.unseen:
        return [run.say("problem.md", kind="empty")]
    outcomes = await run_checks(run)
    problems = [run.say("problem.md", kind="check", check=c) for c in outcomes if not (c.passed or c.preexisting)]
    coverage = run.record.coverage
    if coverage.tampered:
        diff = diff_for_models(run, [change for change in work if change.path in coverage.tampered])
        problems.append(run.say("problem.md", kind="tampered", paths=coverage.tampered, diff=diff))
    if unexplained := [path for path in coverage.untouched if path not in run.record.result.excused]:
        problems.append(run.say("problem.md", kind="untouched", paths=unexplained))
    return problems
