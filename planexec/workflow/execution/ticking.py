"""Keeps the boxes of a plan in the tree true to the steps that have passed."""

from functools import lru_cache, partial

from planexec.errors import Invalid
from planexec.files import decode
from planexec.plans import document
from planexec.plans.document import Plan
from planexec.plans.listing import parse_like
from planexec.plans.ticks import mark_steps
from planexec.store.git import Git
from planexec.store.state.run_state import RunState
from planexec.store.state.setup import Setup
from planexec.store.workspace.workspace import Workspace
from planexec.workflow.shared.plan_store import PlanStore
from planexec.workflow.shared.threads import in_thread


async def tick_steps(state: RunState, plans: PlanStore, workspace: Workspace, *, has_passed: bool) -> None:
    """Tick the steps that are done, and take back any other tick that the run has made."""
    progress = state.progress
    done = [step.name for step in progress.done_steps]
    if not progress.open_steps and not has_passed:
        done = done[:-1]  # a plan that is all ticked has passed its final checks too
    for path in plans.paths_in_tree:
        await in_thread(_tick_file, state.setup, workspace, path, frozenset(done), plans.plan)


def _tick_file(setup: Setup, workspace: Workspace, path: str, done: frozenset[str], plan: Plan) -> None:
    if setup.worktree and path not in Git(workspace.project.root).tracked():
        return  # the branch could not hold the ticks
    content = workspace.read_without_the_runs_edits(path)
    if not content:
        return
    users_version = _parse(content)
    if users_version and plan.listed:
        users_version = parse_like(users_version.text, plan)
    if users_version:
        workspace.tick_plan(path, partial(mark_steps, original=users_version, done=done))


@lru_cache(maxsize=4)
def _parse(content: bytes) -> Plan | None:
    try:
        return document.parse(decode(content, "The plan"))
    except Invalid:
        return None
