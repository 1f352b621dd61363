"""Fits the forecast's pace to half of the traces, and tries the forecast and its choice of route on the others."""

import math
from statistics import median
from typing import NamedTuple

from benchmarks.harness import print_table
from benchmarks.replay.comparisons import Bills, ours
from benchmarks.replay.repository import Repository
from benchmarks.replay.script import REPORTING
from benchmarks.replay.traces import PLAN, Trace, Turn, actions_of


class _Pace(NamedTuple):
    output_per_request: float
    growth_per_request: float
    requests_per_step: float
    requests: int
    output_per_root_of_plan: float
    growth_per_output: float


def fit_and_try(traces: list[Trace]) -> None:
    paces = [_pace_of(trace) for trace in traces[0::2]]
    medians = [f"{median(values):.1f}" for values in zip(*paces, strict=True)]
    print_table(_Pace._fields, [medians])

    bills = Bills(traces[1::2])
    headers = ["Executor", "forecast's error, median", "worst", "`auto` over the better route, median", "worst"]
    print_table(headers, (_row(executor, bills) for executor in ("haiku", "sonnet")))


def _pace_of(trace: Trace) -> _Pace:
    """Return the pace of an execution. As in the forecast, a step's report counts, and reading files does not."""
    turns = [turn for turn in trace.execution if _does_more_than_read(turn)]
    turns += [REPORTING] * trace.steps
    output = sum(turn.output for turn in turns)
    results = sum(action.result for action in actions_of(turns))
    size = max(trace.steps, len(Repository(trace).planned))
    drafts = [action for action in actions_of(trace.planning) if action.tool == "Write" and action.file == PLAN]
    return _Pace(
        output_per_request=output / len(turns),
        growth_per_request=(output + results) / len(turns),
        requests_per_step=len(turns) / size,
        requests=len(turns),
        output_per_root_of_plan=output / len(turns) / math.sqrt(drafts[-1].input),
        growth_per_output=(output + results) / output,
    )


def _does_more_than_read(turn: Turn) -> bool:
    return not all(action.reads_file for action in turn.actions)


def _row(executor: str, bills: Bills) -> list[object]:
    runs = bills.of(ours(executor, exec=executor))
    errors = [run.receipt.forecast_usd / run.receipt.execution_usd - 1 for run in runs]

    switches = bills.of(ours(f"{executor} by switch", exec=executor, via="switch"))
    handoffs = bills.of(ours(f"{executor} by handoff", exec=executor, via="handoff"))
    excesses = []
    for run, switch, handoff in zip(runs, switches, handoffs, strict=True):
        excesses.append(run.usd / min(switch.usd, handoff.usd) - 1)
    return [
        executor,
        f"{median(map(abs, errors)):.0%}",
        f"{max(errors, key=abs):+.0%}",
        f"{median(excesses):+.1%}",
        f"{max(excesses):+.1%}",
    ]
