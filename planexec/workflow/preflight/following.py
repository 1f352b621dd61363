"""Gives a follow-up what it needs of the runs before it: their place, their plan, their diff and their session."""

from planexec import events
from planexec.plans import document, export
from planexec.prompts import Templates
from planexec.store import family
from planexec.store.journal import Journal
from planexec.store.runs import Runs
from planexec.store.state.run_state import RunState
from planexec.store.state.setup import Setup
from planexec.store.workspace.workspace import Workspace
from planexec.workflow.chain import links
from planexec.workflow.shared.diffs import diff_of_all_work
from planexec.workflow.shared.plan_store import PlanStore
from planexec.workflow.shared.threads import in_thread

_LONGEST_DIFF = 40_000
"""The model can read whichever files it needs, so a diff only has to show it where to look."""


async def take_over_from_parent(journal: Journal, plans: PlanStore) -> None:
    """Record what a follow-up builds on, and make its request the plan unless a planner is to write one."""
    setup = journal.setup
    if setup.started.parent is None:
        return
    if journal.planning.followed is None:
        await _record_earlier_runs(journal, setup.started.parent)
    if journal.setup.is_unplanned_follow_up and journal.planning.saved is None:
        request = setup.started.task
        await plans.save(await in_thread(export.with_provenance, request, request, "", setup.project, labelled=False))


async def _record_earlier_runs(journal: Journal, parent_id: str) -> None:
    setup = journal.setup
    runs = Runs(setup.origin)
    folders = await in_thread(lambda: family.standing(runs, runs.find(parent_id)))
    line = [await in_thread(RunState, folder) for folder in folders if folder.id != journal.folder.id]
    first = line[0]
    parent = line[-1]
    if setup.started.worktree:
        _join_worktree(journal, parent)

    earlier_plans = await in_thread(_plans_of, first)
    followed = events.Followed(
        task=first.setup.started.task or earlier_plans[0].task,
        plan="\n\n".join(plan.body for plan in earlier_plans),
        requests=tuple(earlier.setup.started.task for earlier in line[1:]),
        diff=await _diff_so_far(line),
        checks=() if setup.settings.verify else _plans_own_checks(parent),
        session=await in_thread(_session_to_go_on_in, journal.setup, parent, runs),
        files=tuple(sorted({path for earlier in line for path in earlier.ledger.own_files})),
    )
    journal.add(followed)


def _plans_of(run: RunState) -> list[document.Plan]:
    """Return a run's plan or, if it merged a chain, the plans of that."""
    planned = links.open_ancestors(run.setup) if run.setup.started.chain else [run]
    return [document.load(journal.folder.plan) for journal in planned]


def _join_worktree(journal: Journal, parent: RunState) -> None:
    worktree = parent.setup.worktree
    assert worktree, "a follow-up is in a worktree only if its parent is"
    journal.add(events.WorktreeMade(str(parent.setup.project.workdir), worktree.branch, worktree.carried))
    journal.add(events.CopiedIn(tuple(sorted(parent.setup.copied_in))))


async def _diff_so_far(line: list[RunState]) -> str:
    diffs = []
    for earlier in line:
        diffs.append(await diff_of_all_work(Workspace(earlier), Templates(), _LONGEST_DIFF // len(line)))
    return "".join(diffs)


def _plans_own_checks(parent: RunState) -> tuple[str, ...]:
    commands = tuple(check for check in parent.planning.final_checks if check in parent.planning.checks)
    if parent.setup.started.chain:
        commands = tuple(parent.execution.latest_checks)
    return tuple(command for command in commands if command not in parent.setup.settings.verify)


def _session_to_go_on_in(setup: Setup, parent: RunState, runs: Runs) -> events.LeftSession | None:
    """Return the parent's last session, if all that it has seen is still so."""
    session = parent.execution.session
    if session is None or session.session is None or session.model is None:
        return None
    follow_ups = [member for member in family.members(runs, parent.folder) if member.result.parent == parent.folder.id]
    may_hold_undone_work = len(follow_ups) > 1
    is_elsewhere = parent.setup.project.workdir != setup.project.workdir
    if may_hold_undone_work or is_elsewhere or not setup.is_unplanned_follow_up:
        return None

    last = _executors_last_request(parent)
    if last is None:
        return None
    return events.LeftSession(
        id=session.session,
        model=session.model,
        tokens=last.tokens.prompt + last.tokens.output,
        cached_at=last.at if _began_as_an_executors(parent) else 0.0,
        hour_cache=last.hour_cache,
        files=tuple(sorted(parent.ledger.worked_on)),
    )


def _executors_last_request(run: RunState) -> events.Spent | None:
    last = None
    for event in run.folder.events():
        if isinstance(event, events.Spent) and event.speaker == "main" and event.phase == "execute":
            last = event
    return last


def _began_as_an_executors(parent: RunState) -> bool:
    """Say whether the last session had an executor's tools from its start. With others, its cache is of no use."""
    sessions = set()
    for event in parent.folder.events():
        if isinstance(event, events.SessionOpened) and event.role == "executor":
            sessions.add(event.session)
    return len(sessions) > 1 or parent.setup.is_unplanned_follow_up
