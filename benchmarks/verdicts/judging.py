"""Puts one case through planexec's command line, on the real Claude Code and a scripted API."""

import json
import os
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks.harness import PLANEXEC
from benchmarks.verdicts import actors
from benchmarks.verdicts.corpus import Case
from planexec.store.git import Git
from planexec.testing import ScriptedApi
from planexec.testing.actors import by_model

_MOST_SECONDS = 300


@dataclass(frozen=True)
class Outcome:
    status: str
    why: str
    asked_the_judge: bool
    suite_runs: int
    """Those that the run waited for, repeats of a quick suite included."""
    checking_seconds: float


def hand_off(case: Case, folder: Path, cache: Path, *, mounts: bool) -> Outcome:
    """Return how `planexec handoff` ends on a case, in the new `folder`. `cache` is Go's."""
    plan = folder / "plan.md"
    plan.write_text(case.plan)
    # The executor would only do the same again, which matters to nothing but a flaky test.
    retries = "2" if case.kind == "flaky_test" else "0"
    sandbox = "required" if mounts else "false"
    return _run(case, ["handoff", str(plan), "--retries", retries, "--sandbox", sandbox], folder, cache)


def plan_and_run(case: Case, folder: Path, cache: Path, planning_seconds: float) -> Outcome:
    """Return how `planexec run` ends on a case whose planner takes its time."""
    return _run(case, ["run", "Change the prices", "--yes"], folder, cache, planning_seconds)


def _run(case: Case, words: Sequence[str], folder: Path, cache: Path, planning_seconds: float = 0) -> Outcome:
    root = folder / "shop"
    _create_repository(root, case)
    command = [PLANEXEC, *words, "--plan", "opus", "--exec", "haiku", "--allow", "Bash", "--json"]
    for check in case.verify:
        command += ["--verify", check]

    script = by_model(opus=actors.planner(case, planning_seconds), haiku=actors.executor(case))
    with ScriptedApi(script) as api:
        environment = _environment(api, folder, cache)
        done = subprocess.run(
            command, cwd=root, env=environment, stdin=subprocess.DEVNULL, capture_output=True, timeout=_MOST_SECONDS
        )
    result = json.loads(done.stdout)
    reasons = [doubt["reason"] for doubt in result["doubts"]]
    return Outcome(
        status=result["status"],
        why=result["error"] or ", ".join(dict.fromkeys(reasons)),
        asked_the_judge=any(phase["phase"] == "judge" for phase in result["phases"]),
        suite_runs=_count_suite_runs(folder / "home", case),
        checking_seconds=sum(phase["seconds"] for phase in result["phases"] if phase["phase"] == "verify"),
    )


def _create_repository(root: Path, case: Case) -> None:
    for path, text in case.project.items():
        file = root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
    git = Git(root, "-c", "user.name=Shop", "-c", "user.email=shop@example.com", GIT_CONFIG_GLOBAL=os.devnull)
    git.run("init", "--quiet")
    git.run("add", "--all")
    git.run("commit", "--quiet", "--message=Start")


def _environment(api: ScriptedApi, folder: Path, cache: Path) -> dict[str, str]:
    (folder / "home").mkdir()
    (folder / "flake").mkdir()
    return api.environment(folder / "home") | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "FLAKE": str(folder / "flake"),
        "GOCACHE": str(cache),
        "GOPROXY": "off",
        "npm_config_update_notifier": "false",
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
    }


def _count_suite_runs(home: Path, case: Case) -> int:
    """Count the runs of the user's checks that the journal announces, as it does all but those in the background."""
    count = 0
    for journal in home.rglob("journal.jsonl"):
        for line in journal.read_text().splitlines():
            event = json.loads(line)
            if event["event"] == "toolused" and event["detail"] in case.verify:
                count += 1
    return count
