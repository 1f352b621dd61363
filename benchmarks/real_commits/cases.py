"""Puts one commit, whole or without its fix, through planexec on the real Claude Code and a scripted API."""

import json
import math
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from benchmarks.real_commits.checkouts import Checkout, restore
from benchmarks.real_commits.commits import Commit
from planexec.testing import Call, Reply, Request, ScriptedApi, say
from planexec.testing.actors import RULING, VERDICT, by_model, report, ruling, step_asked_for, verdict, workdir

_ROOT = Path(__file__).parents[2]
_LONGEST_CHECK_SECONDS = 120


@dataclass(frozen=True)
class Case:
    checkout: Checkout
    kind: str
    """`sound` or `wrong`."""
    place: str
    """`tree` or `worktree`."""
    mount: str
    """`on` or `off`."""


@dataclass(frozen=True)
class Outcome:
    status: str
    doubts: list[str]
    error: str
    asked_a_model: bool
    suite_runs: int
    """Those after the executor's last report."""
    seconds: float


class _Executor:
    """A script that writes the given files, reports the step, and never mends anything."""

    def __init__(self, files: dict[str, str]) -> None:
        self.files = files
        self.reported_at = math.inf

    def __call__(self, request: Request) -> Reply:
        tools_used = {made.name for made in request.calls}
        if VERDICT in request.tools and VERDICT not in tools_used:
            return verdict()
        step = step_asked_for(request)
        if step is None:
            return say("Done.")
        edits = self._missing_edits(workdir(request))
        if not edits:
            self.reported_at = time.time()
            return report(step)
        if "Write" in tools_used:
            return say("The files could not be written.")
        return Reply(calls=tuple(edits))

    def _missing_edits(self, tree: Path) -> list[Call]:
        calls = []
        for path, text in self.files.items():
            file = tree / path
            if file.exists():
                if _as_written(file.read_text()) == _as_written(text):
                    continue
                # Write wants the file read first, and Read refuses the whole of a large one.
                calls.append(Call("Read", {"file_path": str(file), "limit": 1}))
            calls.append(Call("Write", {"file_path": str(file), "content": text}))
        return calls


def _as_written(text: str) -> list[str]:
    """Return a text's lines without the spaces at their ends, which the Write tool drops."""
    return [line.rstrip() for line in text.split("\n")]


def _planner(request: Request) -> Reply:
    """Accept any change to the tests, and offer no amendment to the plan."""
    if RULING in request.tools:
        return ruling(accept=True)
    return say("The plan stands.")


def hand_off(case: Case) -> Outcome:
    """Return how `planexec.handoff` ends on a case, from the installed state."""
    checkout = case.checkout
    commit = checkout.commit
    restore(checkout)
    plan = checkout.live / "plan.md"
    plan.write_text(_plan_text(commit))
    executor = _Executor(commit.after if case.kind == "sound" else commit.without_fix())

    with ScriptedApi(by_model(opus=_planner, haiku=executor)) as api:
        # The API's variables come last, so that no projects file can lead to a paid model.
        environment = checkout.variables | api.environment(checkout.home)
        environment["PATH"] = checkout.variables["PATH"]
        began = time.perf_counter()
        ended = _call_planexec(_options(case, plan), environment)
        seconds = time.perf_counter() - began

    check_times = [check["at"] for check in ended["checks"] if check["command"] == commit.project.verify]
    return Outcome(
        status=ended["status"],
        doubts=list(dict.fromkeys(ended["doubts"])),
        error=ended["error"] or "",
        asked_a_model=bool(api.requests),
        suite_runs=sum(at > executor.reported_at for at in check_times),
        seconds=seconds,
    )


def _plan_text(commit: Commit) -> str:
    """Return a plan of one step, which names the commit's files and has no check of its own."""
    lines = [f"# {commit.subject}", "", "### Step 1: Make the change, and test it"]
    for path in commit.after:
        label = "Modify" if path in commit.before else "Create"
        lines.append(f"- {label}: `{path}`")
    return "\n".join(lines) + "\n"


def _options(case: Case, plan: Path) -> dict[str, object]:
    return {
        "path": str(plan),
        "cwd": str(case.checkout.tree),
        "plan": "opus",
        "exec": "haiku",
        "verify": [case.checkout.commit.project.verify],
        "verify_timeout": _LONGEST_CHECK_SECONDS,
        "retries": 0,
        "worktree": case.place == "worktree",
        "sandbox": case.mount == "on",
    }


def _call_planexec(options: dict[str, object], environment: dict[str, str]) -> dict:
    done = subprocess.run(
        [sys.executable, "-m", "benchmarks.real_commits.handoff"],
        input=json.dumps(options),
        cwd=_ROOT,
        env=environment,
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    )
    return json.loads(done.stdout)
