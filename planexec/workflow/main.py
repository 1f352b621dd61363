"""The run, from start to finish.

    preflight → plan → export → lint → approve ─┬─ switch ───────────────┬→ execute → verify
                 ↑                              └─ handoff: cold read ───┘     ↑         │
                 └──── feedback, or the cold reader's questions ────────────────┘ retry ──┘ escalate

Each phase looks at the record first, so a resumed run passes straight through what is already done.
"""

from planexec.errors import Status
from planexec.workflow.approval import approve
from planexec.workflow.cold_read import check_only
from planexec.workflow.crossing import cross_over
from planexec.workflow.execution import Executor
from planexec.workflow.planning import Planner
from planexec.workflow.preflight import preflight
from planexec.workflow.run import Run
from planexec.workflow.verification import verify


async def conduct(run: Run) -> Status:
    if run.has_plan and run.has_nothing_to_do():
        return Status.NOTHING_TO_DO
    await preflight(run)
    if run.record.kind == "check":
        return await check_only(run)

    planner, executor = Planner(run), Executor(run)
    if not run.has_plan and not await planner.plan():
        return Status.NOTHING_TO_DO
    while not run.record.executing:
        await planner.lint_and_mend()
        if run.record.kind == "plan" or not await approve(run, planner):
            return Status.PLANNED
        if run.has_nothing_to_do():
            return Status.NOTHING_TO_DO
        await cross_over(run, planner, executor)  # or the plan comes back changed, to be approved again

    while True:
        if not run.record.awaits_judgement:
            await executor.retry_or_escalate()
            await executor.work()
        if status := await verify(run):
            return status
