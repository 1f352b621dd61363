"""`commit` after real runs, of this release and of 0.1."""

import pytest
from terminal import Terminal
from test_released_formats import unpack
from world import BIN, CHECK, HAIKU, PASS, PLAN, wait_for, worker, write

from planexec.testing import Stall

AUTHOR = {f"GIT_{role}_{key}": "test" for role in ("AUTHOR", "COMMITTER") for key in ("NAME", "EMAIL")}


def test_a_run_is_committed_by_step(world):
    plan = "# Mend\n\n- [ ] Fix `app.txt`\n- [ ] Create `new.txt`\n"
    world.write({"plan.md": plan})
    world.commit()
    world.script(haiku=worker({1: ("app.txt", "fixed\n"), 2: ("new.txt", "new\n")}))
    world.cli("handoff", "plan.md", "--exec", "haiku", "--verify", CHECK, "--yes")
    _, outcome = world.json("commit", "--per-step", "--branch", "topic", **AUTHOR)
    assert [commit["paths"] for commit in outcome["commits"]] == [["app.txt", "plan.md"], ["new.txt", "plan.md"]]
    assert world.git("status", "--porcelain") == ""


@pytest.mark.parametrize("scenario", ["verified", "failed_after_escalations"])
def test_a_run_of_the_first_release_is_committed(world, scenario):
    unpack(world, scenario)
    done = world.cli("commit", "--per-step", **AUTHOR)
    assert done.returncode == 0, done.stderr
    assert world.git("show", "HEAD:app.txt") == world.read("app.txt")
    assert world.git("show", "--name-only", "--format=").split() == ["app.txt", "new.txt"]


@pytest.fixture
def killed_in_its_step(world):
    world.write({"plan.md": PLAN}, world.home)
    world.script(haiku=[PASS, write("app.txt", "half\n"), Stall()])
    running = world.spawn("handoff", world.home / "plan.md", "--exec", "haiku", "--verify", CHECK)
    wait_for(lambda: len(world.to(HAIKU)) == 3)
    running.kill()
    running.communicate()


@pytest.mark.slow
def test_the_receipt_of_a_killed_run_lists_its_files(world, killed_in_its_step):
    assert world.json("show")[1]["changed"] == ["app.txt"]
    assert "It was killed." in world.cli("show").stdout


@pytest.mark.slow
@pytest.mark.parametrize(("key", "commits"), [("n", "1"), ("y", "2")])
def test_a_terminal_asks_before_half_done_work_is_committed(world, killed_in_its_step, key, commits):
    world.git("config", "user.name", "Test")
    world.git("config", "user.email", "test@localhost")
    with Terminal([BIN / "planexec", "commit"]) as terminal:
        terminal.expect("[y]es")
        assert "half done" in terminal.screen
        terminal.press(key)
        terminal.expect("exit=")
    assert world.git("rev-list", "--count", "HEAD").strip() == commits
