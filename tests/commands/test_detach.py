"""`--detach`: the command returns once the run cannot be refused, and the run goes on without it."""

import threading

import pytest
from world import CHECK, FIX, PASS, PLAN, ask, bash, step, wait_for

from planexec.testing import Stall

pytestmark = pytest.mark.slow
FLAGS = ["--exec", "haiku", "--verify", CHECK, "--detach"]


def verdict_of_latest(world):
    wait_for(lambda: not world.latest.is_running())
    return world.latest.result().status


def test_the_id_comes_back_while_the_run_is_at_work_and_notify_fires(world):
    looked = threading.Event()
    world.write({".config/planexec/config.toml": "notify = 'echo $PLANEXEC_STATUS > ~/told'\n"}, world.home)
    world.script(haiku=[lambda _: looked.wait(60) and bash("ls"), FIX])
    done = world.cli("run", "Fix the app", "--yes", *FLAGS)
    assert (done.returncode, done.stdout) == (0, f"{world.latest.id}\n")
    assert "Paid by" in done.stderr
    assert world.json("show")[1]["running"]
    assert world.cli("show").stdout.startswith("running: ")
    looked.set()
    assert verdict_of_latest(world) == "verified"
    wait_for(lambda: (world.home / "told").exists() and (world.home / "told").read_text() == "verified\n")


def test_a_refusal_comes_back_as_it_would_without_the_flag(world):
    world.write({"planexec.toml": "verify = ['true']\n", "plan.md": PLAN})
    code, result = world.json("handoff", "plan.md", "--detach")
    assert (code, result["status"]) == (2, "invalid")
    assert "not trusted" in result["error"]
    assert not world.api.requests


def test_a_run_that_would_need_approval_is_refused_before_it_pays(world):
    done = world.cli("run", "Fix the app", *FLAGS)
    assert done.returncode == 2
    assert "--yes" in done.stdout + done.stderr
    assert not world.api.requests


def test_handoff_resume_and_follow(world):
    world.write({"plan.md": PLAN}, world.home)
    world.script(haiku=[PASS, ask(), FIX, step(1, "more.txt", "more\n")])
    assert world.cli("handoff", world.home / "plan.md", *FLAGS).returncode == 0
    assert verdict_of_latest(world) == "underspecified"
    assert world.cli("resume", "--answer", "Teal", "--detach").returncode == 0
    assert verdict_of_latest(world) == "verified"
    assert world.cli("follow", "Add more", "--detach").returncode == 0
    verdict_of_latest(world)
    assert world.read("more.txt") == "more\n"


def test_stop_names_every_run_that_it_stops(world):
    world.write({"a.md": PLAN, "b.md": f"{PLAN}\nAgain.\n"}, world.home)
    world.script(haiku=lambda _: Stall())
    run = world.cli("handoff", world.home / "a.md", world.home / "b.md", *FLAGS).stdout.strip()
    assert len(world.json("stop", run)[1]["stopped"]) == 2
