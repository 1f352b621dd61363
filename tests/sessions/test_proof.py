"""The model that was named is the model that ran."""

import os
from dataclasses import replace

import pytest
from world import FIX, HAIKU, OPUS, PLAN, SONNET, agent, fixer

from planexec.testing import Failure, Reply
from planexec.testing.actors import by_model, hand_in

ARN = "arn:aws:bedrock:us-east-1:123456789012:application-inference-profile/Abc"


def served_as(model, script):
    return lambda request: replace(script(request), model=model)


def test_another_model_stops_the_run_before_its_tools_run(world):
    world.script(haiku=served_as(SONNET, fixer()))
    result = world.run()
    assert (result.exit_code, world.read("app.txt"), len(world.to(HAIKU))) == (4, "broken\n", 1)
    assert f"{SONNET} answered instead of {HAIKU}" in result.error
    assert result.usd == pytest.approx(world.api.usd, rel=0.01)


def test_a_subagents_text_only_turn_is_proven_too(world):
    world.script(opus=[agent(), hand_in(PLAN)], subagent=[Reply("Found.", model="claude-fable-5-2")])
    result = world.run()
    assert (result.exit_code, len(world.to(OPUS))) == (4, 1)


@pytest.mark.parametrize("name", [f"{HAIKU}-20261001", f"us.anthropic.{HAIKU}-v1:0"])
def test_another_spelling_is_no_mismatch(world, name):
    world.script(haiku=served_as(name, fixer()))
    assert world.run().status == "verified"


def test_an_opaque_name_stands_for_the_first_model_that_answers_to_it(world):
    world.script(opus=[agent(), hand_in(PLAN)], arn=served_as(HAIKU, fixer()), subagent=[Reply("Found.", model=HAIKU)])
    result = world.run(exec=ARN)
    assert (result.status, world.models) == ("verified", [OPUS, ARN, OPUS, ARN, ARN])
    assert result.usd == pytest.approx(world.api.usd, rel=0.01)


def test_a_second_model_behind_an_opaque_name_stops_the_run(world):
    world.script(arn=[served_as(HAIKU, FIX), Reply("Done.", model=OPUS)])
    assert world.run(exec=ARN).exit_code == 4


def test_a_budget_is_refused_where_a_price_is_unknown(world):
    assert world.handoff(exec="qwen3:8b", budget=1).status == "invalid"


def test_an_unknown_price_is_not_counted_as_nothing(world):
    world.script(qwen=fixer())
    assert world.handoff(exec="qwen3:8b").usd is None


def test_a_price_that_the_user_gives_is_used(world):
    world.write({"planexec.toml": '[models."qwen3:8b"]\ninput = 1\noutput = 1\n'})
    world.script(qwen=fixer())
    result = world.handoff(exec="qwen3:8b")
    tokens = sum(exchange.bill.prompt + exchange.bill.output for exchange in world.api.exchanges)
    assert result.usd == pytest.approx(tokens / 1e6)


@pytest.mark.parametrize("options", [{"exec": "haiku"}, {"plan": HAIKU, "exec": "sonnet"}])
def test_an_allowlist_is_noticed_before_anything_is_spent(world, options):
    world.user_settings(availableModels=["opus", "sonnet"])
    result = world.run(**options)
    assert (result.exit_code, world.api.requests) == (4, [])
    assert "allowlist" in result.error


def test_a_fallback_model_stops_the_run(world):
    world.user_settings(fallbackModel=[SONNET])
    world.script(opus=lambda _: Failure(404, "not_found_error", f"model: {OPUS}"), sonnet=[hand_in(PLAN)])
    result = world.run()
    assert (result.exit_code, result.plan) == (4, None)
    assert "fallbackModel" in result.error


def test_a_model_that_declines(world):
    world.script(opus=lambda _: Reply("No.", stop_reason="refusal"))
    result = world.run()
    assert (result.exit_code, set(world.models)) == (4, {OPUS})


