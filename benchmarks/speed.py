"""planexec's own time. Each figure is a median, and each ratio is measured side by side.

Usage: python -m benchmarks.speed [startup] [run] [scale] [long] [jobs]
"""

import json
import os
import shutil
import subprocess
import sys
import time
from statistics import median

import psutil

from benchmarks.harness import HAIKU, PLANEXEC, FrontEnd, measure, ours, print_table, scratch, stock
from benchmarks.workload import STANDARD, TASK, Job, Workload, commit_all, make_repository, plan_text
from planexec.project import Project
from planexec.store.snapshots import Snapshots
from planexec.testing import Call, Reply, ScriptedApi, say
from planexec.testing.actors import VERDICT, verdict


def side_by_side(*actions, rounds=11):
    """Median seconds of each action. They take turns, so that any noise falls on all alike."""

    def timed(action):
        began = time.perf_counter()
        action()
        return time.perf_counter() - began

    samples = [[timed(action) for action in actions] for _ in range(rounds + 1)][1:]
    return [median(column) for column in zip(*samples, strict=True)]


def command(*words, cwd, env=None, stdin=""):
    return lambda: subprocess.run(words, cwd=cwd, env=env, input=stdin, text=True, capture_output=True, check=True)


def row(name, seconds, base=None, base_name=""):
    return [name, f"{seconds * 1000:.0f} ms", f"{seconds / base:.2f} × {base_name}" if base else ""]


def startup():
    workload = STANDARD[0]
    with scratch() as (home, repository), ScriptedApi(Job(workload)) as api:
        make_repository(repository, workload)
        (repository / "planexec.toml").write_text('exec = "haiku"\n[policy]\nmodels = ["opus", "haiku"]\n')
        (repository / "plan.md").write_text(plan_text(workload))
        here = {"cwd": repository, "env": api.environment(home)}
        command(PLANEXEC, "run", TASK, "--yes", **here)()

        names = ["--help", "presets", "runs", "check --static plan.md", "stats", "show", "show --diff", "undo"]
        names += ["show --html page.html", "policy log", "hooks try task", "quote plan.md --context 80k", "doctor"]
        floor = command(sys.executable, "-c", "import typer, rich.console", **here)
        base, *times = side_by_side(floor, *(command(PLANEXEC, *name.split(), **here) for name in names))
        yield from (row(f"`{name}`", t, base, "importing typer and rich") for name, t in zip(names, times, strict=True))

        events = {
            "subagent hook": {
                "hook_event_name": "PreToolUse",
                "tool_name": "Agent",
                "tool_input": {"subagent_type": "Explore"},
            },
            "switch hook": {"hook_event_name": "PreModelSwitch", "from_model": "claude-opus-5-6", "to_model": HAIKU},
        }
        hooks = (command(f"{PLANEXEC}-hook", stdin=json.dumps(event), **here) for event in events.values())
        base, *times = side_by_side(command(sys.executable, "-c", "pass", **here), *hooks, rounds=41)
        yield from (row(name, t, base, "`python -c pass`") for name, t in zip(events, times, strict=True))


def run():
    api_call = f"import planexec; print(planexec.run({TASK!r}, exec='haiku', via='switch', yes=True).usd)"
    front_ends = [
        stock("bare", "claude-opus-5-6", HAIKU),
        ours("`run --via switch`", "opus", "haiku", "--via", "switch"),
        FrontEnd("`planexec.run`", [sys.executable, "-c", api_call]),
    ]
    for workload in STANDARD:
        samples = [[measure(front_end, workload).seconds for front_end in front_ends] for _ in range(5)]
        base, *times = map(median, zip(*samples, strict=True))
        for front_end, seconds in zip(front_ends[1:], times, strict=True):
            yield row(f"{front_end.name}, {workload.name}", seconds, base, "a bare SDK script")


