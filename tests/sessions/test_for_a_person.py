"""A step that only a person can do stays open, and the rest goes on."""

import pytest
from world import CHECK, FIX, HAIKU, PASS, PLAN, step

import planexec
from planexec.testing.actors import report
from planexec.ui.receipt import facts

pytestmark = pytest.mark.slow

TASKS = "# Release\n\n- [ ] Try it on a real phone\n- [ ] Mend the app\n  - Modify: `app.txt`\n"
BY_HAND = report(1, "for_person", "It takes a phone.")


def hand_off_tasks(world):
    world.write({"tasks.md": TASKS})
    world.commit()
    world.script(haiku=[PASS, BY_HAND, step(2, "app.txt", "fixed\n")])
    return planexec.handoff("tasks.md", exec="haiku", verify=[CHECK])


def test_its_box_stays_open_and_the_receipt_lists_it(world):
    result = hand_off_tasks(world)
    assert result.status == "verified"
    assert world.read("tasks.md") == TASKS.replace("[ ] Mend", "[x] Mend")
    assert result.steps_done == [2]
    assert dict(facts(result))["For you"] == "step 1, Try it on a real phone: It takes a phone."


def test_no_commit_claims_it(world):
    hand_off_tasks(world)
    world.write({".gitconfig": "[user]\nname = Test\nemail = test@localhost\n"}, world.home)
    assert world.cli("commit", "--per-step").returncode == 0
    assert "phone" not in world.git("log", "--format=%B")
    assert "- [ ] Try it on a real phone" in world.cli("show", "--markdown").stdout


def test_it_is_refused_for_a_step_with_a_labelled_file(world):
    world.script(haiku=[PASS, BY_HAND, FIX])
    result = world.handoff(PLAN)
    assert "so it is yours" in world.to(HAIKU)[2].latest
    assert [done.status for done in result.step_results] == ["done"]


def test_it_is_refused_for_a_step_with_a_check(world):
    world.script(haiku=[PASS, BY_HAND, FIX])
    world.handoff(f"# Fix\n\n- [ ] Mend it\n  - Check: `{CHECK}`\n")
    assert "so it is yours" in world.to(HAIKU)[2].latest
