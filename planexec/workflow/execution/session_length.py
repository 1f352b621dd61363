"""When an executor's session has grown so long that a fresh one should take over.

Every request pays for the session's whole history. A fresh session pays for its prompt, and reads its files again.
"""

import os
import time
from collections.abc import Mapping
from pathlib import Path

from planexec import events
from planexec.claude.session import Session
from planexec.cost import sizing
from planexec.cost.cache import is_cache_warm
from planexec.cost.forecast import SURPLUS_THAT_ENDS_A_SESSION
from planexec.cost.prices import LARGE_READ, Prices
from planexec.plans.tree import Tree
from planexec.results import Model
from planexec.store.runs import RunFolder
from planexec.store.state.run_state import RunState
from planexec.workflow.shared.plan_store import PlanStore
from planexec.workflow.shared.threads import in_thread


class SessionLength:
    def __init__(self, state: RunState, plans: PlanStore) -> None:
        self._state = state
        self._plans = plans
        self._prices = Prices(state.setup.settings.models)
        self._first_checkpoint = state.ledger.checkpoint

    def begin_session(self) -> None:
        self._first_checkpoint = self._state.ledger.checkpoint

    async def should_end_between_steps(self, session: Session, model: Model) -> bool:
        """Say whether a fresh session should take the next step."""
        if self._is_cramped(model, session.tokens):
            return True
        open_steps = self._state.progress.open_steps
        if not open_steps or self._prices.rates(model.id) is None:
            return False

        step = open_steps[0].number
        files = await self._plans.files()
        named = await in_thread(sizing.named_files, self._plans.plan, files.lint.resolved)
        if self._has_begun(step, named):
            return False  # a model may do several steps before it reports any
        fresh = self._fresh_prompt() + self._tokens_to_read_again(session.files_read, step, named)
        return session.tokens - fresh >= SURPLUS_THAT_ENDS_A_SESSION

    def should_end_within_step(self, model: Model, context: int) -> bool:
        """Say whether to hand over at once. A session must edit something first, or a step might never end."""
        if not self._is_cramped(model, context):
            return False
        return self._state.ledger.has_executor_edited_since(self._first_checkpoint)

    def is_too_long_for_a_follow_up(self, left: events.LeftSession, model: Model, background: str) -> bool:
        """Say whether a follow-up should start in a fresh session, which is told `background`, and not in `left`."""
        if self._is_cramped(model, left.tokens):
            return True
        surplus = left.tokens - self._fresh_prompt() - sizing.estimate_tokens(background)
        if is_cache_warm(time.time() - left.cached_at, hour_cache=left.hour_cache):
            return surplus >= SURPLUS_THAT_ENDS_A_SESSION
        return surplus >= LARGE_READ  # all of it would have to be cached again

    def _is_cramped(self, model: Model, context: int) -> bool:
        """Say whether a session is near a price step or the end of its window, and a fresh one would be far from it."""
        is_near = self._prices.pricing(model.id).is_near_a_limit(context)
        return is_near and self._fresh_prompt() < context / 2

    def _has_begun(self, step: int, named: Mapping[str, set[int]]) -> bool:
        """Say whether the executor has edited a file of this step that no finished step accounts for."""
        for path in self._state.ledger.worked_on:
            steps = named.get(path, set())
            if step in steps and steps.isdisjoint(self._state.progress.done):
                return True
        return False

    def _tokens_to_read_again(self, files_read: Mapping[Path, str], step: int, named: Mapping[str, set[int]]) -> int:
        """Return the size of those files of a session that a fresh one would need for a step."""
        project = self._state.setup.project
        tree = Tree(project)
        tokens = 0
        for file, phase in files_read.items():
            path = os.path.relpath(file, project.root)
            is_for_other_steps = named.get(path) and step not in named[path]
            was_only_for_planning = phase == "plan" and path not in named
            if not (is_for_other_steps or was_only_for_planning):
                tokens += sizing.file_tokens(path, tree)
        return tokens

    def _fresh_prompt(self) -> int:
        """Return the size of a fresh session's prompt. The run's first request shows how much the user's setup adds."""
        plan = self._plans.plan
        first = _first_request(self._state.folder)
        if first is None or plan.in_parts:  # the reader of a plan in parts was sent some of its steps too
            return sizing.fresh_prompt(plan, sizing.BARE_PROMPT)
        if first.phase == "plan":
            return sizing.fresh_prompt(plan, first.tokens.prompt)
        return first.tokens.prompt  # it held the plan already


def _first_request(folder: RunFolder) -> events.Spent | None:
    for event in folder.events():
        if isinstance(event, events.Spent) and event.speaker == "main":
            return event
    return None
