"""Clears old runs, and never unmerged work."""

import shutil
import time

from planexec.store import worktrees
from planexec.store.runs import Runs


def prune_runs(runs: Runs, days: float) -> tuple[list[str], dict[str, str]]:
    """The runs removed, and the old ones kept, with why."""
    removed, kept = [], {}
    for folder, result in runs.results():
        if folder.journal.stat().st_mtime > time.time() - days * 86400:
            continue
        record = folder.record() if result.branch else None
        if folder.is_running():
            kept[folder.id] = "it is running"
        elif (
            record and record.worktree and not worktrees.remove_if_merged(runs.project, record.worktree, record.litter)
        ):
            kept[folder.id] = f"{result.branch} or its worktree holds work that is not merged"
        elif result.plan == str(folder.plan):
            kept[folder.id] = "it has the only copy of its plan"
        else:
            shutil.rmtree(folder.path)
            removed.append(folder.id)
    return removed, kept
