"""How long a run waits for a slow suite: `python -m benchmarks.verdicts.timing`."""

import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from benchmarks.harness import print_table
from benchmarks.verdicts.corpus import Case, cases
from benchmarks.verdicts.judging import plan_and_run

_SUITE_SECONDS = 10
_PLANNING_SECONDS = 15
_KINDS = (
    "feature",
    "fix_tested_in_an_old_file",
    "fix_of_a_failing_test",
    "behaviour_changed_on_purpose",
    "refactoring",
)


def main() -> None:
    with ThreadPoolExecutor(3) as pool:
        rows = list(pool.map(_measure, _one_case_of_each_sort()))
    print_table(["case", "status", "runs of the suite waited for", "seconds in checks"], rows)


def _one_case_of_each_sort() -> list[Case]:
    """Return a case of each kind with a thorough plan, and one with a sparse plan."""
    chosen: dict[tuple[str, str], Case] = {}
    for case in cases(held_out=False):
        if case.kind in _KINDS:
            plan_style = case.name.rpartition("/")[2]
            chosen.setdefault((case.kind, plan_style), case)
    return [chosen[key] for key in sorted(chosen)]


def _measure(case: Case) -> list[object]:
    [suite] = case.verify
    slow_suite = f"sleep {_SUITE_SECONDS} && {suite}"
    slow_case = replace(case, verify=[slow_suite], plan=case.plan.replace(f"`{suite}`", f"`{slow_suite}`"))
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch).resolve()
        outcome = plan_and_run(slow_case, folder, folder / "cache", _PLANNING_SECONDS)
    return [case.name, outcome.status, outcome.suite_runs, round(outcome.checking_seconds)]


if __name__ == "__main__":
    main()
