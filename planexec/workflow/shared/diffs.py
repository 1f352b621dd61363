"""The work so far, as it is shown to a model."""

from collections.abc import Collection

from planexec.changes import FileChange
from planexec.paths import Kind, kind_of
from planexec.prompts import Templates
from planexec.store.workspace.workspace import Workspace
from planexec.workflow.shared.threads import in_thread

LONGEST_DIFF = 120_000


class Diffs:
    def __init__(self, workspace: Workspace, templates: Templates) -> None:
        self._workspace = workspace
        self._templates = templates

    async def of_all_work(self, longest: int = LONGEST_DIFF) -> str:
        """Return the diff of the run's own work."""
        changes = await in_thread(self._workspace.work_on_the_plan)
        return await self.of(changes, longest)

    async def unclaimed_paths(self) -> list[str]:
        return [change.path for change in await in_thread(self._workspace.unclaimed)]

    async def of(self, changes: Collection[FileChange], longest: int = LONGEST_DIFF) -> str:
        """Return the diff or, if it is too long, its start and the names of the files."""
        changes = [change for change in changes if not self._may_be_the_users_secret(change.path)]
        diff = await in_thread(self._workspace.diff, changes)
        if len(diff) <= longest:
            return diff
        return self._templates.render("long-diff.md", start=diff[:longest], paths=[change.path for change in changes])

    def _may_be_the_users_secret(self, path: str) -> bool:
        workspace = self._workspace
        return path not in workspace.ledger.own_files and kind_of(workspace.project.root, path) is Kind.SECRET
