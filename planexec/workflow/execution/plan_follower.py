"""Keeps a run and its plan's file in step with each other while it executes."""

from collections.abc import Sequence
from pathlib import Path

from planexec.errors import Status, Stop
from planexec.plans.document import Plan
from planexec.plans.targets import Target
from planexec.store.state.run_state import RunState
from planexec.store.workspace.attribution import Listing
from planexec.store.workspace.workspace import Workspace
from planexec.workflow.execution.executor import Executor
from planexec.workflow.execution.executor_session import ResponseId
from planexec.workflow.execution.ticking import tick_steps
from planexec.workflow.planning.approval import Approval
from planexec.workflow.shared.plan_size import fit_plan_to_models
from planexec.workflow.shared.plan_store import PlanFiles, PlanStore
from planexec.workflow.shared.threads import in_thread

_MOST_EDITS_WITHOUT_PROGRESS = 5
"""Each edit buys fresh tries, so a check or a hook that rewrites the plan would keep the run going for ever."""


class PlanFollower:
    def __init__(
        self, state: RunState, plans: PlanStore, workspace: Workspace, executor: Executor, approval: Approval
    ) -> None:
        self._state = state
        self._plans = plans
        self._workspace = workspace
        self._executor = executor
        self._approval = approval
        self._fitted: Plan | None = None
        self._watched: PlanFiles | None = None
        self._ticked_during: ResponseId | None = None
        self._most_steps_done = 0
        self._edits_without_progress = 0

    async def catch_up(self) -> None:
        """Take up an edit or an amendment, and tick what has passed."""
        await self._take_up_edit()
        await self._fit_to_models()
        await self._require_approval()
        await self._watch_files()
        await self._tick()

    async def _take_up_edit(self) -> None:
        steps_done = len(self._state.progress.done)
        if steps_done > self._most_steps_done:
            self._most_steps_done = steps_done
            self._edits_without_progress = 0

        before = self._plans.plan
        await self._plans.take_up_edit(self._workspace)
        if self._plans.plan is not before:
            self._edits_without_progress += 1
        if self._edits_without_progress > _MOST_EDITS_WITHOUT_PROGRESS:
            cause = f"{self._plans.path} keeps changing, and the work gets no further."
            advice = "If a check or a hook rewrites it, stop that. Then `planexec resume RUN`."
            raise Stop(Status.UNDERSPECIFIED, cause, advice)

    async def _fit_to_models(self) -> None:
        if self._plans.plan is not self._fitted:
            await fit_plan_to_models(self._state.setup, self._plans)
            self._fitted = self._plans.plan

    async def _require_approval(self) -> None:
        if self._state.planning.is_approved:
            return
        await self._executor.pause()
        if not await self._approval.obtain():
            advice = f"Read {self._plans.path}, then `planexec resume RUN` (with --yes where nobody can approve)."
            raise Stop(Status.UNDERSPECIFIED, "The planner has amended the plan, which is not approved yet.", advice)

    async def _watch_files(self) -> None:
        """Watch the plan, and the files that it names or the run has written, even those that git ignores."""
        files = await self._plans.files()
        if files is self._watched:
            return
        self._watched = files
        planned = {target.path for target in files.targets if target.required}
        watched = planned.union(self._plans.paths_in_tree, self._state.ledger.own_files)
        await in_thread(
            self._workspace.tracker.follow_plan, _listing(files.targets, self._workspace.project.root), watched
        )

    async def _tick(self) -> None:
        """Tick at the first and the last report of a response, since each time means parsing the whole plan."""
        response = self._executor.unfinished_response
        if response is not None and response == self._ticked_during:
            return
        self._ticked_during = response
        await tick_steps(self._state, self._plans, self._workspace, has_passed=False)


def _listing(targets: Sequence[Target], root: Path) -> Listing:
    """Return the files that the plan says are to change or, if it says so of none, all that it names."""
    listed = [target for target in targets if target.required] or targets
    deleted = {target.path for target in targets if target.mention.intent == "delete"}
    created = {target.path for target in targets if target.mention.intent == "create"}
    return Listing(
        files=frozenset(target.path for target in listed),
        folders=frozenset(deleted | {path for path in created if not (root / path).exists()}),
        endings=tuple(f"/{target.path}" for target in listed if not target.is_placed),
    )
