"""Lets a second handoff of a plan carry on where an unfinished one stopped."""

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
from planexec.workflow.shared.plan_store import PlanStore
from planexec.workflow.shared.threads import in_thread

_RUNS_LOOKED_AT = 200


async def continue_earlier_run(journal: Journal, plans: PlanStore) -> None:
    """Record what a new handoff in the user's own tree takes over from an earlier run."""
    is_new = not (journal.progress.steps or journal.execution.has_begun or journal.execution.continued)
    if journal.setup.kind != "handoff" or journal.setup.started.worktree or not is_new:
        return
    continued = await in_thread(_find_work_to_continue, journal, plans.path)
    if continued:
        journal.add(continued)
        journal.note("continued", f"this carries on from run {continued.earlier}, whose work is in the tree", "info")


def _find_work_to_continue(journal: Journal, plan_path: Path) -> events.Continued | None:
    """Return the progress of the latest run of this plan in this tree, if it is unfinished and still in place."""
    latest = _latest_run_of(journal, plan_path)
    if latest is None or latest.ledger.is_undone or (latest.setup.ended and not latest.setup.ended.exit_code):
        return None
    with locks.hold_run(latest.folder.path):
        workspace = reopen(latest).workspace
    changes = [change for change in workspace.work_on_the_plan() if change.path not in latest.ledger.byproducts]
    if not changes or any(workspace.blobs.add_file(change.path) == change.old for change in changes):
        return None  # some of it has been taken back by hand, so its steps prove nothing

    blobs = Blobs(journal.setup.project, journal.folder.snapshots)
    for change in changes:
        blobs.add(workspace.blobs.read(change.old))
        blobs.add(workspace.blobs.read(change.new))
    done = tuple(step.digest for step in latest.progress.steps if step.number in latest.progress.done)
    return events.Continued(latest.folder.id, done, _unfinished_steps(workspace, plan_path, done), tuple(changes))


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
        if earlier.execution.has_begun and shown in earlier.planning.paths:
            return earlier
    return None


def _unfinished_steps(workspace: Workspace, plan_path: Path, done: tuple[str, ...]) -> tuple[str, ...]:
    """Return the steps that did not pass and that the user has not ticked, whatever the run wrote in the file."""
    root = workspace.project.root
    if not plan_path.is_relative_to(root):
        return ()
    content = workspace.read_without_the_runs_edits(plan_path.relative_to(root).as_posix()) or b""
    try:
        plan = document.parse(decode(content, str(plan_path)))
    except Invalid:
        return ()
    return tuple(step.name for step in plan.steps if not step.ticked and step.digest not in done)
