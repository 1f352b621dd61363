"""The last line of defence for read-only sessions: look at the tree before and after."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from planexec.spelling import list_some
from planexec.store.journal import Journal
from planexec.store.workspace.workspace import Workspace
from planexec.workflow.shared.plan_store import PlanStore
from planexec.workflow.shared.threads import in_thread


@asynccontextmanager
async def expecting_no_change(
    journal: Journal, workspace: Workspace, plans: PlanStore, during: str
) -> AsyncIterator[None]:
    """Report what changes meanwhile. It is never reverted: it may be the user's own, made while they waited."""
    await in_thread(workspace.tracker.catch_up)
    seen_before = len(workspace.tracker.outside_edits)
    yield
    await in_thread(workspace.tracker.catch_up)
    # The baseline may be running meanwhile, and what it writes is no surprise.
    changed = [edit.path for edit in workspace.tracker.outside_edits[seen_before:] if not edit.during_check]
    plan_paths = plans.paths_in_tree
    unexpected = [path for path in dict.fromkeys(changed) if path not in plan_paths]
    if unexpected:
        paths = list_some(unexpected)
        journal.note("tree-changed", f"files changed during {during}, by you or by a hook: {paths}")
