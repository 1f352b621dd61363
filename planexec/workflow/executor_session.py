"""The session in which the executor works now, and when it gives way to another."""

import os
import time
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from planexec import events
from planexec.claude import options
from planexec.claude.context import SessionRole, SessionTools, Tool, WriteAccess
from planexec.claude.process import SessionGone
from planexec.claude.session import Session, Turn
from planexec.cost.forecast import SURPLUS_THAT_ENDS_A_SESSION
from planexec.cost.prices import LARGE_READ, Prices, is_cache_warm
from planexec.plans import sizing
from planexec.plans.tree import Tree
from planexec.results import Model
from planexec.store.journal import Journal
from planexec.store.state import RunState
from planexec.threads import in_thread
from planexec.workflow.messages import Messages
from planexec.workflow.plan_store import PlanStore
from planexec.workflow.sessions import Sessions
from planexec.workflow.steps import WorkUnit


class Handover(Struct, frozen=True):
    """The session that planned or that read the plan cold, ready to execute."""

    session: Session | None
    known_plan: str | None
    """The text of the plan as the session has seen it."""
    is_briefed: bool = False


class ResponseId(NamedTuple):
    session: str
    number: int


class ExecutorSession:
    def __init__(
        self,
        journal: Journal,
        plans: PlanStore,
        sessions: Sessions,
        messages: Messages,
        access: WriteAccess,
        tools: Sequence[Tool],
        handover: Handover | None,
    ) -> None:
        self._journal = journal
        self._sessions = sessions
        self._messages = messages
        self._length = SessionLength(journal, plans)
        self._access = access
        self._tools = SessionTools(options.WORKING, tools)
        self._session: Session | None = None
        self._handover = handover

    @property
    def id(self) -> str | None:
        return self._session.id if self._session else None

    @property
    def is_waiting(self) -> bool:
        """Say whether the model is waiting for the answer to a report."""
        return self._session is not None and self._session.is_waiting

    @property
    def unfinished_response(self) -> ResponseId | None:
        if self._session and self._session.has_queued_calls:
            return ResponseId(self._session.id, self._session.requests)
        return None

    def can_go_on_with(self, model: Model) -> bool:
        """Say whether the latest session is this model's, and no restart or change of plan has outdated it."""
        latest = self._journal.execution.session
        return latest is not None and latest.model == str(model)

    async def start_on(self, unit: WorkUnit, model: Model) -> Turn:
        """Set `model` to work on a unit, in the session that is open if that may go on, and otherwise in another."""
        if self._session and not self.can_go_on_with(model):
            await self.close()
        if self._session and self._is_retry(unit):
            # Calls queued behind a report were made in the belief that it would pass.
            return await self.send(unit, self._messages.retry(unit), skip_queued_calls=True)
        if self._session and await self._is_too_long(self._session, model):
            return await self.send(unit, await self._enter_fresh_session(unit, model))
        if self._session:
            return await self.send(unit, self._messages.next_step(unit))
        message = (
            await self._enter_handover(unit, model)
            or await self._enter_earlier_session(unit, model)
            or await self._enter_parents_session(unit, model)
            or await self._enter_fresh_session(unit, model)
        )
        return await self.send(unit, message)

    async def send(self, unit: WorkUnit, message: str, *, skip_queued_calls: bool = False) -> Turn:
        """Send a message, and return when the model reports or ends its turn, in however many sessions."""
        while True:
            assert self._session, "`start_on` comes first"
            turn = await self._session.send(message, skip_queued_calls=skip_queued_calls)
            if not turn.paused:
                break
            message = await self._hand_over(self._session, unit)
        if turn.call is None:
            self._journal.add(events.Worked(turn.text or self._journal.execution.last_note))
        return turn

    async def end_turn(self) -> None:
        """End the turn at its report, without another request."""
        if self._session and self._session.is_waiting:
            turn = await self._session.end_turn(self._messages.turn_is_over())
            self._journal.add(events.Worked(turn.text or self._journal.execution.last_note))

    async def close(self) -> None:
        await self.end_turn()
        if self._session:
            await self._session.close()
        self._session = None

    def _is_retry(self, unit: WorkUnit) -> bool:
        """Say whether work that has failed is in the tree, as opposed to there being none or its being taken back."""
        return unit.is_whole_plan or self._journal.progress.attempt is not None

    async def _is_too_long(self, session: Session, model: Model) -> bool:
        if session.has_queued_calls:
            return False  # the model has been paid for its next calls already
        is_too_long = await self._length.should_end_between_steps(session, model)
        if is_too_long:
            self._journal.add(events.SessionEnded(session.tokens))
        return is_too_long

    async def _enter_handover(self, unit: WorkUnit, model: Model) -> str | None:
        """Go on in the session that crossed over, if there is one worth keeping. Return its first message."""
        handover = self._handover
        self._handover = None
        if handover is None or handover.session is None:
            return None
        if _was_a_cold_reader(handover.session) and await self._is_too_long(handover.session, model):
            await handover.session.close()
            return None
        await handover.session.assign(self._role(model))
        self._enter(handover.session)
        return self._messages.after_crossing(unit, model, handover.known_plan, is_briefed=handover.is_briefed)

    async def _enter_earlier_session(self, unit: WorkUnit, model: Model) -> str | None:
        """Go on in the session that a stop cut short, if it was this model's. Return its first message."""
        earlier = self._journal.execution.session
        if earlier is None or not self.can_go_on_with(model):
            return None
        if not await self._reopen(earlier.session, model):
            return None
        return self._messages.to_resumed_session(unit, model)

    async def _enter_parents_session(self, unit: WorkUnit, model: Model) -> str | None:
        """Start a follow-up in the session that did the earlier work, unless it is long. Return its first message."""
        left = self._journal.execution.parents_session
        if left is None or left.model != str(model):
            return None
        if self._length.is_too_long_for_a_follow_up(left, model, self._messages.earlier_work()):
            return None
        if not await self._reopen(left.id, model):
            return None
        return self._messages.to_parents_session(unit, model)

    async def _reopen(self, session_id: str | None, model: Model) -> bool:
        try:
            session = await self._sessions.open(self._role(model), self._tools, session_id)
        except SessionGone:
            remark = "Claude Code no longer has the session, so a fresh one takes over"
            self._journal.note("session-gone", remark, "info")
            return False
        self._enter(session)
        return True

    async def _enter_fresh_session(self, unit: WorkUnit, model: Model, *, note: str = "") -> str:
        await self.end_turn()
        session = self._session
        if session and not _was_a_cold_reader(session) and await session.start_over():
            await session.assign(self._role(model))
        else:
            await self.close()
            session = await self._sessions.open(self._role(model), self._tools)
        self._enter(session)
        return await self._messages.to_fresh_session(unit, model, note=note)

    def _enter(self, session: Session) -> None:
        self._session = session
        has_own_tools = session.tools == self._tools
        self._journal.add(events.SessionOpened("executor", session.id, str(session.role.model), has_own_tools))
        self._length.begin_session()

    async def _hand_over(self, session: Session, unit: WorkUnit) -> str:
        """Have the session write a note in the middle of a step, and return the first message to its successor."""
        self._journal.add(events.SessionEnded(session.tokens))
        await session.assign(replace(session.role, should_pause=None, may_use_tools=False))
        turn = await session.send(self._messages.handover())
        return await self._enter_fresh_session(unit, session.role.model, note=turn.notes)

    def _role(self, model: Model) -> SessionRole:
        should_pause = partial(self._length.should_end_within_step, model)
        return SessionRole("execute", model, self._access, should_pause=should_pause)


def _was_a_cold_reader(session: Session) -> bool:
    """Say whether it has the tool for a verdict, with which a fresh conversation might think that it owes one."""
    return any(tool.ends_turn for tool in session.tools.own)


class SessionLength:
    """When an executor's session has grown so long that a fresh one should take over.

    Every request pays for the session's whole history. A fresh session pays for its prompt, and reads its files again.
    """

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
        first = self._state.execution.runs_first_request
        if first is None or plan.in_parts:  # the reader of a plan in parts was sent some of its steps too
            return sizing.fresh_prompt(plan, sizing.BARE_PROMPT)
        if first.phase == "plan":
            return sizing.fresh_prompt(plan, first.tokens.prompt)
        return first.tokens.prompt  # it held the plan already
