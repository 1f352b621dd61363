"""Lets a second handoff of a plan carry on where an unfinished one stopped."""

from contextlib import suppress
from itertools import islice
from pathlib import Path

from planexec import events
from planexec.errors import Invalid
from planexec.files import decode
from planexec.plans import document
from planexec.spelling import slug
from planexec.store import locks
from planexec.store.journal import Journal
from planexec.store.runs import Runs
from planexec.store.workspace.blobs import Blobs
from planexec.store.workspace.stored import reopen
from planexec.store.workspace.workspace import Workspace
from planexec.work import ScopedStep
from planexec.workflow.shared.plan_store import PlanStore
from planexec.workflow.shared.scope import fingerprint
from planexec.workflow.shared.threads import in_thread

_RUNS_LOOKED_AT = 200


async def continue_earlier_run(journal: Journal, plans: PlanStore) -> None:
    """Record what a new handoff in the user's own tree takes over from an earlier run."""
    is_new = not (journal.progress.steps or journal.execution.has_begun or journal.execution.continued)
    started = journal.setup.started
    if started.kind != "handoff" or started.worktree or started.parent or not is_new:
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
        workspace = reopen(latest).workspace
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
    return [step for step in earlier.progress.done_steps if step.name not in earlier.execution.not_needed]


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
    if earlier.execution.continued:
        names.update(earlier.execution.continued.unfinished)
    content = workspace.read_without_the_runs_edits(plan_path.relative_to(root).as_posix()) or b""
    with suppress(Invalid):
        users_version = document.parse(decode(content, str(plan_path)))
        names.update(step.name for step in users_version.steps if not step.ticked)
    return names