def scale():
    with scratch() as (home, repository), ScriptedApi(Job(STANDARD[0])) as api:
        names = [f"pkg{n // 1500}/part{n // 50}/unit_{n}.py" for n in range(50_000)]
        for name in names:
            (repository / name).parent.mkdir(parents=True, exist_ok=True)
            (repository / name).write_text(f"# {name}\n")
        time.sleep(1)  # or git distrusts the index's times
        commit_all(repository)
        here = {"cwd": repository, "env": api.environment(home)}

        def snapshot():
            shutil.rmtree(home / "snapshots", ignore_errors=True)
            Snapshots(Project(repository), home / "snapshots").take()

        base, seconds = side_by_side(command("git", "status", **here), snapshot)
        yield row("first snapshot of 50,000 clean files", seconds, base, "`git status`")

        step = "### Step {0}\n- Modify: `{1}`\n- Create: `pkg0/new_{0}.py`\n\nSee `{2}` and `lib/gone_{0}.py`. {3}\n\n"
        text = "".join(step.format(n, names[n * 7], names[n * 11], "Keep its order. " * 12) for n in range(4000))
        for size in (75, 300, 1200):
            (home / f"{size}.md").write_text(text[: size * 1000])
            [seconds] = side_by_side(command(PLANEXEC, "check", "--static", home / f"{size}.md", **here), rounds=5)
            yield row(f"`check --static`, {size} KB plan, 50,000 files", seconds)

    with scratch() as (home, repository), ScriptedApi(Job(STANDARD[1])) as api:
        make_repository(repository, STANDARD[1])
        here = {"cwd": repository, "env": api.environment(home)}
        command(PLANEXEC, "run", TASK, "--yes", **here)()
        [journal] = home.rglob("journal.jsonl")
        for number in range(1999):
            (copy := journal.parent.with_name(f"20260101-{number:06}-copy")).mkdir()
            os.link(journal, copy / journal.name)
        for words in ("runs", "runs --limit 0", "runs --limit 0 --json", "stats"):
            yield row(f"`{words}`, 2,000 runs", *side_by_side(command(PLANEXEC, *words.split(), **here), rounds=5))


def watch(words, **where):
    """Seconds, and the peak memory and processor time of planexec's own process."""
    began, peak, processor = time.perf_counter(), 0, 0.0
    with psutil.Popen(
        words, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **where
    ) as process:
        while process.status() != psutil.STATUS_ZOMBIE:
            peak, processor = max(peak, process.memory_info().rss), sum(process.cpu_times()[:2])
            time.sleep(0.05)
    assert process.returncode == 0
    return time.perf_counter() - began, peak / 1e6, processor


def long():
    def looker(total):
        turns = iter(range(total // 10))

        def script(request):
            if VERDICT in request.tools and not request.calls:
                return verdict()
            if (turn := next(turns, None)) is not None:
                return Reply(calls=tuple(Call("Bash", {"command": f"echo {turn} {n}"}) for n in range(10)))
            is_done = request.calls and request.calls[-1].input.get("command") == "touch done"
            return say("Done.") if is_done else Reply(calls=(Call("Bash", {"command": "touch done"}),))

        return script

    def cost_of(calls):
        with scratch() as (home, repository), ScriptedApi(looker(calls)) as api:
            make_repository(repository, STANDARD[0])
            (home / "plan.md").write_text("Look around, then leave a mark.")
            return watch([PLANEXEC, "handoff", home / "plan.md"], cwd=repository, env=api.environment(home))

    fixed, _, fixed_processor = cost_of(0)
    for calls in (200, 2000):
        seconds, megabytes, processor = cost_of(calls)
        own = f"{(processor - fixed_processor) / calls * 1000:.1f} ms of it planexec's processor time"
        yield [
            f"each of {calls:,} tool calls",
            f"{(seconds - fixed) / calls * 1000:.0f} ms",
            f"{own}; peak {megabytes:.0f} MB",
        ]


def jobs():
    workload, results = Workload("thirty responses", 0, 0, 5, 4), {}
    for at_once in (1, 8):
        with scratch() as (home, repository), ScriptedApi(Job(workload), latency=0.3) as api:
            make_repository(repository, workload)
            for plan in (plans := [home / f"plan{number}.md" for number in range(8)]):
                plan.write_text(plan_text(workload))
            words = [PLANEXEC, "handoff", *plans, "--exec", "haiku", "--jobs", str(at_once)]
            results[at_once] = watch(words, cwd=repository, env=api.environment(home))
            assert len(api.requests) >= 8 * 30
    (serial, *_), (parallel, megabytes, _) = results.values()
    yield [
        "eight plans, `--jobs 8`",
        f"{parallel:.1f} s",
        f"{serial / parallel:.1f} × sooner than `--jobs 1`; peak {megabytes:.0f} MB",
    ]


if __name__ == "__main__":
    parts = {part.__name__: part for part in (startup, run, scale, long, jobs)}
    for name in sys.argv[1:] or parts:
        print_table([name, "time", "against"], list(parts[name]()))
