"""Takes an approved plan to the session that will start to execute it."""

from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from planexec import events
from planexec.claude.session import Session
from planexec.config.schema import Route
from planexec.files import replace_bytes
from planexec.results import Question
from planexec.store.journal import Journal
from planexec.user import User, seek_remedy
from planexec.workflow.budget import TeamPolicy
from planexec.workflow.cold_read import ColdReader, Reading, did_not_pass
from planexec.workflow.executor_session import Handover
from planexec.workflow.messages import Messages
from planexec.workflow.plan_store import PlanStore
from planexec.workflow.planning import Planner
from planexec.workflow.quoting import quote_run


class Crossing:
    def __init__(
        self,
        journal: Journal,
        plans: PlanStore,
        planner: Planner,
        reader: ColdReader,
        policy: TeamPolicy,
        messages: Messages,
        user: User,
    ) -> None:
        self._journal = journal
        self._plans = plans
        self._planner = planner
        self._reader = reader
        self._policy = policy
        self._messages = messages
        self._user = user

    async def cross_over(self) -> Handover | None:
        """Return the session for the executor, or None if the plan was changed on the way and needs approval again."""
        if self._journal.planning.route != "handoff" and not await self._planner.reopen_session():
            await self._reroute("handoff", "Claude Code no longer has the planner's session")

        plan_as_read = self._plans.plan.text
        reading = await self._check_plan()
        goes_ahead = not reading.questions or await self._go_ahead_despite(reading.questions)
        is_handoff = self._journal.planning.route == "handoff"
        if reading.session and not (goes_ahead and is_handoff):
            await reading.session.close()
        if not goes_ahead:
            return None

        self._journal.add(events.Asked(()))
        if is_handoff:
            await self._planner.close()
            return Handover(reading.session, plan_as_read)
        session = await self._planner.reopen_session()
        assert session, "otherwise the route is a handoff"
        return await self._switch(session)

    async def _check_plan(self) -> Reading:
        setup = self._journal.setup
        if self._journal.setup.is_planless:
            return Reading(None, [])  # it is meant to rely on what came before
        # A person who approved the plan has seen its findings, and overruled them.
        was_read = setup.kind == "run" and not setup.preapproved
        reading = Reading(None, [])
        if not was_read:
            reading = await self._reader.lint()
        wants_reader = self._journal.planning.route == "handoff" or setup.settings.check
        if wants_reader and not reading.questions and self._journal.progress.open_steps:
            return await self._reader.read()
        return reading

    async def _switch(self, session: Session) -> Handover:
        executor = self._journal.setup.models.executor
        is_briefed = False
        if executor.id != session.role.model.id:
            is_briefed = await session.switch(executor, self._object_to_switch, self._messages.briefing(executor))
        self._planner.give_up_session()
        known_plan = None
        if self._update_draft():
            known_plan = self._plans.plan.text
        return Handover(session, known_plan, is_briefed)

    def _object_to_switch(self, fee: float | None) -> str | None:
        executor = self._journal.setup.models.executor
        rules = self._policy.rules
        reason = rules.against_model(rules.identify(executor)) or rules.against_fee(fee)
        if reason:
            self._policy.record_refusal(executor, reason)
        return reason

    def _update_draft(self) -> bool:
        """Put the approved text in Claude Code's own copy, to which it points the executor. Say if it was there."""
        if not self._journal.planning.draft:
            return False
        draft = Path(self._journal.planning.draft)
        approved = self._plans.plan.body.encode()
        if draft.is_file() and draft.read_bytes().strip() == approved.strip():
            return True
        replace_bytes(draft, approved)
        return False

    async def _go_ahead_despite(self, questions: Sequence[Question]) -> bool:
        """Say whether to execute all the same. Otherwise the plan has been mended, and needs a new reader."""
        if self._planner.can_repair:
            await self._planner.repair(questions)
            return False
        if await self._can_switch_instead():
            await self._reroute("switch", "the plan did not pass a cold read, so the planner's history goes along")
            return True

        remedy, answers = await seek_remedy(self._user, self._plans.path, questions)
        if remedy == "stop":
            raise did_not_pass(self._journal)
        if answers:
            await self._plans.add_answers(self._messages.answers(questions, answers))
        return remedy != "edited"

    async def _can_switch_instead(self) -> bool:
        """Say whether the handoff was only `auto`'s choice, and a switch is possible."""
        setup = self._journal.setup
        was_autos_choice = setup.kind == "run" and setup.settings.via == "auto"
        if not was_autos_choice or self._journal.planning.route != "handoff" or setup.settings.check:
            return False
        if (await self._plans.files()).lint.errors:
            return False
        quote = await quote_run(self._journal, self._plans, "switch")
        switch = quote.of("switch")
        if quote.route != "switch" or not switch.fits or self._policy.rules.against_fee(switch.one_off_usd):
            return False
        return await self._planner.reopen_session() is not None

    async def _reroute(self, route: Route, reason: str) -> None:
        quote = await quote_run(self._journal, self._plans, route)
        self._journal.add(events.Quoted(replace(quote, reason=reason)))
        self._journal.add(events.Rerouted(route))
