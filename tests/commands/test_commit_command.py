"""`commit` after real runs, of this release and of 0.1."""

import pytest
from test_released_formats import unpack
from world import CHECK, worker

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
