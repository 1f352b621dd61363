"""The evidence for choosing a model pair."""

from collections import defaultdict
from collections.abc import Iterable
from statistics import median

from msgspec import Struct

from planexec.errors import Status
from planexec.results import Result, add_usd


class PairStats(Struct, frozen=True, kw_only=True):
    planner: str | None
    executor: str
    via: str
    runs: int
    verified: int
    passed: int
    undone: int
    """These count as neither verified nor passed, whatever their status."""
    first_try: float
    """The share of runs that were verified with no retry."""
    escalations: int
    usd: float | None
    usd_per_verified: float | None
    """Failures are paid for too, and are counted in."""
    forecast_error: float | None
    """The median distance of forecast from actual, as a share of actual."""


def summarise(results: Iterable[Result]) -> list[PairStats]:
    """Total the runs that reached execution by planner, executor and route, with the most used first.

    Follow-ups are totalled apart: as tasks of their own, they would flatter a pair that needs many.
    """
    groups: dict[tuple[str | None, str, str], list[Result]] = defaultdict(list)
    for result in results:
        if result.via and result.executor:
            via = "follow" if result.parent else result.via
            groups[result.planner, result.executor, via].append(result)

    pairs = []
    for (planner, executor, route), runs in groups.items():
        pairs.append(_total(planner, executor, route, runs))
    return sorted(pairs, key=lambda pair: pair.runs, reverse=True)


def _total(planner: str | None, executor: str, via: str, runs: list[Result]) -> PairStats:
    kept = [run for run in runs if not run.undone]
    verified = [run for run in kept if run.status is Status.VERIFIED]
    passed = [run for run in kept if run.status is Status.PASSED]
    verified_at_once = [run for run in verified if not run.retries]
    escalated = [run for run in runs if _was_escalated(run)]

    usd = add_usd(*(run.usd for run in runs))
    usd_per_verified = None
    if verified and usd is not None:
        usd_per_verified = usd / len(verified)

    return PairStats(
        planner=planner,
        executor=executor,
        via=via,
        runs=len(runs),
        verified=len(verified),
        passed=len(passed),
        undone=len(runs) - len(kept),
        first_try=len(verified_at_once) / len(runs),
        escalations=len(escalated),
        usd=usd,
        usd_per_verified=usd_per_verified,
        forecast_error=_median_forecast_error(runs),
    )


def _was_escalated(run: Result) -> bool:
    return any(attempt.model != run.executor for attempt in run.attempts)


def _median_forecast_error(runs: list[Result]) -> float | None:
    errors = []
    for run in runs:
        if run.attempts and run.forecast_usd is not None and run.execution_usd:
            distance = abs(run.forecast_usd - run.execution_usd)
            errors.append(distance / run.execution_usd)
    if not errors:
        return None
    return median(errors)
