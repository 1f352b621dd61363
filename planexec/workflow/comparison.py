"""How the files that have changed compare with those that the plan names."""

from msgspec import Struct

from planexec import events
from planexec.changes import FileChange
from planexec.plans.targets import Target, untouched
from planexec.results import Coverage
from planexec.spelling import list_some
from planexec.store.journal import Journal
from planexec.threads import in_thread
from planexec.workflow.plan_store import PlanStore
from planexec.workspace import merge
from planexec.workspace.workspace import Workspace


class Comparison(Struct, frozen=True):
    work: list[FileChange]
    """What changed during the run's calls and checks, claimed or not, apart from the plan's own file."""
    has_executor_worked: bool
    taken_back: set[str]
    """The files in which the user has since undone all of that. They are no part of `work`."""
    compared: events.Compared
    perhaps_left_out: list[str]
    """Untouched files that the plan only seems to call for, which hold nothing back."""


async def compare_diff_to_plan(journal: Journal, plans: PlanStore, workspace: Workspace) -> Comparison:
    """Compare the work so far with the plan, and put that on the receipt."""
    targets = (await plans.files()).targets
    comparison = await in_thread(_compare, journal, plans, workspace, targets)
    journal.add(comparison.compared)
    _note_files_perhaps_left_out(journal, comparison)
    return comparison


def _note_files_perhaps_left_out(journal: Journal, comparison: Comparison) -> None:
    journal.withdraw_notes("named-untouched")
    excused = journal.execution.excused_paths
    paths = [path for path in comparison.perhaps_left_out if path not in excused]
    if paths and comparison.work and not journal.progress.open_steps:
        journal.note("named-untouched", f"the plan also seems to call for changes to {list_some(paths)}", "info")


def _compare(journal: Journal, plans: PlanStore, workspace: Workspace, targets: list[Target]) -> Comparison:
    distinct_targets = list({target.path: target for target in targets}.values())

    def is_planned(path: str) -> bool:
        return any(target.covers(path) for target in distinct_targets)

    ledger = journal.ledger
    changes = workspace.all_changes()
    plan_files = set(plans.paths_in_tree)
    made = [change for change in workspace.work_on_the_plan(with_unclaimed=True) if change.path not in plan_files]
    on_disk = merge.as_they_stand(workspace.blobs, made)
    work = [change for change in on_disk if change.old != change.new]
    taken_back = {change.path for change in on_disk if change.old == change.new}
    worked_paths = [change.path for change in work]
    unplanned = tuple(path for path in worked_paths if path in ledger.own_files and not is_planned(path))
    touched = {*worked_paths, *plan_files, *ledger.byproducts, *ledger.unsaved}
    missed = untouched(targets, touched)
    left_out = dict.fromkeys(target.path for target in missed if target.is_binding)
    perhaps_left_out = dict.fromkeys(target.path for target in missed if target.path not in left_out)
    ignored = {change.path for change in workspace.changes_to_ignored_files()}
    coverage = Coverage(
        changed=tuple(change.path for change in changes),
        ignored=tuple(sorted(ignored | ledger.unsaved)),
        untouched=tuple(left_out),
        unplanned=() if journal.setup.is_planless else unplanned,
        unclaimed=tuple(change.path for change in workspace.unclaimed()),
    )
    has_executor_worked = any(path in ledger.worked_on for path in worked_paths)
    compared = workspace.compared(coverage, changes)
    return Comparison(work, has_executor_worked, taken_back, compared, list(perhaps_left_out))
