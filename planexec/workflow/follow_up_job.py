"""Finds the run that a follow-up builds on, and refuses one that is not ready for it."""

from collections.abc import Mapping
from typing import Any

from planexec.config.load import load
from planexec.errors import Invalid, Status
from planexec.store import family
from planexec.store.runs import Runs
from planexec.store.state.run_state import RunState
from planexec.workflow.frozen_settings import settings_with
from planexec.workflow.job import Job


def follow_up_job(runs: Runs, run_id: str | None, request: str, flags: Mapping[str, Any], *, replan: bool) -> Job:
    """Return the job for a further request on a run, by default the latest, or on its latest follow-up."""
    line = [RunState(folder) for folder in family.standing(runs, runs.find(run_id))]
    parent = line[-1]
    _refuse_unless_finished(parent)
    setup = parent.setup
    config = load(setup.origin.workdir, flags)._replace(settings=settings_with(flags, setup))
    # Once a worktree's changes have been applied, the work goes on in the user's own tree.
    in_worktree = setup.started.worktree and not parent.ledger.is_applied
    if in_worktree and not setup.project.workdir.is_dir():
        raise Invalid(f"The worktree {setup.project.root} is gone.", 'Start afresh: `planexec run "<task>"`.')
    return Job("run" if replan else "handoff", config, request, worktree=in_worktree, parent=parent.folder)


def _refuse_unless_finished(parent: RunState) -> None:
    run = parent.folder.id
    ended = parent.setup.ended
    if parent.folder.is_running():
        raise Invalid(f"Run {run} is still going.", "Wait for it to end.")
    parent.refuse_if_undone()
    if not parent.is_finished:
        advice = f'`planexec resume {run} --answer "..."` carries it on with your words.'
        raise Invalid(f"Run {run} is not finished: it ended {ended or Status.INTERRUPTED}.", advice)
    chain = parent.setup.started.chain
    if chain and chain != run:
        raise Invalid(f"Run {run} is one plan of a chain.", f"Follow up on their merged work, with --run {chain}.")
    if not (parent.execution.has_begun or parent.ledger.edits):
        raise Invalid(f"Run {run} executed nothing.", 'Name another with --run, or use `planexec run "<task>"`.')
