from contextlib import suppress
from dataclasses import replace

import psutil
import pytest
from world import HAIKU, OPUS, PLAN, agent, bash, wait_for

import planexec
from planexec.project import Project
from planexec.store import spending, unsettled
from planexec.testing import Reply, Stall, say
from planexec.testing.actors import hand_in

pytestmark = pytest.mark.slow

LONG_THOUGHT = Reply(calls=bash("ls").calls, thinking="中" * 40_000)
"""Its characters say little of its tokens, which Claude Code gives only when the turn is over."""


def metered(world):
    return sum(each.bill.usd for each in world.api.exchanges if each.bill and not each.request.is_probe)


def kill_all(processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()


def start_planning_until_a_subagent_stalls(world):
    world.script(opus=[agent(), hand_in(PLAN)], subagent=[LONG_THOUGHT, LONG_THOUGHT, Stall()])
    running = world.spawn("plan", "Fix the app", "--exec", "haiku")
    wait_for(lambda: len(world.api.requests) == 4)
    transcripts = world.home / ".claude/projects"
    wait_for(lambda: any(path.read_text().count('"tool_result"') >= 2 for path in transcripts.rglob("agent-*.jsonl")))
    return running


@pytest.mark.parametrize("with_claude_code", [False, True])
def test_the_next_command_recovers_what_a_killed_run_spent(world, with_claude_code):
    running = start_planning_until_a_subagent_stalls(world)
    descendants = psutil.Process(running.pid).children(recursive=True)
    running.kill()
    running.wait()
    if with_claude_code:
        kill_all(descendants)
    assert world.latest.result().usd < metered(world) * 0.9

    _, shown = world.json("show")
    assert shown["usd"] == pytest.approx(metered(world))
    assert sum(spending.this_month(Project(world.repo)).values()) == pytest.approx(metered(world))

    resumed = planexec.resume()
    assert resumed.status == "planned"
    assert resumed.usd == pytest.approx(metered(world))
    assert unsettled.find_all() == []


def test_a_run_whose_claude_code_is_killed_recovers_the_spending_itself(world):
    running = start_planning_until_a_subagent_stalls(world)
    descendants = psutil.Process(running.pid).children(recursive=True)
    kill_all(process for process in descendants if process.name() == "claude")
    running.wait()

    assert unsettled.find_all() == []
    result = world.latest.result()
    assert result.status == "api_error"
    assert result.usd == pytest.approx(metered(world))
    assert [usage.requests for usage in result.phases[0].usage if usage.model == HAIKU] == [2]


def test_claude_codes_own_requests_in_a_killed_turn_are_recovered_too(world):
    world.user_settings(hooks={"PostToolUse": [{"hooks": [{"type": "prompt", "prompt": "Is all well?"}]}]})
    world.script(opus=[bash("ls"), Stall()], haiku=lambda _: say('{"ok": true}'))
    running = world.spawn("plan", "Fix the app", "--exec", "haiku")
    wait_for(lambda: len(world.to(OPUS)) == 2)
    running.kill()
    running.wait()

    _, shown = world.json("show")
    assert [usage["speaker"] for usage in shown["phases"][0]["usage"]] == ["main", "side"]
    assert shown["usd"] == pytest.approx(metered(world))


def test_two_names_that_a_gateway_answers_alike_are_not_counted_twice(world, monkeypatch):
    def as_gateway(reply):
        return lambda request: replace(reply(request), model="house-model")

    world.script(
        big=[as_gateway(lambda _: agent()), as_gateway(hand_in(PLAN))], subagent=as_gateway(lambda _: say("No."))
    )
    monkeypatch.setattr(unsettled, "clear", lambda _session: None)  # as a kill would leave it
    result = planexec.plan("Fix the app", plan="gateway-big", exec="gateway-small", scout="gateway-small")

    assert result.status == "planned"
    assert sum(usage.requests for usage in result.phases[0].usage) == 3
    billed = sum(each.bill.prompt for each in world.api.exchanges if not each.request.is_probe)
    assert sum(usage.tokens.prompt for usage in result.phases[0].usage) == billed
