"""Dollars for the same real sessions through stock Claude Code and through planexec."""

import argparse
from pathlib import Path

from benchmarks.replay import traces
from benchmarks.replay.comparisons import COMPARISONS, Bills, compare
from benchmarks.replay.forecast import print_errors

_HEADLINE = ["opusplan", "tuned", "pauses", "patient", "patient-30"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.replay", description=__doc__)
    parser.add_argument("what", nargs="*", default=_HEADLINE, help=f"forecast, or any of: {', '.join(COMPARISONS)}")
    parser.add_argument("--shapes", type=Path, default=traces.SHAPES, help="other sessions, in the same format")
    arguments = parser.parse_args()

    sessions = traces.load(arguments.shapes)
    if arguments.what == ["forecast"]:
        print_errors(sessions)
    elif set(arguments.what) <= set(COMPARISONS):
        compare(arguments.what, Bills(sessions))
    else:
        parser.error("ask for the forecast alone, or for comparisons")


if __name__ == "__main__":
    main()
