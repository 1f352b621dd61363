"""Each kind of request, read whole, agrees with itself."""

import re

import pytest
from world import FIX, OPUS, PLAN

from planexec.testing import Call, Reply
from planexec.testing.actors import hand_in, plan_file, report

PLAN_FILE = re.compile(r"/\S+/plans/\S+?\.md")


def amend(request):
    path = plan_file(request)
    edit = Call("Edit", {"file_path": path, "old_string": "the word", "new_string": "just the word"})
    return Reply(calls=(Call("Read", {"file_path": path}), edit, Call("ExitPlanMode", {})))


def test_the_planner_is_told_to_call_exit_plan_mode_and_never_not_to(world):
    world.script()
    world.run()
    prompt = world.to(OPUS)[0].latest
    assert "in that same turn call ExitPlanMode" in prompt
    assert "no ExitPlanMode" not in prompt


@pytest.mark.parametrize("network", [False, True])
def test_the_planner_is_told_if_the_executor_has_no_network(world, sandbox_works, network):
    world.script()
    world.run(network=network)
    assert ("no network" in world.to(OPUS)[0].latest) is not network


def test_a_planner_that_is_called_back_is_given_one_file_and_amends_it_in_one_request(world):
    world.script(opus=[hand_in(PLAN), amend], haiku=[report(1, "blocked"), FIX])
    result = world.run()
    _, called_back = world.to(OPUS)
    assert len(set(PLAN_FILE.findall(called_back.text))) == 1
    assert "just the word" in world.read(result.plan)
