"""Opens the journal of a new run."""

from contextlib import ExitStack

from planexec import events
from planexec.errors import Invalid
from planexec.files import replace_bytes
from planexec.store import locks
from planexec.store.journal import Journal
from planexec.store.runs import Runs
from planexec.workflow.job import Caller, Job
from planexec.workflow.shared.threads import in_thread


async def start_run(job: Job, caller: Caller, trusted: tuple[str, ...], held: ExitStack) -> Journal:
    """Return the journal of a new run, whose locks are put in `held`."""
    project = job.config.project
    folder = await in_thread(lambda: Runs(project).create(job.title))
    if job.executes and not job.worktree:
        try:
            held.enter_context(locks.hold_tree(project, f"run {folder.id}"))
        except Invalid:
            folder.path.rmdir()
            raise
    held.enter_context(locks.hold_run(folder.path))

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
        planner_named=job.kind == "handoff" and job.names_planner,
        parent=job.parent.id if job.parent else None,
    )
    folder.append(started)
    caller.on_event(started)
    journal = Journal(folder)
    journal.listeners.append(caller.on_event)
    if job.plan and job.plan_path:
        replace_bytes(folder.plan, job.plan.text.encode(errors="replace"))
        journal.add(events.PlanSaved(project.display(job.plan_path)))
    return journal
