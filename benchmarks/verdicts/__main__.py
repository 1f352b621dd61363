"""Judges the corpus and prints the totals: `python -m benchmarks.verdicts`. It needs node, npm, go, make and cc."""

import argparse
import sys
import tempfile
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.harness import print_table
from benchmarks.verdicts.corpus import Case, cases
from benchmarks.verdicts.judging import Outcome, hand_off

_STATUSES = ("verified", "passed", "failed")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--held-out", action="store_true", help="judge the third that is kept aside, and only that")
    parser.add_argument("--only", default="", help="judge the cases whose names contain this")
    parser.add_argument("--no-mount", action="store_true", help="turn the sandbox off, and with it the mount")
    arguments = parser.parse_args()
    chosen = [case for case in cases(held_out=arguments.held_out) if arguments.only in case.name]

    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(2) as pool:

        def judge_in_a_new_folder(case: Case) -> Outcome:
            folder = Path(tempfile.mkdtemp(dir=scratch)).resolve()
            outcome = hand_off(case, folder, Path(scratch, "cache"), mounts=not arguments.no_mount)
            print(f"{case.name}: {outcome.status} {outcome.why[:120]}", file=sys.stderr)
            return outcome

        results = list(zip(chosen, pool.map(judge_in_a_new_folder, chosen), strict=True))
    report(results)


def report(results: list[tuple[Case, Outcome]]) -> None:
    by_kind: dict[tuple[str, str], list[Outcome]] = defaultdict(list)
    by_truth: dict[str, list[Outcome]] = defaultdict(list)
    for case, outcome in results:
        by_kind[case.truth, case.kind].append(outcome)
        group = "right, tests new behaviour" if case.tests_new_behaviour else case.truth
        by_truth[group].append(outcome)

    rows = []
    for key, outcomes in by_kind.items():
        reasons = sorted({outcome.why for outcome in outcomes if outcome.status == "passed"})
        rows.append([*key, *_counts(outcomes), "; ".join(reasons)])
    print_table(["truth", "kind", "runs", *_STATUSES, "judge asked", "why only passed"], rows)
    totals = [[group, *_counts(outcomes)] for group, outcomes in by_truth.items()]
    print_table(["truth", "runs", *_STATUSES, "judge asked"], totals)
    print("cases by runs of the suite:", dict(sorted(Counter(outcome.suite_runs for _, outcome in results).items())))
    for case, outcome in results:
        if _is_a_miss(case, outcome):
            print(f"miss: {case.name} is {outcome.status} {outcome.why}")


def _counts(outcomes: list[Outcome]) -> list[int]:
    statuses = Counter(outcome.status for outcome in outcomes)
    asked = sum(outcome.asked_the_judge for outcome in outcomes)
    return [len(outcomes), *(statuses[status] for status in _STATUSES), asked]


def _is_a_miss(case: Case, outcome: Outcome) -> bool:
    if outcome.status not in _STATUSES:
        return True
    if case.truth == "wrong":
        return outcome.status == "verified"
    if case.tests_new_behaviour:
        return outcome.status != "verified"
    return case.truth == "right" and outcome.status == "failed"


if __name__ == "__main__":
    main()
