"""The work so far, as a model is shown it."""

from collections.abc import Collection

from planexec.changes import FileChange
from planexec.paths import Kind, kind_of
from planexec.prompts import Templates
from planexec.threads import in_thread
from planexec.workspace.workspace import Workspace

LONGEST_DIFF = 120_000


async def diff_of_all_work(workspace: Workspace, templates: Templates, longest: int = LONGEST_DIFF) -> str:
    changes = await in_thread(workspace.work_on_the_plan)
    return await diff_of(changes, workspace, templates, longest)


async def diff_of(
    changes: Collection[FileChange], workspace: Workspace, templates: Templates, longest: int = LONGEST_DIFF
) -> str:
    """Return the diff or, if it is too long, its start and the names of the files."""
    changes = [change for change in changes if not _may_be_the_users_secret(change.path, workspace)]
    diff = await in_thread(workspace.diff, changes)
    if len(diff) <= longest:
        return diff
    return templates.render("long-diff.md", start=diff[:longest], paths=[change.path for change in changes])


def _may_be_the_users_secret(path: str, workspace: Workspace) -> bool:
    return path not in workspace.ledger.own_files and kind_of(workspace.project.root, path) is Kind.SECRET
