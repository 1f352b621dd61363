"""The session in which the executor works now, and when it gives way to another."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from planexec import events
from planexec.claude import options
from planexec.claude.context import SessionRole, SessionTools, Tool, WriteAccess
from planexec.claude.process import SessionGone
from planexec.claude.session import Session, Turn
from planexec.results import Model
from planexec.store.journal import Journal
from planexec.workflow.execution.messages import Messages
from planexec.workflow.execution.session_length import SessionLength
from planexec.workflow.execution.units import WorkUnit
from planexec.workflow.shared.plan_store import PlanStore
from planexec.workflow.shared.sessions import Sessions


@dataclass(frozen=True)
class Handover:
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

    async def start_on(self, unit: WorkUnit, model: Model, answer: str) -> Turn:
        """Set `model` to work on a unit, in the session that is open if that may go on, and otherwise in another."""
        if self._session and not await self._may_go_on(self._session, unit, model):
            await self.close()
        if self._session and self._is_retry(unit):
            # Calls queued behind a report were made in the belief that it would pass.
            return await self.send(unit, self._messages.retry(unit), skip_queued_calls=True)
        if self._session:
            return await self.send(unit, self._messages.next_step(unit))
        message = (
            await self._enter_handover(unit, model, answer)
            or await self._enter_earlier_session(unit, model, answer)
            or await self._enter_parents_session(unit, model, answer)
            or await self._enter_fresh_session(unit, model, answer=answer)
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

    async def _may_go_on(self, session: Session, unit: WorkUnit, model: Model) -> bool:
        if not self.can_go_on_with(model):
            return False
        # A model that has made its next calls already has been paid for them.
        if self._is_retry(unit) or session.has_queued_calls:
            return True
        return not await self._is_too_long(session, model)

    async def _is_too_long(self, session: Session, model: Model) -> bool:
        is_too_long = await self._length.should_end_between_steps(session, model)
        if is_too_long:
            self._journal.add(events.SessionEnded(session.tokens))
        return is_too_long

    async def _enter_handover(self, unit: WorkUnit, model: Model, answer: str) -> str | None:
        """Go on in the session that crossed over, if there is one worth keeping. Return its first message."""
        handover = self._handover
        self._handover = None
        if handover is None or handover.session is None:
            return None
        was_cold_read = handover.session.role.phase == "check"
        if was_cold_read and await self._is_too_long(handover.session, model):
            await handover.session.close()
            return None
        await handover.session.assign(self._role(model))
        self._enter(handover.session)
        return self._messages.after_crossing(
            unit, model, handover.known_plan, is_briefed=handover.is_briefed, answer=answer
        )

    async def _enter_earlier_session(self, unit: WorkUnit, model: Model, answer: str) -> str | None:
        """Go on in the session that a stop cut short, if it was this model's. Return its first message."""
        earlier = self._journal.execution.session
        if earlier is None or not self.can_go_on_with(model):
            return None
        if not await self._reopen(earlier.session, model):
            return None
        return self._messages.to_resumed_session(unit, model, answer=answer)

    async def _enter_parents_session(self, unit: WorkUnit, model: Model, answer: str) -> str | None:
        """Start a follow-up in the session that did the earlier work, unless it is long. Return its first message."""
        left = self._journal.execution.parents_session
        if left is None or left.model != str(model):
            return None
        if self._length.is_too_long_for_a_follow_up(left, model, self._messages.earlier_work()):
            return None
        if not await self._reopen(left.id, model):
            return None
        return self._messages.to_parents_session(unit, model, answer=answer)

    async def _reopen(self, session_id: str | None, model: Model) -> bool:
        try:
            session = await self._sessions.open(self._role(model), self._tools, session_id)
        except SessionGone:
            remark = "Claude Code no longer has the session, so a fresh one takes over"
            self._journal.note("session-gone", remark, "info")
            return False
        self._enter(session)
        return True

    async def _enter_fresh_session(self, unit: WorkUnit, model: Model, *, note: str = "", answer: str = "") -> str:
        session = await self._sessions.open(self._role(model), self._tools)
        self._enter(session)
        return await self._messages.to_fresh_session(unit, model, note=note, answer=answer)

    def _enter(self, session: Session) -> None:
        self._session = session
        self._journal.add(events.SessionOpened("executor", session.id, str(session.role.model)))
        self._length.begin_session()

    async def _hand_over(self, session: Session, unit: WorkUnit) -> str:
        """Have the session write a note in the middle of a step, and return the first message to its successor."""
        self._journal.add(events.SessionEnded(session.tokens))
        await session.assign(replace(session.role, should_pause=None, may_use_tools=False))
        turn = await session.send(self._messages.handover())
        await session.close()
        return await self._enter_fresh_session(unit, session.role.model, note=turn.notes)

    def _role(self, model: Model) -> SessionRole:
        should_pause = partial(self._length.should_end_within_step, model)
        return SessionRole("execute", model, self._access, should_pause=should_pause)
