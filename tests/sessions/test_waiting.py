"""`--wait`, and the `notify` command."""

import time

import pytest
from world import FIX, PASS, PLAN, Person, wait_for

import planexec
from planexec import events
from planexec.testing import Failure, say
from planexec.testing.actors import hand_in, in_turn, usage_limit

pytestmark = pytest.mark.slow

IN_TWO_HOURS = int(time.time()) + 7200
LIMIT = usage_limit(IN_TWO_HOURS)
LIMIT_OF_NO_STATED_END = Failure(429, "rate_limit_error")


@pytest.fixture
def no_retries(monkeypatch):
    monkeypatch.setenv("CLAUDE_CODE_MAX_RETRIES", "0")


@pytest.mark.usefixtures("no_retries")
def test_limits_in_planning_and_in_execution_are_sat_out(world):
    world.script(opus=[LIMIT_OF_NO_STATED_END, hand_in(PLAN)], haiku=[LIMIT_OF_NO_STATED_END, FIX])
    result = world.run(wait=True, via="switch", budget=0.08)
    assert (result.status, result.resets_at, result.retries) == ("verified", None, 0)
    assert len(world.saw(events.WaitingForLimit)) == 2
    assert result.usd == pytest.approx(world.api.usd, rel=0.01)


@pytest.mark.usefixtures("no_retries")
def test_a_limit_on_the_probe_is_sat_out(world):
    world.script()
    world.api.probe = in_turn(LIMIT_OF_NO_STATED_END, say("ok"))
    assert world.run(wait=True).status == "verified"
    assert len(world.saw(events.WaitingForLimit)) == 1


def waits_in(folder):
    return [event for event in folder.events() if isinstance(event, events.WaitingForLimit)]


def test_the_wait_lasts_until_the_stated_reset_and_survives_a_kill(world):
    world.script(haiku=[PASS, LIMIT, FIX])
    world.write({"plan.md": PLAN}, world.home)
    process = world.spawn("handoff", str(world.home / "plan.md"), "--exec", "haiku", "--wait")
    wait_for(lambda: world.api.requests)
    [waiting] = wait_for(
        lambda: [event for event in world.latest.events() if isinstance(event, events.WaitingForLimit)]
    )
    process.kill()
    process.communicate()
    assert waiting.until == IN_TWO_HOURS
    assert planexec.resume().exit_code == 0


@pytest.mark.parametrize("options", [{}, {"wait": True, "wait_hours": 1}], ids=["no wait", "too long"])
def test_otherwise_the_run_stops_and_gives_the_reset_time(world, options):
    world.script(opus=[LIMIT])
    result = world.run(**options)
    assert result.status == "api_error"
    assert result.resets_at == IN_TWO_HOURS


def test_a_retry_after_gives_a_time_by_which_the_limit_has_reset(world):
    world.script(opus=[Failure(429, "rate_limit_error", headers={"retry-after": "7200"})])
    began = time.time()
    resets_at = world.run().resets_at
    assert began + 7200 <= resets_at <= time.time() + 7200 * 1.25


def set_notify(world, command):
    world.write({".config/planexec/config.toml": f"notify = '{command}'\n"}, world.home)


def test_notify_gets_its_facts_as_variables_and_no_key(world):
    set_notify(world, 'echo "$PLANEXEC_EVENT|$PLANEXEC_STATUS|$PLANEXEC_TASK|$ANTHROPIC_API_KEY" >> told')
    world.script()
    world.run("Fix $(touch spliced)", user=Person())
    told = (world.home / "told").read_text().splitlines()
    assert told == ["needs_you|running|Fix $(touch spliced)|", "ended|verified|Fix $(touch spliced)|"]
    assert not (world.home / "spliced").exists()
    assert ">> told" not in world.latest.journal.read_text()


def test_a_failing_notify_changes_no_result(world):
    set_notify(world, "exit 3")
    world.script()
    assert world.handoff().status == "verified"


def test_a_repository_cannot_set_notify(world):
    world.write({"planexec.toml": 'notify = "touch told"\n'})
    result = world.run(trust=True)
    assert result.status == "invalid"
    assert "only from your own file" in result.error
