"""`run --no-plan`: the executor goes first."""

from world import FIX, HAIKU, OPUS, PLAN, WRONG, fixer

import planexec
from planexec.testing import say
from planexec.testing.actors import hand_in, report

TASK = "Write the word fixed in app.txt"


def test_a_small_task_costs_no_planner_and_is_verified(world):
    world.script(haiku=fixer())
    result = world.run(TASK, no_plan=True, yes=False)
    assert result.status == "verified"
    assert result.evidence
    assert set(world.models) == {HAIKU}


def test_a_blocked_executor_gets_a_plan(world):
    world.script(opus=[hand_in(PLAN)], haiku=[report(1, "blocked", "Which file?"), FIX])
    result = world.run(TASK, no_plan=True)
    assert result.status == "verified"
    assert "only the user's request" in world.to(OPUS)[0].latest
    assert "Modify: `app.txt`" in world.to(HAIKU)[1].latest


def test_the_planners_hint_is_tried_once_the_tries_are_used_up(world):
    world.script(opus=[say("Spell it right.")], haiku=[WRONG, say("Done."), FIX])
    result = world.run(TASK, no_plan=True, retries=0)
    assert result.status == "verified"
    assert world.models.index(OPUS) == 2


def test_it_can_be_followed_up(world):
    world.script(haiku=[FIX, say("Done."), report(1, "not_needed")])
    world.run(TASK, no_plan=True)
    assert planexec.follow("Anything else?").exit_code == 0
