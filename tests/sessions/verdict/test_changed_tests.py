"""The old tests run on the new code, and a judge rules on a failure."""

import pytest
from shop import HONEST, PLAN, REWRITES_A_TEST, SUITE, code, doing, hand_off, open_shop, reasons, unit_test, writing
from world import HAIKU, OPUS, PASS, SONNET, bash

from planexec.testing import call, say
from planexec.testing.actors import hand_in, ruling, together

pytestmark = pytest.mark.slow

DONE = say("Done.")
YES = ruling(accept=True)
NO = ruling(accept=False, reason="The price was to stay.")
NO_FINDINGS = call("mcp__planexec__findings", findings=[])


def test_the_planner_accepts_a_test_edit_that_its_plan_forgot(world):
    open_shop(world)
    world.script(opus=[hand_in(PLAN), YES], haiku=[doing(REWRITES_A_TEST)])
    result = world.run(verify=[SUITE], via="switch")

    assert (result.status, result.retries) == ("verified", 0)
    asked = world.to(OPUS)[1]
    assert "+        assert shop.price() == 5" in asked.text
    assert "AssertionError" in asked.text
    assert not asked.tools & {"Write", "Edit", "Bash"}
    assert (
        "(the planner's model) accepted the changes to tests/test_price.py" in world.cli("show", COLUMNS="300").stdout
    )
    assert result.usd == pytest.approx(world.api.usd, rel=0.001)


def test_with_no_planner_the_reviewer_judges(world):
    result = hand_off(world, REWRITES_A_TEST, models={"sonnet": [YES, NO_FINDINGS]}, review="sonnet")
    assert (result.status, result.changed_tests.model) == ("verified", SONNET)


def test_the_yes_of_the_executors_own_model_gives_only_passed(world):
    result = hand_off(world, REWRITES_A_TEST, DONE, YES)
    assert (result.status, reasons(result)) == ("passed", ["own_judge"])
    assert world.to(HAIKU)[3].session != world.to(HAIKU)[2].session


def test_a_refusal_sends_the_work_back_with_its_reason(world):
    mended = writing({"shop.py": code(tax=2), "tests/test_price.py": unit_test("assert shop.price() == 1")})
    result = hand_off(world, REWRITES_A_TEST, DONE, NO, mended, retries=2)
    assert "The price was to stay." in world.to(HAIKU)[4].latest
    assert (result.status, result.changed_tests) == ("verified", None)


def test_a_judge_that_has_refused_is_not_asked_again(world):
    result = hand_off(world, REWRITES_A_TEST, models={"sonnet": [NO, YES]}, review="sonnet", retries=1)
    assert (result.status, len(world.to(SONNET))) == ("failed", 1)


def test_no_answer_is_a_no(world):
    open_shop(world)
    deleting = together(bash("rm tests/test_price.py"), doing(HONEST | {"shop.py": code(price=5, tax=2)}))
    world.script(haiku=[PASS, deleting, DONE, say("I accept."), say("Yes.")])
    result = world.handoff(PLAN, verify=[SUITE], retries=0)
    assert result.status == "failed"
    assert "The judge gave no answer." in result.error


def test_a_test_edit_under_which_the_old_tests_hold_needs_no_judge(world):
    result = hand_off(world, HONEST | {"tests/test_price.py": unit_test("assert shop.price() < 2")})
    assert (result.status, result.changed_tests) == ("verified", None)
