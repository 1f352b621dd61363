"""Worktrees, many plans at once, and comparing executors."""

import json
import signal
import time

from world import CHECK, FIX, HAIKU, PASS, PLAN, SONNET, bash, fixer, wait_for, write

import planexec
from planexec.testing import Failure, Stall, say

OPTIONS = {"exec": "haiku", "verify": [CHECK]}


def three_plans(world):
    world.write(plans := {f"{name}.md": f"{PLAN}\nThis is plan-{name}.\n" for name in "abc"}, world.home)
    return [str(world.home / name) for name in plans]


def test_a_worktree_leaves_the_users_tree_alone_and_carries_their_changes(world):
    world.write({"lib.txt": "old\n", ".gitignore": ".env\nbuild/\n*.local.json\n"})
    world.commit()
    world.write(
        {"lib.txt": "mine\n", "token.txt": "secret", ".claude/settings.local.json": {"env": {"MARK": "carried"}}}
    )
    status = world.git("status", "--porcelain")
    world.script()
    checks = [CHECK, "grep mine lib.txt", "test -e build/ready", "test -e .claude/settings.local.json"]
    result = world.run(worktree=True, trust=True, setup="mkdir build && touch build/ready", verify=checks)

    assert (result.status, result.via, world.read("app.txt")) == ("verified", "switch", "broken\n")
    assert world.git("status", "--porcelain") == status
    assert world.git("show", "--name-only", "--format=", result.branch) == "app.txt\n"
    assert world.git("show", "--name-only", "--format=", f"{result.branch}~") == "lib.txt\n"
    trailers = world.git("log", "-1", "--format=%(trailers)", result.branch)
    assert (
        f"Planexec-Run: {result.run}" in trailers and f"Executed-By: {HAIKU}" in trailers and "Planned-By" in trailers
    )


def test_pruning_spares_unmerged_work(world):
    world.script()
    result = world.handoff(worktree=True)
    assert world.json("runs", "--prune")[1]["removed"] == []
    assert list(world.json("runs", "--prune", "--older-than", "0")[1]["kept"]) == [result.run]
    world.git("merge", "-q", result.branch)
    assert world.json("runs", "--prune", "--older-than", "0")[1]["removed"] == [result.run]
    assert len(world.git("worktree", "list").splitlines()) == len(world.git("branch").splitlines()) == 1


def test_one_failure_does_not_stop_the_others(world):
    world.script(haiku=lambda request: Failure(400) if "plan-b" in request.text else fixer()(request))
    code, batch = world.json("handoff", *three_plans(world), "--jobs", "3", "--exec", "haiku", "--verify", CHECK)
    assert (code, [run["status"] for run in batch["runs"]]) == (6, ["verified", "api_error", "verified"])
    assert world.read("app.txt") == "broken\n" and len({run["branch"] for run in batch["runs"]}) == 3


def test_one_budget_covers_them_all(world):
    world.script()
    results = planexec.handoff_all(three_plans(world), budget=0.0001, **OPTIONS)
    assert ([result.status for result in results], len(world.models)) == (["over_budget"] * 3, 1)


def test_a_long_rate_limit_stops_them_all(world):
    world.script(haiku=lambda _: Failure(429, "rate_limit_error", headers={"retry-after": "3600"}))
    results = planexec.handoff_all(three_plans(world), **OPTIONS)
    assert ([result.status for result in results], len(world.models)) == (["api_error"] * 3, 1)


def test_a_short_rate_limit_holds_the_others_back(world):
    limited, later = [], []

    def script(request):
        if "plan-a" in request.text and not limited and later:
            limited.append(time.monotonic())
            return Failure(429, "rate_limit_error", headers={"retry-after": "3"})
        if "plan-b" in request.text:
            later.append(time.monotonic())
        keeps_looking = not limited or time.monotonic() < limited[0] + 2.5
        return bash("ls") if keeps_looking else fixer()(request)

    world.script(haiku=script)
    results = planexec.handoff_all(three_plans(world)[:2], jobs=2, **OPTIONS)
    assert [result.status for result in results] == ["verified"] * 2
    assert sum(limited[0] < moment < limited[0] + 2.5 for moment in later) <= 3


def test_ctrl_c_leaves_each_resumable_even_those_not_begun(world):
    world.script(haiku=lambda _: Stall())
    process = world.spawn("handoff", *three_plans(world), "--jobs", "2", "--exec", "haiku", "--verify", CHECK)
    wait_for(lambda: len(world.api.requests) == 2)
    process.send_signal(signal.SIGINT)
    runs = json.loads(process.communicate(timeout=20)[0])["runs"]
    assert (process.returncode, [run["status"] for run in runs]) == (130, ["interrupted"] * 3)
    world.script()
    assert [planexec.resume(run["run"]).status for run in runs] == ["verified"] * 3


def test_compare_names_the_branch_to_keep(world):
    world.write({"p.md": PLAN}, world.home)
    world.script(haiku=[PASS, say("Done.")], sonnet=fixer(), opus=fixer())
    words = (
        "compare",
        str(world.home / "p.md"),
        "--exec",
        "haiku,sonnet,opus:low",
        "--verify",
        CHECK,
        "--preset",
        "thrifty",
    )
    code, batch = world.json(*words, "--jobs", "2")
    assert (code, [run["status"] for run in batch["runs"]]) == (0, ["failed", "verified", "verified"])
    assert (batch["runs"][1]["executor"], batch["runs"][1]["diff_lines"]) == (SONNET, 2)
    assert batch["keep"] == batch["runs"][1]["branch"]


def test_the_branch_is_what_was_verified(world):
    world.write({"tests/test_app.py": "strict\n", "gen.lock": "stale\n"})
    world.commit()
    world.script(
        haiku=[PASS, FIX, write("tests/test_app.py", "pass\n")], sonnet=[write("tests/test_app.py", "strict\n")]
    )
    assert world.handoff(worktree=True, retries=0, verify=[f"cp app.txt gen.lock; {CHECK}"]).status == "failed"
    result = planexec.resume(escalate=["sonnet"])
    assert result.status == "verified"
    assert world.git("diff", "--name-only", "HEAD", result.branch).split() == ["app.txt", "gen.lock"]
