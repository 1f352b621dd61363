"""When an executor's session should give way to a fresh one. A run and its quote both go by this."""

import math
from dataclasses import replace
from functools import cached_property

from planexec.cost.conversation import HANDOVER_NOTE, Conversation, SessionState, StepWork, Work
from planexec.cost.pace import GROWTH_PER_REQUEST, OUTPUT_PER_REQUEST
from planexec.cost.prices import Pricing, Rates
from planexec.results import Tokens

LOOKAHEAD = 24
"""The most steps that one session is played through, which keeps the time linear in the length of a plan."""
LARGE_READ = 8_000
"""In tokens. Less than this from a limit is near it, and a session that has grown by less is not worth leaving."""
_REQUESTS_TO_RELEARN = 2
"""A fresh session loses what the model has learned, so it must save the price of this many usual requests besides."""


def is_near_a_limit(pricing: Pricing, context: int) -> bool:
    """Say whether one large read would take a session into a dearer tier, or past the end of its window."""
    after_a_read = context + LARGE_READ
    if not pricing.fits(after_a_read):
        return True
    return pricing.rates is not None and pricing.rates.at(after_a_read) != pricing.rates.tiers[0]


class SessionPolicy:
    def __init__(self, pricing: Pricing, work: Work) -> None:
        self._pricing = pricing
        self._work = work

    def should_end_before(self, index: int, session: SessionState) -> bool:
        """Say whether a fresh session should take the step at `index` of the work."""
        work = self._work
        step = work.steps[index]
        if session.context - work.fresh_prompt < LARGE_READ:
            return False
        if work.is_one_step_plan and not is_near_a_limit(self._pricing, session.context):
            return False  # all that the session has read was for this step
        if not self._pricing.fits(session.context + self._growth_during(step, session)):
            return self._would_make_room(session)
        if self._pricing.rates is None:
            return False

        outlook = self._outlook
        leaving = outlook.conversation(session)
        leaving.start_afresh()
        if is_near_a_limit(self._pricing, session.context):
            # Models do read again what they hold, and here one such read would raise the price of all that follows.
            session = replace(session, context=session.context + LARGE_READ)
        return outlook.is_worth_leaving(session, leaving, step, index)

    def should_hand_over(self, index: int, requests_left: int, session: SessionState) -> bool:
        """Say whether to stop in the middle of the step at `index`, and pass a note to a fresh session."""
        if not is_near_a_limit(self._pricing, session.context):
            return False
        if not self._pricing.fits(session.context + LARGE_READ):
            return self._would_make_room(session)
        if self._pricing.rates is None:
            return False

        outlook = self._outlook
        leaving = outlook.conversation(session)
        leaving.hand_over()
        rest_of_step = replace(self._work.steps[index], requests=requests_left)
        return outlook.is_worth_leaving(session, leaving, rest_of_step, index)

    @cached_property
    def _outlook(self) -> "_Outlook":
        assert self._pricing.rates, "only known prices are compared"
        return _Outlook(self._pricing, self._pricing.rates, self._work)

    def _growth_during(self, step: StepWork, session: SessionState) -> int:
        unread = [tokens for path, tokens in step.files.items() if path not in session.files]
        return sum(unread) + step.requests * self._work.pace.growth

    def _would_make_room(self, session: SessionState) -> bool:
        """Say whether a fresh session would be much smaller. If not, Claude Code may as well compact this one."""
        return self._work.fresh_prompt + HANDOVER_NOTE < session.context / 2


class _Outlook:
    """The least that the rest of the work can cost, if every later session ends at the best step boundary."""

    def __init__(self, pricing: Pricing, rates: Rates, work: Work) -> None:
        self._pricing = pricing
        self._rates = rates
        self._work = work

        request = Tokens(output=OUTPUT_PER_REQUEST, cache_read=work.fresh_prompt, cache_write=GROWTH_PER_REQUEST)
        self._relearning_usd = _REQUESTS_TO_RELEARN * self._cost(request)
        writing_usd = self._cost(Tokens(cache_write=work.common_prompt))
        self._cold_start_usd = writing_usd - self._cost(Tokens(cache_read=work.common_prompt))

        # Each entry needs those after it, so the table is filled from the last step back.
        self._afresh_from: dict[int, float] = {}
        fresh = SessionState(work.fresh_prompt, work.common_prompt, is_common_prompt_cached=True)
        for index in reversed(range(1, len(work.steps))):
            usd = self._least_cost(self.conversation(fresh), work.steps[index], index)
            self._afresh_from[index] = usd + self._relearning_usd

    def conversation(self, session: SessionState) -> Conversation:
        return Conversation(self._rates, self._work, session)

    def is_worth_leaving(self, session: SessionState, successor: Conversation, step: StepWork, index: int) -> bool:
        """Say whether it is clearly cheaper for `successor` to go on with `step` than for `session` to."""
        staying = self._least_cost(self.conversation(session), step, index)
        leaving = self._least_cost(successor, step, index) + self._relearning_usd
        return leaving < staying

    def _least_cost(self, conversation: Conversation, first: StepWork, index: int) -> float:
        """Return the cost of `first`, which stands at `index`, and of all the steps after it."""
        steps = [first, *self._work.steps[index + 1 : index + LOOKAHEAD]]
        cold_start_usd = self._cold_start_usd
        if conversation.state.is_common_prompt_cached:
            cold_start_usd = 0.0

        least = math.inf
        for following, step in enumerate(steps, start=index + 1):
            conversation.do(step)
            if following == len(self._work.steps):
                conversation.request()  # the executor's last words
                return min(least, conversation.usd)
            least = min(least, conversation.usd + cold_start_usd + self._afresh_from[following])
            if not self._pricing.fits(conversation.context):
                break
        return least

    def _cost(self, tokens: Tokens) -> float:
        return self._rates.cost(tokens, hour_cache=self._work.hour_cache)
