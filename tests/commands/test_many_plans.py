"""Many plans at once, and comparing executors."""

import json
import signal
import time

import pytest
from world import CHECK, PASS, PLAN, SONNET, bash, fixer, wait_for

import planexec
from planexec.testing import Failure, Stall, say

pytestmark = pytest.mark.slow

OPTIONS = {"exec": "haiku", "verify": [CHECK]}
FLAGS = ("--exec", "haiku", "--verify", CHECK)


@pytest.fixture
def three_plans(world):
    plans = {f"{name}.md": f"{PLAN}\nThis is plan-{name}.\n" for name in "abc"}
    world.write(plans, world.home)
    return [str(world.home / name) for name in plans]


def test_one_failure_does_not_stop_the_others(world, three_plans):
    world.script(haiku=lambda request: Failure(400) if "plan-b" in request.text else fixer()(request))
    code, batch = world.json("handoff", *three_plans, "--jobs", "3", *FLAGS)
    assert code == 6
    assert [run["status"] for run in batch["runs"]] == ["verified", "api_error", "verified"]
    assert len({run["branch"] for run in batch["runs"]}) == 3
    assert world.read("app.txt") == "broken\n"


def test_one_budget_covers_them_all(world, three_plans):
    world.script()
    results = planexec.handoff_all(three_plans, budget=0.0001, **OPTIONS)
    assert [result.status for result in results] == ["over_budget"] * 3
    assert len(world.models) == 1


def test_a_long_rate_limit_stops_them_all(world, three_plans):
    world.script(haiku=lambda _: Failure(429, "rate_limit_error", headers={"retry-after": "3600"}))
    results = planexec.handoff_all(three_plans, **OPTIONS)
    assert [result.status for result in results] == ["api_error"] * 3
    assert len(world.models) == 1


def test_a_short_rate_limit_holds_the_others_back(world, three_plans):
    limited_at = []
    requests_of_b = []

    def script(request):
        if "plan-a" in request.text and not limited_at and requests_of_b:
            limited_at.append(time.monotonic())
            return Failure(429, "rate_limit_error", headers={"retry-after": "3"})
        if "plan-b" in request.text:
            requests_of_b.append(time.monotonic())
        keeps_looking = not limited_at or time.monotonic() < limited_at[0] + 2.5
        return bash(f"echo {len(request.messages)}") if keeps_looking else fixer()(request)

    world.script(haiku=script)
    results = planexec.handoff_all(three_plans[:2], jobs=2, **OPTIONS)
    assert [result.status for result in results] == ["verified"] * 2
    assert sum(limited_at[0] < moment < limited_at[0] + 2.5 for moment in requests_of_b) <= 3


def test_ctrl_c_leaves_each_resumable_even_those_not_begun(world, three_plans):
    world.script(haiku=lambda _: Stall())
    process = world.spawn("handoff", *three_plans, "--jobs", "2", *FLAGS)
    wait_for(lambda: len(world.api.requests) == 2)
    process.send_signal(signal.SIGINT)
    output, _ = process.communicate(timeout=20)
    runs = json.loads(output)["runs"]
    assert process.returncode == 130
    assert [run["status"] for run in runs] == ["interrupted"] * 3

    world.script()
    assert [planexec.resume(run["run"]).status for run in runs] == ["verified"] * 3


def test_compare_names_the_branch_to_keep(world):
    world.write({"p.md": PLAN}, world.home)
    world.script(haiku=[PASS, say("Done.")], sonnet=fixer(), opus=fixer())
    options = ("--exec", "haiku,sonnet,opus:low", "--verify", CHECK, "--preset", "thrifty", "--jobs", "2")
    code, batch = world.json("compare", str(world.home / "p.md"), *options)
    assert code == 0
    assert [run["status"] for run in batch["runs"]] == ["failed", "verified", "verified"]
    cheapest = batch["runs"][1]
    assert cheapest["executor"] == SONNET
    assert cheapest["diff_lines"] == 2
    assert batch["keep"] == cheapest["branch"]


def test_with_nothing_verified_compare_names_the_cheapest_that_passed(world):
    world.write({"p.md": PLAN}, world.home)
    world.script(sonnet=fixer())
    done = world.cli("compare", str(world.home / "p.md"), "--exec", "sonnet,haiku", "--verify", "true", "--jobs", "2")
    assert done.returncode == 0
    assert "haiku" in done.stdout.partition("the cheapest that passed")[2]
