"""How close `auto` comes to the better route, and the forecast to the bill, on seeded workloads.

Usage: python -m benchmarks.routing [FIRST_SEED [COUNT]]
"""

import random
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from statistics import median

from benchmarks.harness import Measured, measure, ours, print_table
from benchmarks.workload import Workload

PAIRS = (("opus", "haiku"), ("opus", "sonnet"), ("sonnet", "haiku"), ("fable", "opus"), ("fable", "haiku"))
HEADERS = (
    "seed",
    "pair",
    "explorers/reads/edits/looks",
    "chose",
    "auto",
    "switch",
    "handoff",
    "over the better",
    "forecast error",
)


@dataclass(frozen=True)
class Trial:
    workload: Workload
    pair: tuple[str, str]
    auto: Measured
    switch: Measured
    handoff: Measured

    @property
    def over_the_better(self) -> float:
        return self.auto.usd / min(self.switch.usd, self.handoff.usd) - 1

    @property
    def forecast_error(self) -> float:
        return self.auto.receipt["forecast_usd"] / self.auto.receipt["execution_usd"] - 1

    def row(self) -> list[object]:
        workload = self.workload
        return [
            workload.seed,
            "/".join(self.pair),
            f"{workload.explorers}/{workload.reads}/{workload.edits}/{workload.looks}",
            self.auto.receipt["via"],
            f"{self.auto.usd:.3f}",
            f"{self.switch.usd:.3f}",
            f"{self.handoff.usd:.3f}",
            f"{self.over_the_better:+.1%}",
            f"{self.forecast_error:+.0%}",
        ]


def run_trial(seed: int) -> Trial:
    chance = random.Random(seed)
    workload = Workload(
        name=str(seed),
        explorers=chance.randint(0, 3),
        reads=chance.randint(2, 28),
        edits=chance.randint(1, 14),
        looks=chance.randint(1, 6),
        seed=seed,
    )
    pair = PAIRS[seed % len(PAIRS)]

    def measure_via(via: str) -> Measured:
        return measure(ours(via, *pair, "--via", via), workload)

    return Trial(workload, pair, measure_via("auto"), measure_via("switch"), measure_via("handoff"))


def main(first_seed: int = 3000, count: int = 20) -> None:
    with ThreadPoolExecutor(2) as pool:
        trials = list(pool.map(run_trial, range(first_seed, first_seed + count)))
    print_table(HEADERS, [trial.row() for trial in trials])

    excesses = [trial.over_the_better for trial in trials]
    print(f"auto over the better route: median {median(excesses):+.1%}, worst {max(excesses):+.1%}")
    errors = [trial.forecast_error for trial in trials]
    median_error = median(abs(error) for error in errors)
    print(f"forecast error for the execution: median {median_error:.0%}, worst {max(errors, key=abs):+.0%}")


if __name__ == "__main__":
    numbers = [int(argument) for argument in sys.argv[1:]]
    main(*numbers)
