"""What the real API does and a simple mock would not: overloads, spend caps, missing efforts, notes as thinking."""

import pytest
from world import FIX, HAIKU, PASS, PLAN, agent, bash

import planexec
from planexec import events
from planexec.claude import outage
from planexec.testing import Reply, say
from planexec.testing.actors import dropped_connection, hand_in, in_turn, overload, rate_limit, report, spend_cap

pytestmark = pytest.mark.slow

FAR_OFF = 4102444800
CAP = spend_cap(FAR_OFF)


def causes(world):
    return [event.cause for event in world.saw(events.Waiting)]


def failed_requests(world):
    return sum(exchange.bill is None for exchange in world.api.exchanges)


def test_passing_faults_on_the_probes_are_shown_and_waited_out(world):
    world.script()
    world.api.probe = in_turn(rate_limit(), say("ok"), dropped_connection(), say("ok"))
    assert world.run(via="switch").status == "verified"
    assert causes(world) == ["rate limit (HTTP 429)", "no connection"]
    assert len(world.saw(events.Switched)) == 1


def test_an_overload_that_lasts_ends_the_run_with_the_apis_words(world, monkeypatch):
    monkeypatch.setattr(outage, "OUTAGE_SECONDS", 1)
    world.script(haiku=lambda _: overload())
    result = world.handoff()
    assert "overloaded (HTTP 529). The message: Overloaded." in result.error
    assert causes(world)[0] == "overloaded (HTTP 529)"


def test_overloads_in_mid_stream_are_named_and_billed_truly(world):
    world.script(haiku=[PASS, overload(mid_stream=True), bash("true"), overload(after_text="I will"), FIX])
    result = world.handoff()
    billed = [exchange for exchange in world.api.exchanges if exchange.bill]
    assert result.status == "verified"
    assert causes(world) == ["overloaded (HTTP 529)", "overloaded (in mid-response)"]
    assert sum(spent.requests for spent in world.saw(events.Spent)) == len(billed)
    assert result.usd == pytest.approx(world.api.usd, rel=0.01)


def test_a_spend_cap_stops_the_run_with_its_message_and_is_not_waited_for(world):
    world.script(haiku=lambda _: CAP)
    result = world.handoff(wait=True)
    assert CAP.message in result.error
    assert result.resets_at == FAR_OFF
    assert world.saw(events.WaitingForLimit) == []
    assert failed_requests(world) == 2


def test_a_spend_cap_whose_date_is_long_past_is_not_waited_for(world):
    world.api.probe = lambda _: spend_cap(0)
    result = world.run(wait=True)
    assert "regain access on 1970-01-01" in result.error
    assert world.saw(events.WaitingForLimit) == []
    assert failed_requests(world) == 1


def test_a_spend_cap_that_a_subagent_meets_stops_the_run(world):
    world.script(haiku=[PASS, agent("general-purpose")], subagent=lambda _: CAP)
    world.api.probe = lambda _: CAP
    assert CAP.message in world.handoff().error
    assert causes(world) == ["rate limit (HTTP 429)"]


def test_only_the_effort_that_requests_carry_is_shown(world):
    world.script(sonnet=[hand_in(PLAN)])
    result = world.run(plan="claude-sonnet-4-6:xhigh", exec="claude-haiku-4-5:low", via="handoff")
    carried = {request.model: request.body.get("output_config") for request in world.api.requests}
    assert carried == {"claude-sonnet-4-6": {"effort": "high"}, "claude-haiku-4-5": None}
    assert [finding.message for finding in result.findings if finding.code == "effort"] == [
        "claude-sonnet-4-6 cannot be given the effort xhigh, so it runs at high",
        "claude-haiku-4-5 takes no effort, so :low is left out",
    ]
    shown = world.cli("show", "--json").stdout
    assert "4-6:xhigh" not in shown
    assert "4-5:low" not in shown


def test_doctor_shows_the_effort_that_applies(world):
    world.user_settings(maxEffortLevel="medium")
    world.write({"planexec.toml": 'exec = "haiku:max"\n'})
    shown = world.cli("doctor", "--trust").stdout
    assert f"haiku:max is {HAIKU}:medium" in shown
    assert "cannot be given the effort max" in shown


def test_a_subagents_thinking_and_text_both_count_before_the_totals_come(world):
    world.script(haiku=[PASS, agent("general-purpose"), FIX], subagent=[Reply("b" * 500, thinking="a" * 1000)])
    result = world.handoff()
    floors = [spent.tokens.output for spent in world.saw(events.Spent) if spent.speaker == "subagent"]
    assert floors[:2] == [200, 100]
    assert result.usd == pytest.approx(world.api.usd, rel=0.01)


def test_the_last_report_stands_in_for_last_words_that_are_only_thinking(world):
    world.script(haiku=[PASS, bash("echo fixed > app.txt"), report(note="Mended it."), *[Reply(thinking="Hm.")] * 3])
    assert world.handoff(permissions="bypass").summary == "Mended it."


def test_nothing_to_do_is_not_taken_from_thinking(world):
    looks = Reply(calls=bash("ls").calls, thinking="NOTHING TO DO: perhaps. I will look.")
    world.script(opus=[looks, say("It is broken."), hand_in(PLAN)])
    assert planexec.plan("Fix the app").status == "planned"
