"""Holds the diff against the plan: what was left out, what was added, and whether the tests were changed."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from planexec import events
from planexec.changes import FileChange
from planexec.plans.document import Plan
from planexec.plans.targets import Target
from planexec.plans.vocabulary import asks_for_tests
from planexec.policy import suite
from planexec.results import Coverage
from planexec.store.journal import Journal
from planexec.store.workspace.blobs import Blobs
from planexec.store.workspace.patch import count_changed_lines
from planexec.store.workspace.workspace import Workspace
from planexec.workflow.shared.plan_store import PlanStore
from planexec.workflow.shared.threads import in_thread


@dataclass(frozen=True)
class Comparison:
    work: list[FileChange]
    """What the executors changed, apart from the plan's own file and the output of builds."""
    coverage: Coverage
    diff_lines: int


async def compare_diff_to_plan(journal: Journal, plans: PlanStore, workspace: Workspace) -> Comparison:
    """Compare the work so far with the plan, and put that on the receipt."""
    targets = (await plans.files()).targets
    comparison = await in_thread(_compare, journal, plans, workspace, targets)
    journal.add(events.Compared(comparison.coverage, comparison.diff_lines))
    return comparison


def _compare(journal: Journal, plans: PlanStore, workspace: Workspace, targets: list[Target]) -> Comparison:
    distinct_targets = list({target.path: target for target in targets}.values())

    def is_planned(path: str) -> bool:
        return any(target.covers(path) for target in distinct_targets)

    byproducts = {path for path in journal.ledger.byproducts if not is_planned(path)}
    everything = workspace.all_changes()
    changes = [change for change in everything if change.path not in byproducts]
    no_work = byproducts.union(plans.paths_in_tree)
    work = [change for change in workspace.work_on_the_plan() if change.path not in no_work]
    guard = _TestGuard(plans.plan, targets, journal.planning.checks, workspace.blobs)
    coverage = Coverage(
        changed=tuple(change.path for change in changes),
        ignored=(*(change.path for change in everything if change.path in byproducts), *sorted(journal.ledger.unsaved)),
        untouched=_untouched(targets, {change.path for change in work} | no_work),
        unplanned=tuple(change.path for change in work if not is_planned(change.path)),
        tampered=tuple(change.path for change in work if guard.is_tampering(change)),
    )
    return Comparison(work, coverage, count_changed_lines(workspace.diff(changes)))


def _untouched(targets: list[Target], changed: Collection[str]) -> tuple[str, ...]:
    untouched = []
    for target in targets:
        if target.required and target.path not in changed and not any(map(target.covers, changed)):
            untouched.append(target.path)
    return tuple(dict.fromkeys(untouched))


class _TestGuard:
    """Notices changes to existing tests, or to how they are run, that the plan does not call for."""

    def __init__(self, plan: Plan, targets: list[Target], checks: Sequence[str], blobs: Blobs) -> None:
        required = [target for target in targets if target.required]
        # Our plans label every file. Other people's may say only "add tests".
        if plan.is_labelled and required:
            self._named = required
            self._may_extend_tests = False
        else:
            self._named = [target for target in targets if target.required or "." in target.path]
            self._may_extend_tests = asks_for_tests(plan.body)
        self._checks = checks
        self._blobs = blobs

    def is_tampering(self, change: FileChange) -> bool:
        if suite.configures_runner(change.path, self._checks):
            old = suite.runner_part(change.path, self._blobs.read(change.old))
            new = suite.runner_part(change.path, self._blobs.read(change.new))
            return old != new and not self._is_called_for(change)
        if not suite.is_test(change.path) or change.old is None or self._is_called_for(change):
            return False
        return change.new is None or not self._may_extend_tests

    def _is_called_for(self, change: FileChange) -> bool:
        mentions = [target.mention for target in self._named if target.covers(change.path)]
        if change.new is None:
            return any(mention.may_delete for mention in mentions)
        return any(mention.may_edit for mention in mentions)
