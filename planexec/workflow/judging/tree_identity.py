"""Says whether the working tree is one that a check has run on already."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from planexec.evidence import names
from planexec.evidence.memory import TreeId
from planexec.store.git import Git
from planexec.store.workspace import merge
from planexec.store.workspace.workspace import Workspace
from planexec.workflow.shared.plan_store import PlanStore
from planexec.workflow.shared.threads import in_thread


class TreeIdentity:
    def __init__(self, workspace: Workspace, plans: PlanStore) -> None:
        self._workspace = workspace
        self._plans = plans
        self._edits_looked_at = 0
        self._edits_that_matter = 0

    async def now(self) -> TreeId:
        return await in_thread(self._identify)

    @asynccontextmanager
    async def running_a_check(self) -> AsyncIterator[None]:
        """Set what changes meanwhile apart from the user's edits. Call `now` first."""
        self._workspace.tracker.is_check_running = True
        try:
            yield
            await in_thread(self._workspace.tracker.catch_up)
        finally:
            self._workspace.tracker.is_check_running = False

    def _identify(self) -> TreeId:
        self._workspace.tracker.catch_up()
        self._count_outside_edits()
        plan_paths = self._plans.paths_in_tree
        work = set()
        for path, history in merge.by_file(self._workspace.ledger.work_between(0, with_unclaimed=True)).items():
            if history[0].old != history[-1].new and path not in plan_paths:
                work.add((path, history[-1].new))
        return TreeId(self._edits_that_matter, frozenset(work))

    def _count_outside_edits(self) -> None:
        edits = self._workspace.tracker.outside_edits[self._edits_looked_at :]
        self._edits_looked_at += len(edits)
        plan_paths = self._plans.paths_in_tree
        edits = [edit for edit in edits if edit.path not in plan_paths]
        during_checks = {edit.path for edit in edits if edit.during_check}
        artifacts = self._artifacts_among(during_checks)
        for edit in edits:
            if not (edit.during_check and edit.path in artifacts):
                self._edits_that_matter += 1

    def _artifacts_among(self, paths: set[str]) -> set[str]:
        """Return those that are a check's own output. The others could as well have been saved by the user."""
        project = self._workspace.project
        if paths and project.is_git:
            paths = paths - Git(project.root).tracked()
        paths = paths - self._workspace.ledger.worked_on
        return {path for path in paths if not names.is_source(path)}
