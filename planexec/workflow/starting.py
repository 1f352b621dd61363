"""Opens the journal of a run that is new or resumed, after the refusals that need no session."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any, NamedTuple

from planexec import events
from planexec.checks.bash import missing_program
from planexec.config import claude_files
from planexec.config.load import Config
from planexec.errors import Invalid, Status
from planexec.files import replace_bytes
from planexec.policy import trust
from planexec.project import Project
from planexec.prompts import Templates
from planexec.spelling import list_some
from planexec.store import locks
from planexec.store.journal import Journal
from planexec.store.locks import hold_run, hold_tree
from planexec.store.runs import RunFolder, Runs
from planexec.threads import in_thread
from planexec.user import User
from planexec.workflow.job import Caller, Job, Resume, Start, settings_with
from planexec.workspace import old_snapshots, worktree
from planexec.workspace.stored import reopen

_KEYS_THAT_BRING_CHECKS = {"verify", "allow", "evidence"}

_LONGEST_DESCRIPTION = 300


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
    folder = await in_thread(lambda: Runs(project).create(job.title, may_write_tree=job.executes))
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
    journal = Journal(folder)
    caller.watch(journal, started)
    journal.listeners.append(partial(caller.watch, journal))
    if job.plan and job.plan_path:
        replace_bytes(folder.plan, job.plan.text.encode(errors="replace"))
        journal.add(events.PlanSaved(project.display(job.plan_path)))
    if job.absent_dependencies:
        names = list_some(job.absent_dependencies)
        journal.note("depends-on", f"it depends on {names}: not among the plans given, so taken to be done already")
    return journal


async def resume_run(request: Resume, caller: Caller, held: ExitStack) -> Journal:
    """Return the journal of a run that is ready to go on, whose locks are put in `held`."""
    held.enter_context(hold_run(request.folder.path))
    journal = await in_thread(Journal, request.folder)
    await carry_on(journal, request, caller, held)
    return journal


async def carry_on(journal: Journal, request: Resume, caller: Caller, held: ExitStack) -> None:
    """Make a run whose own lock is held ready to go on."""
    setup = journal.setup
    refuse_if_over(journal, request.flags)
    settings = await in_thread(settings_with, request.flags, setup)
    is_reconfigured = settings != setup.settings
    needs_approval = is_reconfigured or not journal.planning.is_approved
    if setup.kind == "run" and not journal.execution.has_begun and needs_approval:
        require_approver(caller.user, caller.yes or setup.preapproved)
    Templates(settings.templates_folder(setup.origin.workdir)).check_overrides()
    items = await in_thread(lambda: list(trust.claude_items(setup.origin)))
    await obtain_trust(items, setup.origin, caller.user, granted=caller.trust, known=setup.started.trusted)
    if setup.executes and not setup.started.worktree:
        held.enter_context(hold_tree(setup.origin, f"run {journal.folder.id}"))

    await in_thread(reopen, journal)
    refuse_if_over(journal, request.flags)  # a killed undo has been finished by now
    old_snapshots.carry_steps_over(journal)
    journal.listeners.append(partial(caller.watch, journal))
    # Naming the executor again changes no setting, yet takes the work back from a stronger model.
    is_past_approval = journal.execution.has_begun or setup.kind == "handoff"
    if is_reconfigured or (request.flags and is_past_approval):
        journal.add(events.Configured(settings, tuple(request.flags)))
    journal.add(events.Resumed(caller.yes, request.answer, journal.result.usd, journal.progress.steps_now))


def refuse_if_over(journal: Journal, flags: Mapping[str, Any]) -> None:
    run = journal.folder.id
    ended = journal.setup.ended
    gets_a_check = ended in (Status.UNVERIFIED, Status.PASSED) and bool(flags.keys() & _KEYS_THAT_BRING_CHECKS)
    if journal.is_finished and not gets_a_check:
        raise Invalid(f"Run {run} is over: it ended {ended}.", "`planexec runs` lists the others.")
    refuse_if_taken_back(journal)


def refuse_if_taken_back(journal: Journal) -> None:
    """Refuse a run whose work was undone, or has moved to the user's tree."""
    run = journal.folder.id
    journal.refuse_if_undone()
    if journal.ledger.is_applied:
        raise Invalid(f"Run {run} has been applied to your tree.", f"Take that back with `planexec undo {run}` first.")


async def admit(job: Job, user: User, *, preapproved: bool, trusted: bool) -> tuple[str, ...]:
    """Refuse a job that could not succeed. Return the digests of what the user has trusted."""
    config = job.config
    if job.kind == "run":
        require_approver(user, preapproved)
    if job.worktree:
        await in_thread(worktree.require_commit, config.project)
    await in_thread(_check_files, config)
    items = await in_thread(lambda: [*trust.claude_items(config.project), *trust.config_items(config)])
    digests = await obtain_trust(items, config.project, user, granted=trusted)
    if job.executes and not (job.worktree and config.settings.setup):
        await in_thread(require_programs, config.settings.verify, config.project)
    return digests


def require_approver(user: User, preapproved: bool) -> None:
    if not (preapproved or user.approves):
        cause = "There is no terminal on which to approve the plan."
        raise Invalid(cause, "Add --yes to execute it unread, or use `planexec plan` to stop at the plan.")


def require_programs(commands: Iterable[str], project: Project) -> None:
    for command in commands:
        # A later part of a command may rely on what the first one sets up.
        if program := missing_program(command, project.workdir, first_only=True):
            advice = "Install it or activate its environment, or change `verify`."
            raise Invalid(f"The check `{command}` cannot run: {program} is not on PATH.", advice)


async def obtain_trust(
    items: Collection[trust.Item], project: Project, user: User, *, granted: bool, known: Collection[str] = ()
) -> tuple[str, ...]:
    """Return the digests of everything that the repository would run, once the user has agreed to it."""
    agreed = trust.remembered(project).union(known)
    new = [item for item in items if item.digest not in agreed]
    if new and not granted:
        descriptions = [item.description for item in new]
        if not await user.trust(descriptions):
            listing = "".join(f"\n  {description[:_LONGEST_DESCRIPTION]}" for description in descriptions)
            cause = f"This repository would run commands or set the environment, and is not trusted:{listing}\n"
            raise Invalid(cause, "Run this on a terminal to agree once, or add --trust.")
        trust.remember(project, new)
    return tuple(item.digest for item in items)


def _check_files(config: Config) -> None:
    claude_files.all_settings(config.project)  # Claude Code would skip a broken file in silence, deny rules and all
    Templates(config.settings.templates_folder(config.project.workdir)).check_overrides()
