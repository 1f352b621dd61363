"""How close `auto` comes to the better route, and the forecast to the bill, on seeded workloads."""

import random
import sys
from concurrent.futures import ThreadPoolExecutor
from statistics import median

from benchmarks.harness import measure, ours, print_table
from benchmarks.workload import Workload

PAIRS = (("opus", "haiku"), ("opus", "sonnet"), ("sonnet", "haiku"), ("fable", "opus"), ("fable", "haiku"))


def trial(seed: int) -> tuple[list[object], float, float]:
    rng = random.Random(seed)
    workload = Workload(str(seed), rng.randint(0, 3), rng.randint(2, 28), rng.randint(1, 14), rng.randint(1, 6), seed)
    pair = PAIRS[seed % len(PAIRS)]
    auto, switch, handoff = (measure(ours(via, *pair, "--via", via), workload) for via in ("auto", "switch", "handoff"))
    regret = auto.usd / min(switch.usd, handoff.usd) - 1
    error = auto.receipt["forecast_usd"] / auto.receipt["execution_usd"] - 1
    shape = f"{workload.explorers}/{workload.reads}/{workload.edits}/{workload.looks}"
    costs = [f"{run.usd:.3f}" for run in (auto, switch, handoff)]
    return [seed, "/".join(pair), shape, auto.receipt["via"], *costs, f"{regret:+.1%}", f"{error:+.0%}"], regret, error


def main(first_seed: int = 2000, count: int = 20) -> None:
    with ThreadPoolExecutor(2) as pool:
        rows, regrets, errors = zip(*pool.map(trial, range(first_seed, first_seed + count)), strict=True)
    headers = "seed|pair|explorers/reads/edits/looks|chose|auto|switch|handoff|over the better|forecast error"
    print_table(headers.split("|"), rows)
    print(f"auto over the better route: worst {max(regrets):+.1%}, median {median(regrets):+.1%}")
    print(f"forecast error for the execution: median {median(map(abs, errors)):.0%}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