def test_a_refused_switch_never_carries_on_with_the_planner(world):
    world.write({"planexec.toml": "[policy]\nmax-switch-usd = 0.0001\n"})
    world.script()
    result = world.run(via="switch")
    assert (result.exit_code, world.models) == (4, [OPUS])
    assert "ceiling" in result.error
    assert PLAN in world.read(result.plan)


def test_a_users_own_hook_can_refuse_the_switch(world):
    world.user_settings(hooks={"PreModelSwitch": [{"hooks": [{"type": "command", "command": "echo no >&2; exit 2"}]}]})
    world.script()
    assert (world.run(via="switch").exit_code, world.models) == (4, [OPUS])


def test_an_executor_that_does_not_answer_shows_before_the_plan_is_paid_for(world):
    world.api.probe = lambda _: Failure(404, "not_found_error")
    result = world.run()
    assert (result.exit_code, world.api.requests) == (6, [])
    assert HAIKU in result.error


@pytest.mark.parametrize(
    ("policy", "options"),
    [
        ('models = ["opus", "haiku"]', {"review": "fable"}),
        ('models = ["opus", "haiku"]', {"escalate": ["sonnet"]}),
        ('pairs = [["opus", "sonnet"]]', {}),
        ("monthly-usd = { opus = 0 }", {}),
    ],
)
def test_policy_refuses_at_preflight(world, policy, options):
    world.write({"planexec.toml": f"[policy]\n{policy}\n"})
    assert (world.run(**options).exit_code, world.api.exchanges) == (4, [])


def test_the_monthly_budget_outlives_pruning(world):
    world.write({"planexec.toml": "[policy]\nmonthly-usd = { opus = 0.01 }\n"})
    world.script()
    assert world.run().status == "verified"
    assert len(world.json("runs", "--prune", "--older-than", "0")[1]["removed"]) == 1
    assert "of its monthly $0.0100" in world.run().error
    assert "monthly" in world.cli("policy", "log", "--denied").stdout


def test_an_exception_lets_a_refused_run_resume(world):
    world.write({"planexec.toml": '[policy]\nmodels = ["opus"]\n'})
    world.script()
    assert world.run().exit_code == 4
    world.cli("policy", "allow", "haiku", "--reason", "Trial", "--until", "2999-01-01")
    assert world.json("resume")[1]["status"] == "verified"


def test_a_subscription_is_shown_at_list_prices(world, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    monkeypatch.setenv("CLAUDE_CODE_OAUTH_TOKEN", "dummy")
    monkeypatch.setenv("HTTPS_PROXY", os.environ["ANTHROPIC_BASE_URL"])  # keeps any account look-up on loopback
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    world.script()
    assert world.run().payer == "subscription"
    assert "at list prices" in world.cli("show").stdout


def test_side_requests_stay_on_a_named_model_and_get_a_line(world):
    world.user_settings(hooks={"Stop": [{"hooks": [{"type": "prompt", "prompt": "Is it finished?"}]}]})
    main = by_model(opus=hand_in(PLAN), sonnet=fixer())
    world.api.script = lambda request: main(request) if "Write" in request.tools else Reply('{"ok": true}')
    result = world.run(exec="sonnet")
    assert (result.status, set(world.models)) == ("verified", {OPUS, SONNET})
    assert "side" in [line.speaker for phase in result.phases for line in phase.usage]
    assert result.usd == pytest.approx(world.api.usd, rel=0.01)


def test_a_scout_is_held_to_the_scouts_model(world):
    world.script(opus=[agent(), hand_in(PLAN)], subagent=[Reply("Found.", model=OPUS)])
    assert world.run().exit_code == 4


@pytest.mark.parametrize("pair", [(f"one/{OPUS}", f"other/{OPUS}"), (OPUS, f"{OPUS}[1m]"), (OPUS, "claude-opus-4-8")])
def test_a_switch_within_a_family_really_happens(world, pair):
    world.script(opus=[agent(), hand_in(PLAN), agent(), FIX])
    assert world.run(plan=pair[0], exec=pair[1], via="switch").status == "verified"
    assert world.models[-1] == pair[1].removesuffix("[1m]")
    assert world.api.requests[-1].text.count("You are now the executor") == 1
