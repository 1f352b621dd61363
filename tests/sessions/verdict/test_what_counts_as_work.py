"""The diff is held against the plan, whatever the executor says."""

import pytest
from world import FIX, HAIKU, PASS, PLAN, step, write

from planexec.testing import say
from planexec.testing.actors import report

DONE = say("All done, and every test passes.")


def test_claiming_success_is_not_enough(world):
    world.script(haiku=[report(), DONE, DONE])
    failed = world.run(retries=1)
    assert (failed.exit_code, len(world.to(HAIKU))) == (1, 3)
    assert "No file was changed" in failed.error


def test_the_checks_own_files_are_no_work(world):
    world.script(haiku=[PASS, report()])
    result = world.handoff(verify=["date +%N > report.txt"], retries=0)
    assert (result.status, result.changed) == ("failed", [])


@pytest.mark.parametrize(
    ("reply", "status"),
    [
        (write("docs/b.txt", "b"), "verified"),
        (report(2, "not_needed", "It is implied."), "verified"),
        (DONE, "failed"),
        (report(2), "failed"),
        (say("NOT NEEDED docs/b.txt: it is implied"), "failed"),
    ],
)
def test_a_green_suite_does_not_verify_half_done_work(world, reply, status):
    world.script(haiku=[PASS, FIX, step(2, "extra.txt", "x"), DONE, reply])
    result = world.handoff(PLAN + "### 2. More\n- Create: `docs/b.txt`\n", retries=1)
    assert "left untouched: docs/b.txt" in world.to(HAIKU)[4].latest
    assert (result.status, result.unplanned) == (status, ["extra.txt"])


def test_work_in_an_ignored_folder_counts_if_it_was_planned(world):
    world.script(haiku=[PASS, step(1, "build/out.txt", "fixed\n")])
    assert (
        world.handoff("1. Create `build/out.txt`\n", verify=["test -e build/out.txt"], retries=0).status == "verified"
    )
