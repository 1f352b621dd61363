"""Other models may advise the executor and review its work."""

import pytest
from world import FIX, HAIKU, PASS, PLAN, SONNET, write

from planexec.testing import call, say

pytestmark = pytest.mark.slow


def findings(*severities):
    return call("mcp__planexec__findings", findings=[{"severity": s, "finding": f"a {s} fault"} for s in severities])


def test_the_advisor_is_fresh_read_only_and_rationed(world):
    consult = call("mcp__planexec__advisor", question="What now?")
    world.script(haiku=[write("app.txt", "half\n"), *[consult] * 4, FIX], sonnet=lambda _: say("Write fixed."))
    result = world.run(advisor="sonnet")
    assert (result.status, len(world.to(SONNET))) == ("verified", 3)
    asked = world.to(SONNET)[0]
    assert "What now?" in asked.text
    assert "+half" in asked.text
    assert PLAN.strip() in asked.text
    assert not asked.tools & {"Write", "Edit", "Bash"}
    assert "Write fixed." in world.to(HAIKU)[2].latest
    assert "cannot be asked again" in world.to(HAIKU)[5].latest
    assert result.usd == pytest.approx(world.api.usd, rel=0.001)


def test_review_sends_work_back_until_nothing_serious_is_left(world):
    world.script(sonnet=[findings("high", "low"), findings("low")])
    result = world.handoff(review="sonnet", retries=0)
    assert (result.status, [finding.code for finding in result.findings]) == ("verified", ["review-low"])
    assert "+fixed" in world.to(SONNET)[0].text
    assert "a high fault" in world.to(HAIKU)[-1].latest
    assert "a low fault" not in world.to(HAIKU)[-1].latest


@pytest.mark.parametrize(("reply", "requests"), [(findings("critical"), 3), (say("Looks good."), 2)])
def test_a_review_that_never_passes_fails_the_run(world, reply, requests):
    world.script(sonnet=lambda _: reply)
    assert (world.handoff(review="sonnet").status, len(world.to(SONNET))) == ("failed", requests)


def test_work_that_is_spoilt_during_the_review_is_judged_again(world):
    def review_while_the_user_edits(_request):
        world.write({"app.txt": "spoilt\n"})
        return findings()

    world.script(haiku=[PASS, FIX], sonnet=review_while_the_user_edits)
    assert world.handoff(review="sonnet", retries=0).status == "failed"
