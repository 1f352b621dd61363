"""Makes a run that has stopped ready to go on."""

from collections.abc import Mapping
from contextlib import ExitStack
from functools import partial
from typing import Any, NamedTuple

from planexec import events
from planexec.config.load import load
from planexec.config.schema import Settings
from planexec.errors import Invalid, Status
from planexec.policy import trust
from planexec.prompts import Templates
from planexec.store.journal import Journal
from planexec.store.locks import hold_run, hold_tree
from planexec.threads import in_thread
from planexec.workflow.admission import obtain_trust, require_approver
from planexec.workflow.job import Caller, Resume, settings_with
from planexec.workspace import old_snapshots
from planexec.workspace.workspace import reopen_workspace

_KEYS_THAT_BRING_CHECKS = {"verify", "allow", "evidence"}


class OpenRun(NamedTuple):
    journal: Journal
    locks: ExitStack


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
    if settings.models != setup.settings.models:
        items += trust.endpoint_items(await in_thread(load, setup.origin.workdir))
    await obtain_trust(items, setup.origin, caller.user, granted=caller.trust, known=setup.started.trusted)
    if setup.executes and not setup.started.worktree:
        held.enter_context(hold_tree(setup.origin, f"run {journal.folder.id}"))

    await in_thread(reopen_workspace, journal)
    refuse_if_over(journal, request.flags)  # a killed undo has been finished by now
    old_snapshots.carry_steps_over(journal)
    journal.listeners.append(partial(caller.watch, journal))
    # Naming the executor again changes no setting, yet takes the work back from a stronger model.
    is_past_approval = journal.execution.has_begun or setup.kind == "handoff"
    if is_reconfigured or (request.flags and is_past_approval):
        _leave_sessions_on_other_servers(journal, settings)
        journal.add(events.Configured(settings, tuple(request.flags)))
    journal.add(events.Resumed(caller.yes, request.answer, journal.result.usd, journal.progress.steps_now))


def _leave_sessions_on_other_servers(journal: Journal, settings: Settings) -> None:
    before = journal.setup.settings
    if settings.endpoint_of(settings.plan) != before.endpoint_of(before.plan):
        journal.add(events.SessionOpened("planner", None))
    if settings.endpoint_of(settings.exec) != before.endpoint_of(before.exec):
        journal.add(events.SessionOpened("executor", None))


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
