"""A model that gets nowhere is stopped."""

import pytest
from world import FIX, HAIKU, OPUS, PASS, agent, bash, write

import planexec
from planexec.testing import call

pytestmark = pytest.mark.slow


def keeps_trying_to_write(request):
    return write(f"try-{len(request.messages)}.txt", "x")(request)


@pytest.mark.parametrize(
    "planner", [lambda _: call("ExitPlanMode"), keeps_trying_to_write], ids=["the same call", "denied calls"]
)
def test_a_stubborn_planner_is_stopped_and_can_be_resumed(world, planner):
    world.script(opus=planner)
    stopped = world.run()
    assert (stopped.status, len(world.to(OPUS))) == ("failed", 20)
    assert "only repeated itself or were denied" in stopped.error

    world.script()
    assert planexec.resume().status == "verified"


def test_a_subagent_that_repeats_itself_is_stopped(world):
    world.script(haiku=[PASS, agent("general-purpose")], subagent=lambda _: bash("ls; date +%N"))
    assert world.handoff().status == "failed"
    assert sum(request.is_subagent for request in world.api.requests) == 21


def test_a_command_may_be_repeated_between_edits(world):
    work = []
    for number in range(22):
        work += [write(f"part-{number}.txt", "x"), bash("true")]
    world.script(haiku=[PASS, *work, FIX])
    assert world.handoff().exit_code == 0
    assert len(world.to(HAIKU)) == 47
