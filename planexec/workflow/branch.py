"""The commits of a run in a worktree."""

from functools import partial

import anyio

from planexec.store import worktrees
from planexec.workflow.run import Run


async def commit_the_users_changes(run: Run) -> None:
    """Apart from the run's own work. An untracked file may be a secret, so it goes in only if the plan names it."""
    assert run.record.worktree
    root, named = run.project.root, {path for paths in run.lint.resolved.values() for path in paths}
    wanted = named | worktrees.tracked(run.origin.root) | worktrees.tracked(root)
    if paths := [path for path in run.record.worktree.carried if path in wanted]:
        message = "Add the uncommitted changes that the plan was written against\n"
        await anyio.to_thread.run_sync(worktrees.commit, root, paths, message)


async def commit_the_work(run: Run, status: str) -> None:
    result, provenance = run.record.result, run.plan.provenance
    executors = dict.fromkeys(attempt.model for attempt in result.attempts)
    trailers = [("Planexec-Run", run.folder.id), ("Planexec-Status", status)]
    if planner := result.planner or (provenance and provenance.planner):
        trailers.append(("Planned-By", planner))
    trailers += [("Executed-By", model) for model in executors]
    subject = (run.plan.title or run.task or run.plan_path.stem).strip().partition("\n")[0][:72]
    message = f"{subject}\n\n" + "".join(f"{key}: {' '.join(value.split())}\n" for key, value in trailers)
    # The branch must be what was checked, down to a lock file that a check refreshed or a test that was put back.
    commit = partial(worktrees.commit, run.project.root, result.changed, message, everything_tracked=True)
    await anyio.to_thread.run_sync(commit)
