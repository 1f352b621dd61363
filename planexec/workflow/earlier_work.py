"""What a run takes over from those before it: as a follow-up, or as a second handoff of an unfinished plan."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from planexec import events
from planexec.errors import Invalid
from planexec.files import decode
from planexec.plans import document
from planexec.prompts import Templates
from planexec.spelling import slug
from planexec.store import locks
from planexec.store.journal import Journal
from planexec.store.runs import Runs
from planexec.store.state import RunState, Setup
from planexec.threads import in_thread
from planexec.work import ScopedStep
from planexec.workflow.chain.joining import open_ancestors
from planexec.workflow.diffs import diff_of_all_work
from planexec.workflow.plan_store import PlanStore, fingerprint
from planexec.workspace import family
from planexec.workspace.blobs import Blobs
from planexec.workspace.workspace import Workspace, reopen_workspace

_LONGEST_DIFF = 40_000
"""The model can read whichever files it needs, so a diff only has to show it where to look."""

_RUNS_LOOKED_AT = 200


async def take_over_from_parent(journal: Journal) -> None:
    """Record what a follow-up builds on."""
    parent = journal.setup.started.parent
    if parent and journal.planning.followed is None:
        await _record_earlier_runs(journal, parent)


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
        requests=tuple(_requests_of(line)),
        diff=await _diff_so_far(line),
        checks=() if setup.settings.verify else _plans_own_checks(parent),
        session=await in_thread(_session_to_go_on_in, journal.setup, parent, runs),
        files=tuple(sorted({path for earlier in line for path in earlier.ledger.own_files})),
    )
    journal.add(followed)


def _requests_of(line: list[RunState]) -> Iterator[str]:
    """Yield all that the user has asked for since the first task."""
    for earlier in line:
        if earlier is not line[0]:
            yield earlier.setup.started.task
        yield from earlier.words.all


def _plans_of(run: RunState) -> list[document.Plan]:
    """Return a run's plan or, if it merged a chain, the plans of that."""
    planned = open_ancestors(run.setup) if run.setup.started.chain else [run]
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
    if may_hold_undone_work or is_elsewhere or not setup.is_planless:
        return None

    last = parent.execution.last_request
    if last is None:
        return None
    return events.LeftSession(
        id=session.session,
        model=session.model,
        tokens=last.tokens.prompt + last.tokens.output,
        cached_at=last.at if session.has_own_tools else 0.0,
        hour_cache=last.hour_cache,
        files=tuple(sorted(parent.ledger.worked_on)),
    )


async def continue_earlier_run(journal: Journal, plans: PlanStore) -> None:
    """Record what a new handoff in the user's own tree takes over from an earlier run."""
    is_new = not (journal.progress.steps or journal.execution.has_begun or journal.ledger.continued)
    setup = journal.setup
    if not (is_new and setup.was_given_a_plan and setup.executes) or setup.started.worktree:
        return
    continued = await in_thread(_find_work_to_continue, journal, plans.path)
    if continued is None:
        return
    journal.add(continued)
    if continued.changes:
        journal.note("continued", f"this carries on from run {continued.earlier}, whose work is in the tree", "info")


def _find_work_to_continue(journal: Journal, plan_path: Path) -> events.Continued | None:
    """Return what is left in this tree of the latest run of this plan, if that run is unfinished."""
    latest = _latest_run_of(journal, plan_path)
    if latest is None or (latest.setup.ended and latest.setup.ended.exit_code == 0):
        return None
    with locks.hold_run(latest.folder.path):
        workspace = reopen_workspace(latest).workspace
    changes = workspace.work_on_the_plan()
    taken_back = {change.path for change in changes if workspace.blobs.add_file(change.path) == change.old}
    in_place = [change for change in changes if change.path not in taken_back]
    passed = tuple(fingerprint(step) for step in _steps_that_stand(latest, taken_back))

    not_the_users = _steps_not_ticked_by_the_user(latest, workspace, plan_path)
    ticked_in_vain = []
    for step in document.load(journal.folder.plan).steps:
        if step.ticked and step.name in not_the_users and fingerprint(step) not in passed:
            ticked_in_vain.append(step.name)
    unclaimed = workspace.unclaimed()
    if not (in_place or unclaimed or ticked_in_vain):
        return None
    Blobs.of_run(journal.setup.project, journal.folder).copy_changes(workspace.blobs, [*in_place, *unclaimed])
    return events.Continued(latest.folder.id, passed, tuple(ticked_in_vain), tuple(in_place), tuple(unclaimed))


def _steps_that_stand(earlier: Journal, taken_back: set[str]) -> list[ScopedStep]:
    """Return the steps that passed and need not be reported again: none, if some of their work has been taken back."""
    ledger = earlier.ledger
    work_that_passed = [*ledger.inherited(), *ledger.work_between(0, earlier.progress.checkpoint)]
    if any(change.path in taken_back for change in work_that_passed):
        return []
    # Only a report in this run can excuse the files of a step that was not needed.
    return [step for step in earlier.progress.done_steps if step.name not in earlier.execution.without_work]


def _latest_run_of(journal: Journal, plan_path: Path) -> Journal | None:
    origin = journal.setup.origin
    shown = origin.display(plan_path)
    matches = []
    for folder, result in islice(Runs(origin).results(), _RUNS_LOOKED_AT):
        # After an amendment the receipt names another file, but the run's id still has the plan's name.
        may_match = result.plan == shown or slug(plan_path.stem, "") in folder.id
        if may_match and not result.branch and folder.id != journal.folder.id:
            matches.append(folder)
    for folder in sorted(matches, key=lambda folder: folder.started_at(), reverse=True):
        earlier = Journal(folder)
        if earlier.execution.has_begun and not earlier.ledger.is_undone and shown in earlier.planning.paths:
            return earlier
    return None


def _steps_not_ticked_by_the_user(earlier: Journal, workspace: Workspace, plan_path: Path) -> set[str]:
    """Return the names of the steps whose tick, if they have one, may have been made by a run or its executor."""
    root = workspace.project.root
    if not plan_path.is_relative_to(root):
        return {step.name for step in earlier.progress.steps_to_do}
    names = {step.name for step in earlier.progress.done_steps}
    if earlier.ledger.continued:
        names.update(earlier.ledger.continued.unfinished)
    content = workspace.read_without_the_runs_edits(plan_path.relative_to(root).as_posix()) or b""
    with suppress(Invalid):
        users_version = document.parse(decode(content, str(plan_path)))
        names.update(step.name for step in users_version.steps if not step.ticked)
    return names
