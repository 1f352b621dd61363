"""Hands a run's work to `evidence/`, which tries it in copies of the tree."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

from planexec.changes import FileChange
from planexec.errors import Invalid
from planexec.evidence.findings import Findings
from planexec.evidence.tree_copy import EarlierOutput, TreeCopy
from planexec.evidence.weighing import weigh
from planexec.evidence.work import Work
from planexec.plans.targets import Target
from planexec.results import Check
from planexec.store.runs import Runs
from planexec.store.state.run_state import RunState
from planexec.store.workspace.blobs import Blobs
from planexec.workflow.judging import baseline
from planexec.workflow.judging.checks import Checks
from planexec.workflow.shared import places
from planexec.workflow.shared.plan_store import PlanStore
from planexec.workflow.shared.threads import in_thread


class EvidenceGatherer:
    def __init__(self, state: RunState, plans: PlanStore, blobs: Blobs, checks: Checks) -> None:
        self._state = state
        self._plans = plans
        self._blobs = blobs
        self._checks = checks
        sandbox = checks.runner.sandbox
        self._output = EarlierOutput(blobs, state.folder.earlier_output)
        is_mounted = places.is_mounted(state.setup, sandbox)
        self._copy = TreeCopy(blobs, self._output, sandbox.folder / "evidence", is_mounted=is_mounted)

    async def keep_output(self) -> None:
        """Copy what has been built so far, before any executor can build something else."""
        if self._state.setup.settings.evidence and self._state.planning.checks:
            with suppress(Invalid, OSError):  # the copy then cannot be made, which is a doubt and no failure
                await in_thread(self._keep_output)

    async def weigh(self, changes: Sequence[FileChange], latest: Mapping[str, Check]) -> Findings:
        """Return what the copy shows, given each final check's result on the working tree."""
        tree = await self._checks.trees.now()
        targets = (await self._plans.files()).targets
        verify = self._state.setup.settings.verify
        work = Work(
            changes=changes,
            planned=_named_files(targets, changes),
            user_checks=[command for command in latest if command in verify],
            plan_checks=[command for command in latest if command not in verify],
            latest=latest,
            baseline=baseline.results_for(tree, self._state, self._checks.memory),
            outside_edits=tree.outside_edits,
            flaky=self._state.execution.flaky,
            step_files=self._step_files(targets, changes),
        )
        # As during any check, a log or an editor's swap file does not make the tree a new one.
        async with self._checks.trees.running_a_check():
            return await weigh(work, self._blobs, self._copy, self._checks.run_in_copy, self._checks.memory)

    def _keep_output(self) -> None:
        began_at = self._state.execution.work_began_at
        continued = self._state.execution.continued
        if continued:
            began_at = Runs(self._state.setup.origin).open(continued.earlier).started_at()
        self._output.keep(changed_before=began_at)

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
