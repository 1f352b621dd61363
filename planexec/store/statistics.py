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
    first_try: float
    """The share of runs that were verified with no retry."""
    escalations: int
    usd: float | None
    usd_per_verified: float | None
    """Failures are paid for too, and are counted in."""
    forecast_error: float | None
    """The median distance of forecast from actual, as a share of actual."""


def summarise(results: Iterable[Result]) -> list[PairStats]:
    groups: dict[tuple[str | None, str, str], list[Result]] = defaultdict(list)
    for result in results:
        if result.via and result.executor:
            groups[result.planner, result.executor, result.via].append(result)
    return sorted((_of(*key, group) for key, group in groups.items()), key=lambda pair: -pair.runs)


def _of(planner: str | None, executor: str, via: str, runs: list[Result]) -> PairStats:
    verified = [run for run in runs if run.status is Status.VERIFIED]
    usd = add_usd(*(run.usd for run in runs))
    errors = [
        abs(run.forecast_usd - run.execution_usd) / run.execution_usd
        for run in runs
        if run.attempts and run.forecast_usd is not None and run.execution_usd
    ]
    return PairStats(
        planner=planner,
        executor=executor,
        via=via,
        runs=len(runs),
        verified=len(verified),
        first_try=sum(len(run.attempts) == 1 for run in verified) / len(runs),
        escalations=sum(any(attempt.model != executor for attempt in run.attempts) for run in runs),
        usd=usd,
        usd_per_verified=usd / len(verified) if verified and usd is not None else None,
        forecast_error=median(errors) if errors else None,
    )
