"""Whole runs, on the real Claude Code and a scripted API."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from statistics import median

from benchmarks.harness import HAIKU, PLANEXEC, FrontEnd, measure, ours, scratch, stock
from benchmarks.speed.timing import Row, Shell, Usage, milliseconds, time_alone
from benchmarks.workload import STANDARD, TASK, Job, Workload, make_repository, plan_text
from planexec.testing import Call, Reply, Request, Script, ScriptedApi, call
from planexec.testing.actors import VERDICT, in_turn, report, verdict

_ROUNDS = 15
_CALLS_IN_A_RESPONSE = 10
_THIRTY_RESPONSES = Workload("thirty responses", explorers=0, reads=0, edits=5, looks=4)


def against_a_bare_script() -> Iterator[Row]:
    api_call = f"import planexec; print(planexec.run({TASK!r}, exec='haiku', via='switch', yes=True).usd)"
    bare = stock("bare", "claude-opus-5-6", HAIKU)
    front_ends = [
        ours("`run --via switch`", "opus", "haiku", "--via", "switch"),
        FrontEnd("`planexec.run`", [sys.executable, "-c", api_call]),
    ]
    for workload in STANDARD:
        samples: dict[str, list[float]] = {front_end.name: [] for front_end in (bare, *front_ends)}
        for _ in range(_ROUNDS):
            for front_end in (bare, *front_ends):
                samples[front_end.name].append(measure(front_end, workload).seconds)
        bare_seconds = samples.pop(bare.name)
        for name, seconds in samples.items():
            # Within each round, since a shared machine's speed drifts by a fifth from one to the next.
            ratios = [time / bare_time for time, bare_time in zip(seconds, bare_seconds, strict=True)]
            yield [
                f"{name}, {workload.name}",
                milliseconds(median(seconds)),
                f"{median(ratios):.2f} × a bare SDK script",
            ]


def many_tool_calls() -> Iterator[Row]:
    with _run_with_calls(0) as (fixed, _):
        pass
    for calls in (200, 2000):
        with _run_with_calls(calls) as (usage, shell):
            page = time_alone(f"`show --html` after {calls:,}", shell.command(PLANEXEC, "show", "--html", "page.html"))
        each = (usage.seconds - fixed.seconds) / calls
        processor_each = (usage.processor_seconds - fixed.processor_seconds) / calls
        remark = f"{milliseconds(processor_each)} of it planexec's processor time; peak {usage.peak_megabytes:.0f} MB"
        yield [f"each of {calls:,} tool calls", milliseconds(each), remark]
        yield page


def many_plans() -> Iterator[Row]:
    serial = _run_eight_plans(jobs=1)
    parallel = _run_eight_plans(jobs=8)
    remark = f"{serial.seconds / parallel.seconds:.1f} × sooner than `--jobs 1`; peak {parallel.peak_megabytes:.0f} MB"
    yield ["eight plans, `--jobs 8`", f"{parallel.seconds:.1f} s", remark]


@contextmanager
def _run_with_calls(calls: int) -> Iterator[tuple[Usage, Shell]]:
    """Yield what a run took, and a shell in its project."""
    with scratch() as (home, repository), ScriptedApi(_executor_that_looks(calls)) as api:
        make_repository(repository, STANDARD[0])
        plan = home / "plan.md"
        plan.write_text("Look around, then leave a mark.")
        shell = Shell(repository, api.environment(home))
        yield shell.watch(PLANEXEC, "handoff", plan), shell


def _executor_that_looks(calls: int) -> Script:
    """Return a script that runs `calls` commands which only look, and then makes one file."""
    replies = []
    for first in range(0, calls, _CALLS_IN_A_RESPONSE):
        numbers = range(first, first + _CALLS_IN_A_RESPONSE)
        replies.append(Reply(calls=tuple(Call("Bash", {"command": f"echo {number}"}) for number in numbers)))
    work = in_turn(*replies, call("Bash", command="touch done"), report())

    def script(request: Request) -> Reply:
        if VERDICT in request.tools and not request.calls:
            return verdict()
        return work(request)

    return script


def _run_eight_plans(jobs: int) -> Usage:
    with scratch() as (home, repository), ScriptedApi(Job(_THIRTY_RESPONSES), latency=0.3) as api:
        make_repository(repository, _THIRTY_RESPONSES)
        plans = [home / f"plan{number}.md" for number in range(8)]
        for plan in plans:
            plan.write_text(plan_text(_THIRTY_RESPONSES))
        shell = Shell(repository, api.environment(home))
        usage = shell.watch(PLANEXEC, "handoff", *plans, "--exec", "haiku", "--jobs", str(jobs))
        assert len(api.requests) >= 8 * 30
        return usage
