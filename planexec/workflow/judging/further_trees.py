"""Hands a run's work to `evidence/`, which tries it in copies of the tree."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from planexec.changes import FileChange
from planexec.evidence.findings import Findings
from planexec.evidence.weighing import weigh
from planexec.evidence.work import History, Work
from planexec.plans.targets import Target
from planexec.results import Check
from planexec.store.journal import Journal
from planexec.store.workspace.blobs import Blobs
from planexec.workflow.judging.baseline import Baseline
from planexec.workflow.judging.checks import Checks
from planexec.workflow.shared.plan_store import PlanStore


class FurtherTrees:
    def __init__(
        self, journal: Journal, plans: PlanStore, blobs: Blobs, checks: Checks, baseline: Baseline, folder: Path
    ) -> None:
        """`folder` is where the copy is made."""
        self._journal = journal
        self._plans = plans
        self._blobs = blobs
        self._checks = checks
        self._baseline = baseline
        self._folder = folder
        self._histories: dict[int, History] = {}
        """By the number of others' edits, each of which makes every tree a new one."""

    async def weigh(self, changes: Sequence[FileChange], latest: Mapping[str, Check]) -> Findings:
        """Return what the further trees show, given each final check's result on the working tree."""
        tree = await self._checks.trees.now()
        targets = (await self._plans.files()).targets
        verify = self._journal.setup.settings.verify
        work = Work(
            changes=changes,
            planned=_named_files(targets, changes),
            user_checks=[command for command in latest if command in verify],
            plan_checks=[command for command in latest if command not in verify],
            latest=latest,
            baseline=self._baseline.results(tree),
            flaky=self._journal.execution.flaky,
            step_files=self._step_files(targets, changes),
        )
        history = self._histories.setdefault(tree.outside_edits, History())
        # As during any check, a log or an editor's swap file does not make the tree a new one.
        async with self._checks.trees.running_a_check():
            return await weigh(work, self._blobs, self._folder, self._checks.run_in_copy, history)

    def _step_files(self, targets: Sequence[Target], changes: Sequence[FileChange]) -> dict[str, set[str]]:
        files: dict[str, set[str]] = {}
        for step in self._plans.steps_to_do:
            if step.check:
                own_targets = [target for target in targets if target.step == step.number]
                files.setdefault(step.check, set()).update(_named_files(own_targets, changes))
        return files


def _named_files(targets: Sequence[Target], changes: Sequence[FileChange]) -> set[str]:
    """Return the targets' paths, and the changed files that they stand for: a plan may give half a path."""
    paths = {target.path for target in targets if target.is_placed}
    for change in changes:
        if any(target.covers(change.path) for target in targets):
            paths.add(change.path)
    return paths
