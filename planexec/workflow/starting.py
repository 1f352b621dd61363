"""Opens the journal of a new run."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import NamedTuple

from planexec import events
from planexec.errors import Invalid
from planexec.files import replace_bytes
from planexec.spelling import list_some
from planexec.store import locks
from planexec.store.journal import Journal
from planexec.store.runs import RunFolder, Runs
from planexec.workflow.job import Caller, Job, Start
from planexec.workflow.shared.threads import in_thread


class OpenRun(NamedTuple):
    journal: Journal
    locks: ExitStack


class _Place(NamedTuple):
    """Where a run stands in its chain, if it is in one."""

    chain: str | None = None
    after: Sequence[RunFolder] = ()
    at_once: int = 1


async def start_run(job: Job, caller: Caller, trusted: tuple[str, ...], held: ExitStack) -> Journal:
    """Return the journal of a new run, whose locks are put in `held`."""
    project = job.config.project
    await in_thread(project.create_state, may_write_tree=job.executes)
    folder = await in_thread(lambda: Runs(project).create(job.title))
    if job.executes and not job.worktree:
        try:
            held.enter_context(locks.hold_tree(project, f"run {folder.id}"))
        except Invalid:
            folder.path.rmdir()
            raise
    held.enter_context(locks.hold_run(folder.path))
    return _open_journal(folder, job, caller, trusted, _Place())


async def start_chain(
    request: Start, caller: Caller, trusted: tuple[str, ...], held: ExitStack
) -> tuple[list[OpenRun], Journal]:
    """Return a new run for each plan, and the run that will merge them. Their locks are put in `held`."""
    config = request.jobs[0].config
    runs = Runs(config.project)
    folders = [await in_thread(runs.create, job.title) for job in request.jobs]
    # Made last, so that it is the latest run, which commands take by default.
    closing_folder = await in_thread(runs.create, "chain")
    held.enter_context(locks.hold_run(closing_folder.path))

    members = []
    for job, folder in zip(request.jobs, folders, strict=True):
        own_locks = held.enter_context(ExitStack())
        own_locks.enter_context(locks.hold_run(folder.path))
        place = _Place(closing_folder.id, [folders[position] for position in job.ancestors])
        members.append(OpenRun(_open_journal(folder, job, caller, trusted, place), own_locks))

    plans = list_some([str(member.journal.result.plan) for member in members])
    closing_job = Job("handoff", config, f"Merge the work of {plans}", worktree=True)
    place = _Place(closing_folder.id, folders, request.at_once)
    return members, _open_journal(closing_folder, closing_job, caller, trusted, place)


def _open_journal(folder: RunFolder, job: Job, caller: Caller, trusted: tuple[str, ...], place: _Place) -> Journal:
    project = job.config.project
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
        chain=place.chain,
        after=tuple(earlier.id for earlier in place.after),
        at_once=place.at_once,
    )
    folder.append(started)
    caller.on_event(started)
    journal = Journal(folder)
    journal.listeners.append(caller.on_event)
    if job.plan and job.plan_path:
        replace_bytes(folder.plan, job.plan.text.encode(errors="replace"))
        journal.add(events.PlanSaved(project.display(job.plan_path)))
    if job.absent_dependencies:
        names = list_some(job.absent_dependencies)
        journal.note("depends-on", f"it depends on {names}: not among the plans given, so taken to be done already")
    return journal
