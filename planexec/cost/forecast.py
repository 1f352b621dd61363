"""What the rest of a run will cost on each route, and which route to take."""

from dataclasses import dataclass
from functools import cached_property

from planexec.config.schema import Route, Via
from planexec.cost.conversation import Conversation, SessionState, Work
from planexec.cost.prices import Pricing, Rates
from planexec.cost.session_policy import LARGE_READ, SessionPolicy
from planexec.cost.sizing import room_for_plan
from planexec.results import Estimate, Quote, Tokens

HANDOFF_MUST_SAVE = 0.10
_LONGEST_PAYBACK = 200
"""In requests. A route may pay back only after the work is expected to end, and the user should see how long after."""


@dataclass(frozen=True)
class _Forecast:
    one_off_usd: float
    total_usd: float
    running_totals: list[float]
    """The cost up to each request of the work, and on to at least `_LONGEST_PAYBACK` requests."""


@dataclass(frozen=True)
class Situation:
    """A plan that is about to be executed, and the planner's session that wrote it."""

    planner: Pricing
    executor: Pricing
    same_model: bool
    context: int
    cache_warm: bool
    work: Work
    spent: float = 0.0

    def quote(self, via: Via, max_switch_usd: float | None = None) -> Quote:
        """Price every route, and choose one as `via` says."""
        stay = self.estimate("stay")
        switch = self.estimate("switch")
        handoff = self.estimate("handoff")
        route, reason = self._choose(via, switch, handoff, max_switch_usd)
        if route != "stay" and _is_cheaper(stay, switch) and _is_cheaper(stay, handoff):
            reason += "; staying on the planner would be cheapest (--via stay)"
        return Quote(self.context, self.cache_warm, self.work.requests, (stay, switch, handoff), route, reason)

    def estimate(self, route: Route) -> Estimate:
        fits = self._pricing(route).fits(self._start(route).context)
        forecast = self._forecasts[route]
        if forecast is None:
            return Estimate(route, None, None, None, fits)
        return Estimate(route, forecast.one_off_usd, forecast.total_usd, self._pays_back_after(forecast), fits)

    @cached_property
    def _forecasts(self) -> dict[Route, _Forecast | None]:
        executors_policy = SessionPolicy(self.executor, self.work)
        return {
            "stay": self._forecast("stay", SessionPolicy(self.planner, self.work)),
            "switch": self._forecast("switch", executors_policy),
            "handoff": self._forecast("handoff", executors_policy),
        }

    def _pricing(self, route: Route) -> Pricing:
        if route == "stay":
            return self.planner
        return self.executor

    def _start(self, route: Route) -> SessionState:
        """Return the session in which a route begins. A planner is taken to have read the files that it names."""
        if route == "handoff":
            return SessionState(self.work.fresh_prompt, cached=0)
        cached = 0
        if self.cache_warm and (route == "stay" or self.same_model):
            cached = self.context
        return SessionState(self.context, cached, files=set(self.work.files))

    def _forecast(self, route: Route, policy: SessionPolicy) -> _Forecast | None:
        """Play a route out, or return None if its price is unknown."""
        rates = self._pricing(route).rates
        if rates is None:
            return None
        conversation = Conversation(rates, self.work, self._start(route))
        if route == "handoff":
            self._read_cold(conversation)
            one_off_usd = conversation.usd
        else:
            one_off_usd = self._cost_of_caching(rates, conversation.state)

        # Only a cold reader can be left before the first step: a switch is made in order to use the session.
        running_totals = _execute(conversation, self.work, policy, may_leave_at_once=route == "handoff")
        total_usd = conversation.usd
        while len(running_totals) < _LONGEST_PAYBACK:
            conversation.request()
            running_totals.append(conversation.usd)
        return _Forecast(one_off_usd, total_usd, running_totals)

    def _read_cold(self, conversation: Conversation) -> None:
        if self.work.in_parts:
            self._read_cold_in_groups(conversation)
            return
        for path, tokens in self.work.files.items():
            if self.executor.fits(conversation.context + tokens):
                conversation.read({path: tokens})
        conversation.request()  # the verdict

    def _read_cold_in_groups(self, conversation: Conversation) -> None:
        room = room_for_plan(self.executor).comfortable
        for step in self.work.steps:
            is_full = conversation.context + sum(step.files.values()) > room
            if is_full and conversation.context > self.work.fresh_prompt:
                conversation.request()  # the verdict on the group
                conversation.start_afresh()
            conversation.read(step.files)
        conversation.request()
        conversation.start_afresh()

    def _cost_of_caching(self, rates: Rates, session: SessionState) -> float:
        uncached = Tokens(cache_write=session.context - session.cached)
        return rates.cost(uncached, hour_cache=self.work.hour_cache)

    def _pays_back_after(self, forecast: _Forecast) -> int | None:
        staying = self._forecasts["stay"]
        if staying is None:
            return None
        side_by_side = zip(forecast.running_totals, staying.running_totals, strict=True)
        for requests, (usd, usd_of_staying) in enumerate(side_by_side, start=1):
            if usd < usd_of_staying:
                return requests
        return None

    def _choose(self, via: Via, switch: Estimate, handoff: Estimate, ceiling: float | None) -> tuple[Route, str]:
        if via in ("auto", "switch") and not switch.fits:
            # Claude Code would compact first, at the planner's prices.
            return "handoff", f"{self.context:,} tokens do not fit the executor's window of {self.executor.window:,}"
        if via != "auto":
            return via, "as asked"
        if ceiling is not None and (switch.one_off_usd is None or switch.one_off_usd > ceiling):
            return "handoff", f"a switch could pass the policy's ceiling of ${ceiling:.2f}"
        if switch.total_usd is None or handoff.total_usd is None:
            return "switch", "the context fits, and the executor's price is unknown"

        saving_usd = switch.total_usd - handoff.total_usd
        run_usd = self.spent + switch.total_usd
        if saving_usd > 0 and saving_usd >= HANDOFF_MUST_SAVE * run_usd:
            return "handoff", f"forecast to save {saving_usd / run_usd:.0%} of the run's cost"
        if saving_usd <= 0:
            return "switch", "the context fits, and a handoff would save nothing"
        return "switch", "the context fits, and a handoff would save less than a tenth of the run's cost"


def _execute(conversation: Conversation, work: Work, policy: SessionPolicy, *, may_leave_at_once: bool) -> list[float]:
    """Play the work out, ending sessions where a run would. Return the cost up to each of its requests."""
    running_totals = []
    first_context = conversation.context
    for index, step in enumerate(work.steps):
        may_leave = index > 0 or may_leave_at_once
        if may_leave and policy.should_end_before(index, conversation.state):
            conversation.start_afresh()
            first_context = conversation.context
        conversation.read(step.files)

        for requests_left in range(step.requests, 0, -1):
            has_got_somewhere = conversation.context - first_context >= LARGE_READ
            if has_got_somewhere and policy.should_hand_over(index, requests_left, conversation.state):
                conversation.hand_over()
                conversation.read(step.files)
                first_context = conversation.context
            conversation.request()
            running_totals.append(conversation.usd)

    conversation.request()  # the executor's last words
    running_totals.append(conversation.usd)
    return running_totals


def _is_cheaper(estimate: Estimate, other: Estimate) -> bool:
    if estimate.total_usd is None or other.total_usd is None:
        return False
    return estimate.total_usd < other.total_usd
