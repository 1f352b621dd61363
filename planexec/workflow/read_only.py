"""The last line of defence for locked sessions: look at the tree before and after."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import anyio

from planexec.workflow.run import Run


@asynccontextmanager
async def expecting_no_change(run: Run, during: str) -> AsyncIterator[None]:
    """Changes are reported, never reverted: they may be the user's own, made while they waited."""
    snapshots = run.workspace.snapshots
    before = await anyio.to_thread.run_sync(snapshots.take)
    yield
    after = await anyio.to_thread.run_sync(snapshots.take)
    if (before.tree, before.modes) != (after.tree, after.modes):
        exported = run.plan_path.parent if run.has_plan else None
        paths = (change.path for change in snapshots.changes(before, after))
        changed = [path for path in paths if not (path.endswith(".md") and (snapshots.root / path).parent == exported)]
        if changed:
            run.note("tree-changed", f"files changed during {during}, by you or by a hook: {', '.join(changed[:10])}")
