"""The quote: the fee for getting to the executor on each route, a rough cost of the work, and the route to take."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from msgspec import Struct

from planexec.config.schema import Route, Via
from planexec.cost.prices import Pricing, Rates
from planexec.results import Estimate, Quote, Tokens

SURPLUS_THAT_ENDS_A_SESSION = 30_000
"""In tokens. Between two steps, a session that is this much larger than a fresh one gives way to it."""
_LARGEST_FEE = 0.10
"""As a share of what the run has spent."""

# The medians of the recorded sessions on the odd lines of benchmarks/replay/shapes.jsonl. They leave file reads out.
_REQUESTS_PER_STEP = 3
_REQUESTS_WITHOUT_STEPS = 13
_OUTPUT_PER_ROOT_OF_PLAN = 8.5
_SHORTEST_PLAN = 400
_LONGEST_PLAN = 6_500
_GROWTH_PER_OUTPUT = 1.3
_OUTPUT_OF_A_READ = 150


class Workload(Struct, frozen=True):
    """What is left to do, as far as the plan shows."""

    steps: int
    """0 for a plan that has none."""
    files_to_change: int
    plan_tokens: int
    fresh_prompt: int
    """The first prompt of a session with no history, plan included."""
    reads: Sequence[int]
    """The tokens of each file that a session with no history has to read."""

    @property
    def requests(self) -> int:
        """Return the requests of all the steps, and one for the executor's last words."""
        size = max(self.steps, self.files_to_change)
        if size == 0:
            return _REQUESTS_WITHOUT_STEPS + 1
        return _REQUESTS_PER_STEP * size + 1

    @property
    def output(self) -> int:
        """Return the output of one request. A longer plan means larger edits."""
        tokens = min(max(self.plan_tokens, _SHORTEST_PLAN), _LONGEST_PLAN)
        return round(_OUTPUT_PER_ROOT_OF_PLAN * math.sqrt(tokens))

    @property
    def growth(self) -> int:
        """Return what one request adds to the context: its output, and the results of its tools."""
        return round(self.output * _GROWTH_PER_OUTPUT)


class _Cost(NamedTuple):
    to_start: float
    per_request: float

    def after(self, requests: int) -> float:
        return self.to_start + requests * self.per_request


class Situation(Struct, frozen=True):
    """A plan that is about to be executed, and the planner's session that wrote it."""

    planner: Pricing
    executor: Pricing
    same_model: bool
    context: int
    cache_warm: bool
    hour_cache: bool
    work: Workload
    spent: float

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
        first_prompt = self.work.fresh_prompt if route == "handoff" else self.context
        fits = self._pricing(route).fits(first_prompt)
        cost = self._cost(route)
        if cost is None:
            return Estimate(route, None, None, None, fits)
        pays_back_after = _requests_to_pay_back(cost, self._cost("stay"))
        return Estimate(route, cost.to_start, cost.after(self.work.requests), pays_back_after, fits)

    def _pricing(self, route: Route) -> Pricing:
        return self.planner if route == "stay" else self.executor

    def _cost(self, route: Route) -> _Cost | None:
        """Return what a route costs, or None if its price is unknown."""
        rates = self._pricing(route).rates
        if rates is None:
            return None
        if route == "handoff":
            context = self.work.fresh_prompt + sum(self.work.reads)
            return _Cost(self._cold_read_usd(rates), self._mean_request_usd(rates, context))

        keeps_its_cache = self.cache_warm and (route == "stay" or self.same_model)
        fee = 0.0 if keeps_its_cache else self._usd(rates, Tokens(cache_write=self.context))
        return _Cost(fee, self._mean_request_usd(rates, self.context))

    def _cold_read_usd(self, rates: Rates) -> float:
        """Return the cost of a fresh session's first prompt, and of one request for each file."""
        prompt = self.work.fresh_prompt
        usd = self._usd(rates, Tokens(output=_OUTPUT_OF_A_READ, cache_write=prompt))
        for tokens in self.work.reads:
            usd += self._usd(rates, Tokens(output=_OUTPUT_OF_A_READ, cache_read=prompt, cache_write=tokens))
        return usd

    def _mean_request_usd(self, rates: Rates, first_context: int) -> float:
        """Return the mean cost of a request. The first step is done in the session at hand, however long that is."""
        work = self.work
        halfway = first_context + work.requests * work.growth // 2
        in_later_steps = min(halfway, work.fresh_prompt + SURPLUS_THAT_ENDS_A_SESSION)
        steps = max(work.steps, 1)
        context = (halfway + (steps - 1) * in_later_steps) // steps
        return self._usd(rates, Tokens(output=work.output, cache_read=context, cache_write=work.growth))

    def _usd(self, rates: Rates, tokens: Tokens) -> float:
        return rates.cost(tokens, hour_cache=self.hour_cache)

    def _choose(self, via: Via, switch: Estimate, handoff: Estimate, ceiling: float | None) -> tuple[Route, str]:
        if via in ("auto", "switch") and not switch.fits:
            # Claude Code would compact first, at the planner's prices.
            return "handoff", f"{self.context:,} tokens do not fit the executor's window of {self.executor.window:,}"
        if via != "auto":
            return via, "as asked"
        if ceiling is not None and (switch.one_off_usd is None or switch.one_off_usd > ceiling):
            return "handoff", f"a switch could pass the policy's ceiling of ${ceiling:.2f}"
        if self.executor.is_near_a_limit(self.context):
            return "handoff", f"{self.context:,} tokens are near or past a price step, or near the end of the window"
        if switch.one_off_usd is None or handoff.one_off_usd is None:
            return "switch", "the context fits, and the executor's price is unknown"
        if switch.one_off_usd - handoff.one_off_usd > _LARGEST_FEE * self.spent:
            return "handoff", "a switch would cost more to start, by over a tenth of what the run has spent"
        return "switch", "the context fits, and the fee is small"


def _requests_to_pay_back(cost: _Cost, staying: _Cost | None) -> int | None:
    """Return after how many requests a route has cost less than staying, or None if it never has."""
    if staying is None:
        return None
    if cost.after(1) < staying.after(1):
        return 1
    saving_per_request = staying.per_request - cost.per_request
    if saving_per_request <= 0:
        return None
    return math.floor((cost.to_start - staying.to_start) / saving_per_request) + 1


def _is_cheaper(estimate: Estimate, other: Estimate) -> bool:
    if estimate.total_usd is None or other.total_usd is None:
        return False
    return estimate.total_usd < other.total_usd
