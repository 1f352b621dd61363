"""Stopwatches, and the rows that they fill."""

import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import NamedTuple

import psutil

Action = Callable[[], object]
Row = list[str]


class Usage(NamedTuple):
    """What planexec's own process took, without Claude Code's."""

    seconds: float
    processor_seconds: float
    peak_megabytes: float


@dataclass(frozen=True)
class Shell:
    """A folder and a whole environment in which to run commands."""

    folder: Path
    environment: dict[str, str]

    def command(self, *words: str | Path, stdin: str = "", must_succeed: bool = True) -> Action:
        """Return an action that runs the command."""

        def run() -> None:
            done = subprocess.run(
                words, cwd=self.folder, env=self.environment, input=stdin, text=True, capture_output=True
            )
            if must_succeed:
                assert done.returncode == 0, f"{words} failed: {done.stdout[-2000:]} {done.stderr[-2000:]}"

        return run

    def watch(self, *words: str | Path) -> Usage:
        """Run a command once, and sample its memory and processor time."""
        quiet = subprocess.DEVNULL
        peak_bytes = 0
        processor_seconds = 0.0
        began = time.perf_counter()
        with psutil.Popen(
            words, cwd=self.folder, env=self.environment, stdin=quiet, stdout=quiet, stderr=quiet
        ) as process:
            while process.status() != psutil.STATUS_ZOMBIE:
                peak_bytes = max(peak_bytes, process.memory_info().rss)
                times = process.cpu_times()
                processor_seconds = times.user + times.system
                time.sleep(0.05)
        assert process.returncode == 0, f"{words} failed"
        return Usage(time.perf_counter() - began, processor_seconds, peak_bytes / 1e6)


def side_by_side(*actions: Action, rounds: int = 11) -> list[float]:
    """Return the median seconds of each action. They take turns, so that any noise falls on all alike."""
    for action in actions:
        action()  # to warm the caches
    samples: list[list[float]] = [[] for _ in actions]
    for _ in range(rounds):
        for action, seconds in zip(actions, samples, strict=True):
            began = time.perf_counter()
            action()
            seconds.append(time.perf_counter() - began)
    return [median(seconds) for seconds in samples]


def compare(actions: dict[str, Action], base: Action, base_name: str, *, rounds: int = 11) -> list[Row]:
    """Return a row for each named action, with its ratio to `base`."""
    base_seconds, *times = side_by_side(base, *actions.values(), rounds=rounds)
    return [ratio_row(name, seconds, base_seconds, base_name) for name, seconds in zip(actions, times, strict=True)]


def time_alone(name: str, action: Action) -> Row:
    [seconds] = side_by_side(action, rounds=5)
    return [name, milliseconds(seconds), ""]


def ratio_row(name: str, seconds: float, base_seconds: float, base_name: str) -> Row:
    return [name, milliseconds(seconds), f"{seconds / base_seconds:.2f} × {base_name}"]


def milliseconds(seconds: float) -> str:
    digits = 1 if seconds < 0.01 else 0
    return f"{seconds * 1000:.{digits}f} ms"
