"""What the rest of a run will cost on each route, found by playing it out one request at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

from planexec.config.schema import Route, Via
from planexec.cost.prices import Pricing, Rates
from planexec.results import Estimate, Quote, Tokens

# From 710 real Claude Code sessions; docs/benchmarks.md credits them.
OUTPUT_PER_REQUEST = 439  # the mean
GROWTH_PER_REQUEST = 655  # the median: the large growths are file reads, which are counted apart
MEDIAN_REQUESTS = 45
REQUESTS_PER_STEP = 6  # the median session, spread over a plan of seven or eight steps

FRESH_PROMPT = 9_000
"""Claude Code's system prompt and our tools, until a planner's first request shows the true size."""
LARGEST_READ = 25_000
"""Claude Code's limit on one Read."""
STEP_MARGIN = 8_000
"""How near to a dearer tier, or to compaction, counts as near: about one large read."""
HANDOVER_NOTE = 600
HANDOFF_MUST_SAVE = 0.10
_HORIZON = 2_000


@dataclass(frozen=True)
class Work:
    """What is left to do."""

    requests: int
    reads: Sequence[int]
    """Tokens of each file that a session with no history must read."""
    fresh_prompt: int
    """The first prompt of such a session, plan included."""
    hour_cache: bool = False


def expected_requests(steps: int, files: int) -> int:
    size = max(steps, files)
    return min(_HORIZON, REQUESTS_PER_STEP * size + 1) if size else MEDIAN_REQUESTS


def read_tokens(size: int) -> int:
    """Four bytes a token, and a tenth more for line numbers."""
    return min(LARGEST_READ, round(size / 4 * 1.1))


def _play(rates: Rates, work: Work, context: int, cached: int, requests: int, reads: Sequence[int] = ()) -> list[float]:
    """The cost of each request: first the reads, then the work."""
    costs = []
    for growth in (*reads, *[GROWTH_PER_REQUEST] * requests):
        tokens = Tokens(output=OUTPUT_PER_REQUEST, cache_read=cached, cache_write=context - cached)
        costs.append(rates.cost(tokens, hour_cache=work.hour_cache))
        cached, context = context, context + growth
    return costs


def _nears_a_step(rates: Rates, context: int) -> bool:
    return rates.at(context + STEP_MARGIN) != rates.tiers[0]


def is_near_a_limit(pricing: Pricing, context: int) -> bool:
    """A dearer tier, or the end of the window."""
    return not pricing.fits(context + STEP_MARGIN) or bool(pricing.rates and _nears_a_step(pricing.rates, context))


def fresh_session_pays(pricing: Pricing, work: Work, context: int) -> bool:
    """Whether to leave a session of this size, write a note, and do the rest of the work in a new one."""
    fresh = work.fresh_prompt + HANDOVER_NOTE
    if not pricing.fits(context + STEP_MARGIN):
        return fresh < context / 2
    if not pricing.rates or not _nears_a_step(pricing.rates, context):
        return False
    staying = sum(_play(pricing.rates, work, context, context, work.requests))
    return _leaving(pricing.rates, work, context) < staying * (1 - HANDOFF_MUST_SAVE)


def _leaving(rates: Rates, work: Work, context: int) -> float:
    note = rates.cost(Tokens(output=HANDOVER_NOTE, cache_read=context))
    return note + sum(_play(rates, work, work.fresh_prompt + HANDOVER_NOTE, 0, work.requests, work.reads))


def _total(rates: Rates, work: Work, context: int, cached: int, reads: Sequence[int], *, may_leave: bool) -> float:
    """The whole execution, with one move to a fresh session at the price step if that is cheaper."""
    costs = _play(rates, work, context, cached, work.requests, reads)
    context += sum(reads)
    earliest = STEP_MARGIN // GROWTH_PER_REQUEST  # a session is not left before it has got somewhere
    near = (n for n in range(earliest, work.requests) if _nears_a_step(rates, context + n * GROWTH_PER_REQUEST))
    if not may_leave or (done := next(near, None)) is None:
        return sum(costs)
    left = work.requests - done
    rest = Work(left, work.reads[len(work.reads) * done // work.requests :], work.fresh_prompt, work.hour_cache)
    leaving = sum(costs[: len(reads) + done]) + _leaving(rates, rest, context + done * GROWTH_PER_REQUEST)
    return min(sum(costs), leaving)


@dataclass(frozen=True)
class Situation:
    planner: Pricing
    executor: Pricing
    same_model: bool
    context: int
    cache_warm: bool
    work: Work
    spent: float = 0.0

    def estimate(self, route: Route) -> Estimate:
        pricing = self.planner if route == "stay" else self.executor
        context, cached, reads = self._start(route)
        if not (rates := pricing.rates):
            return Estimate(route, None, None, None, pricing.fits(context))
        writes = Tokens(cache_write=context - cached)
        one_off = rates.cost(writes, hour_cache=self.work.hour_cache)
        if reads:
            one_off = sum(_play(rates, self.work, context, cached, 0, reads))
        total = _total(rates, self.work, context, cached, reads, may_leave=route != "stay")
        return Estimate(route, one_off, total, self._pays_back_after(route, rates), pricing.fits(context))

    def _start(self, route: Route) -> tuple[int, int, Sequence[int]]:
        """The first prompt, how much of it is cached, and the growth of each request before the work begins."""
        if route == "handoff":
            return self.work.fresh_prompt, 0, (*self.work.reads, GROWTH_PER_REQUEST)  # the last is the verdict
        keeps_cache = self.cache_warm and (route == "stay" or self.same_model)
        return self.context, self.context if keeps_cache else 0, ()

    def _pays_back_after(self, route: Route, rates: Rates) -> int | None:
        if route == "stay" or not self.planner.rates:
            return None
        horizon = max(200, self.work.requests)
        context, cached, reads = self._start(route)
        ours = list(accumulate(_play(rates, self.work, context, cached, horizon, reads)))[len(reads) :]
        staying = accumulate(_play(self.planner.rates, self.work, *self._start("stay")[:2], horizon))
        return next((n for n, (a, b) in enumerate(zip(ours, staying, strict=True), 1) if a < b), None)

    def quote(self, via: Via, max_switch_usd: float | None = None) -> Quote:
        stay, switch, handoff = (self.estimate(route) for route in ("stay", "switch", "handoff"))
        route, reason = self._choose(via, switch, handoff, max_switch_usd)
        totals = [estimate.total_usd for estimate in (stay, switch, handoff) if estimate.total_usd is not None]
        if route != "stay" and len(totals) == 3 and totals[0] < min(totals[1:]):
            reason += "; staying on the planner would be cheapest (--via stay)"
        return Quote(self.context, self.cache_warm, self.work.requests, (stay, switch, handoff), route, reason)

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
        saving = (switch.total_usd - handoff.total_usd) / (self.spent + switch.total_usd or 1)
        if saving >= HANDOFF_MUST_SAVE:
            return "handoff", f"forecast to save {saving:.0%} of the run's cost"
        return "switch", "the context fits, and a handoff would save less than a tenth of the run's cost"
