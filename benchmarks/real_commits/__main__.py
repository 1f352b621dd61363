"""Judges real commits of the projects in a TOML file: `python -m benchmarks.real_commits FILE --work FOLDER`."""

import argparse
import statistics
from collections.abc import Iterator
from itertools import product
from pathlib import Path

from benchmarks.harness import print_table
from benchmarks.real_commits.cases import Case, Outcome, hand_off
from benchmarks.real_commits.checkouts import Checkout, install
from benchmarks.real_commits.commits import read_commits

_KINDS = ("sound", "wrong")
_PLACES = ("tree", "worktree")
_MOUNTS = ("on", "off")
_LONGEST_ERROR = 100
_CASE_HEADERS = (
    "commit",
    "kind",
    "place",
    "mount",
    "status",
    "doubts",
    "model asked",
    "suite runs",
    "seconds",
    "error",
)
_SUMMARY_HEADERS = (
    "mount",
    "place",
    "sound",
    "verified",
    "only passed",
    "failed after paying",
    "refused before",
    "wrong verified",
    "median suite runs, sound",
)


def main() -> None:
    arguments = _parse_arguments()
    commits = read_commits(arguments.projects, arguments.only)
    if not commits:
        raise SystemExit("No commit was chosen.")
    checkouts = [Checkout(commit, arguments.work.resolve() / commit.name) for commit in commits]
    for checkout in checkouts:
        install(checkout)
    if arguments.install_only:
        return

    combinations = product(checkouts, arguments.kind, arguments.place, arguments.mount)
    cases = [Case(*combination) for combination in combinations]
    outcomes = []

    def rows_as_they_come() -> Iterator[list[object]]:
        for case in cases:
            outcome = hand_off(case)
            outcomes.append(outcome)
            yield _case_row(case, outcome)

    print_table(_CASE_HEADERS, rows_as_they_come())
    results = list(zip(cases, outcomes, strict=True))
    groups = product(arguments.mount, arguments.place)
    print_table(_SUMMARY_HEADERS, [_summary_row(mount, place, results) for mount, place in groups])


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("projects", type=Path, help="the TOML file; commits.py shows its form")
    parser.add_argument("--work", type=Path, required=True, help="the folder where installs are kept for next time")
    parser.add_argument("--only", nargs="+", default=[], help="take the commits whose PROJECT-ID contains one of these")
    parser.add_argument("--kind", nargs="+", choices=_KINDS, default=_KINDS, help="with the commit's fix, or without")
    parser.add_argument("--place", nargs="+", choices=_PLACES, default=_PLACES, help="where the run works")
    parser.add_argument("--mount", nargs="+", choices=_MOUNTS, default=_MOUNTS, help="off is `sandbox = false`")
    parser.add_argument("--install-only", action="store_true", help="install and prove the commits, and stop")
    return parser.parse_args()


def _case_row(case: Case, outcome: Outcome) -> list[object]:
    error = " ".join(outcome.error.split())
    return [
        case.checkout.commit.name,
        case.kind,
        case.place,
        case.mount,
        outcome.status,
        ", ".join(outcome.doubts),
        "yes" if outcome.asked_a_model else "no",
        outcome.suite_runs,
        f"{outcome.seconds:.1f}",
        error[:_LONGEST_ERROR],
    ]


def _summary_row(mount: str, place: str, results: list[tuple[Case, Outcome]]) -> list[object]:
    chosen = [(case, outcome) for case, outcome in results if case.mount == mount and case.place == place]
    sound = [outcome for case, outcome in chosen if case.kind == "sound"]
    wrong = [outcome for case, outcome in chosen if case.kind == "wrong"]
    stopped = [outcome for outcome in sound if outcome.status not in ("verified", "passed")]
    suite_runs = [outcome.suite_runs for outcome in sound if outcome.asked_a_model]
    return [
        mount,
        place,
        len(sound),
        _count(sound, "verified"),
        _count(sound, "passed"),
        sum(outcome.asked_a_model for outcome in stopped),
        sum(not outcome.asked_a_model for outcome in stopped),
        f"{_count(wrong, 'verified')} of {len(wrong)}",
        f"{statistics.median(suite_runs):g}" if suite_runs else "",
    ]


def _count(outcomes: list[Outcome], status: str) -> int:
    return sum(outcome.status == status for outcome in outcomes)


if __name__ == "__main__":
    main()
