"""When an executor's session has grown so long that a fresh one would be cheaper.

`cost/session_policy.py` decides. This tells it how the run stands.
"""

import os
import time
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from planexec.claude import builtin_tools
from planexec.claude.session import Session
from planexec.cost.cache import is_cache_warm
from planexec.cost.conversation import SessionState, StepWork, Work
from planexec.cost.pace import Measurements, Pace
from planexec.cost.prices import Prices
from planexec.cost.session_policy import LARGE_READ, LOOKAHEAD, SessionPolicy, is_near_a_limit
from planexec.cost.sizing import BYTES_PER_TOKEN, PlanSize
from planexec.events import LeftSession
from planexec.plans.tree import Tree
from planexec.results import Model
from planexec.store.journal import Journal
from planexec.work import WHOLE_PLAN
from planexec.workflow.shared.plan_store import PlanFiles, PlanStore
from planexec.workflow.shared.threads import in_thread

_LEAST_GROWTH_WITHOUT_AN_EDIT = 8 * LARGE_READ


class SessionLength:
    def __init__(self, journal: Journal, plans: PlanStore) -> None:
        self._journal = journal
        self._plans = plans
        self._prices = Prices(journal.setup.settings.models)
        self._measured = Measurements()
        self._sized_from: PlanFiles | None = None
        self._size: PlanSize
        self._expected_pace = Pace()
        self._first_context: int | None = None
        self._first_checkpoint = journal.ledger.checkpoint

    async def begin_session(self) -> None:
        await self._catch_up()
        self._first_context = None
        self._first_checkpoint = self._journal.ledger.checkpoint

    async def should_end_between_steps(self, session: Session, model: Model) -> bool:
        """Say whether the open steps are forecast to cost clearly less if a fresh session takes the next one."""
        await self._catch_up()
        return await in_thread(self._should_end, model, session.tokens, set(session.files_read))

    async def is_dearer_than_afresh(self, left: LeftSession, model: Model, background: str) -> bool:
        """Say whether a follow-up is forecast to cost less in a fresh session, which is told `background`."""
        await self._catch_up()
        work = await in_thread(self._open_work, left.files)
        fresh_prompt = work.fresh_prompt + len(background) // BYTES_PER_TOKEN
        work = replace(work, fresh_prompt=fresh_prompt, hour_cache=left.hour_cache, is_one_step_plan=False)
        is_warm = is_cache_warm(time.time() - left.cached_at, hour_cache=left.hour_cache)
        session = SessionState(left.tokens, left.tokens if is_warm else 0, set(left.files))
        return SessionPolicy(self._prices.pricing(model.id), work).should_end_before(0, session)

    def should_end_within_step(self, model: Model, context: int) -> bool:
        """Say whether to hand over at once, because the next request nears a dearer tier or the end of the window."""
        self._first_context = self._first_context or context
        pricing = self._prices.pricing(model.id)
        if not is_near_a_limit(pricing, context) or not self._has_got_somewhere(context - self._first_context):
            return False
        work = self._open_work(self._size.shared_files)
        # A step that has outrun its forecast is not about to end.
        requests_left = max(work.steps[0].requests, self._measured.requests_in_step // 2)
        session = self._state(context, set(work.files))
        return SessionPolicy(pricing, work).should_hand_over(0, requests_left, session)

    async def _catch_up(self) -> None:
        """Start to follow the journal on the first call, and size up each version of the plan once."""
        if self._measured.apply not in self._journal.listeners:
            await in_thread(self._measure_the_past)
            self._journal.listeners.append(self._measured.apply)
        files = await self._plans.files()
        if files is not self._sized_from:
            tree = Tree(self._journal.setup.project)
            self._size = await in_thread(PlanSize, self._plans.plan, files.targets, files.lint.resolved, tree)
            self._expected_pace = self._size.expected_pace(len(self._plans.steps_to_do))
            self._sized_from = files

    def _measure_the_past(self) -> None:
        for event in self._journal.folder.events():
            self._measured.apply(event)

    def _has_got_somewhere(self, growth: int) -> bool:
        """Say whether the session has done enough to be left, since a large plan must not be handed on for ever."""
        if self._journal.ledger.has_executor_edited_since(self._first_checkpoint):
            return growth >= LARGE_READ
        return growth >= _LEAST_GROWTH_WITHOUT_AN_EDIT

    def _should_end(self, model: Model, context: int, files_read: Collection[Path]) -> bool:
        shared = [self._from_root(file) for file in files_read if self._is_shared(file)]
        held = {self._from_root(file) for file in files_read}
        held.update(change.path for change in self._journal.ledger.work_between(self._first_checkpoint))
        policy = SessionPolicy(self._prices.pricing(model.id), self._open_work(shared))
        return policy.should_end_before(0, self._state(context, held))

    def _from_root(self, file: Path) -> str:
        return os.path.relpath(file, self._journal.setup.project.root)

    def _is_shared(self, file: Path) -> bool:
        """Say whether a fresh session is likely to read a file again, whichever step it is given."""
        path = self._from_root(file)
        if path in self._size.shared_files:
            return True
        shown = builtin_tools.detail({"file_path": str(file)}, self._journal.setup.project.workdir)
        # The planner or the cold reader accounts for one session, and so may each step that names the file.
        accounted_for = 1 + len(self._size.steps_that_name.get(path, ()))
        return self._measured.sessions_that_read[shown] > accounted_for

    def _state(self, context: int, files: set[str]) -> SessionState:
        last = self._measured.last_request
        if last is None or not is_cache_warm(time.time() - last.at, hour_cache=last.hour_cache):
            return SessionState(context, 0, files)  # a slow check can outlast the cache
        cached = min(last.tokens.prompt, context)
        return SessionState(context, cached, files, is_common_prompt_cached=bool(self._measured.cached_prompts))

    def _open_work(self, shared_files: Collection[str]) -> Work:
        measured = self._measured
        pace = measured.pace(self._expected_pace)
        steps = []
        for step in self._journal.progress.open_steps[:LOOKAHEAD]:
            requests = 1 if self._needs_only_a_report(step.number) else pace.requests
            steps.append(self._size.step_work(step.number, requests, shared_files))
        if not steps:
            steps.append(self._work_after_the_last_step(pace))

        hour_cache = measured.last_request is not None and measured.last_request.hour_cache
        work = self._size.work(steps, pace, self._bare_prompt(), hour_cache=hour_cache)
        if len(measured.cached_prompts) > 1:  # the first had nothing to find
            return replace(work, common_prompt=min(measured.cached_prompts[-1], work.fresh_prompt))
        return work

    def _needs_only_a_report(self, step: int) -> bool:
        """Say whether a step seems to be done already, since a model may do several before it reports any."""
        progress = self._journal.progress
        files = self._size.files_to_change(step)
        if progress.history(step).problems or not files <= self._journal.ledger.worked_on:
            return False
        # An edit of a file that a finished step names was most likely that step's.
        return any(progress.done.isdisjoint(self._size.steps_that_name[path]) for path in files)

    def _work_after_the_last_step(self, pace: Pace) -> StepWork:
        if self._journal.progress.history(WHOLE_PLAN).problems:
            return StepWork(pace.requests, {})
        return StepWork(0, {})

    def _bare_prompt(self) -> int | None:
        """Return the size of a session's first prompt without the plan, if a session of this run has shown it."""
        if self._measured.cold_read_prompt:
            return max(self._measured.cold_read_prompt - self._size.plan_tokens, 0)
        first = self._journal.planning.first_request
        return first.tokens.prompt if first else None
