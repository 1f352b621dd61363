"""How far the quote is from what the execution then costs."""

from statistics import median

from benchmarks.harness import print_table
from benchmarks.replay.comparisons import Bills, ours
from benchmarks.replay.traces import Trace


def print_errors(traces: list[Trace]) -> None:
    """Replay the sessions on even lines. The forecast's constants are the medians of the others."""
    bills = Bills(traces[1::2])
    print_table(["Executor", "Error, median", "Error, worst"], (_row(name, bills) for name in ("haiku", "sonnet")))


def _row(executor: str, bills: Bills) -> list[object]:
    runs = bills.of(ours(executor, exec=executor))
    errors = [run.receipt.forecast_usd / run.receipt.execution_usd - 1 for run in runs]
    return [executor, f"{median(map(abs, errors)):.0%}", f"{max(errors, key=abs):+.0%}"]
