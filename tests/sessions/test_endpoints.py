"""Each model on its own server, with its own key; and a key that pays for planexec alone."""

import json
from dataclasses import replace

import pytest
from world import FIX, OPUS, PASS, PLAN, WRONG, Person, agent, bash

import planexec
from planexec.testing import ScriptedApi
from planexec.testing.actors import hand_in, in_turn

pytestmark = pytest.mark.slow

LOCAL = "qwen3:8b"
ANTHROPICS, THEIRS, OWN = "anthropics-secret-key", "the-vendors-secret-key", "planexecs-own-secret-key"


@pytest.fixture
def elsewhere(world, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", ANTHROPICS)
    monkeypatch.setenv("VENDOR_ACCESS", THEIRS)
    with ScriptedApi(in_turn(FIX)) as api:
        configure(world, api)
        yield api


def table(api, more='key-env = "VENDOR_ACCESS"\n'):
    return f'[models."{LOCAL}"]\nbase-url = "{api.url}"\n{more}'


def configure(world, api, *more):
    world.write({".config/planexec/config.toml": table(api, *more)}, world.home)


def all_that_reached(api):
    return json.dumps([(dict(exchange.request.headers), exchange.request.body) for exchange in api.exchanges])


def all_that_is_stored(world):
    files = [path for path in (world.home / ".local/state").rglob("*") if path.is_file()]
    return "".join(path.read_text(errors="replace") for path in files)


def test_plan_here_execute_there_and_escalate_back(world, elsewhere):
    elsewhere.script = in_turn(PASS, bash("env"), WRONG)
    world.script(opus=[agent(run_in_background=False), hand_in(PLAN)], sonnet=[bash("env"), FIX])
    result = world.run(exec=LOCAL, escalate=["sonnet"], retries=0, allow=["Bash(env)"])

    assert result.status == "verified"
    assert [attempt.model for attempt in result.attempts] == [LOCAL, "claude-sonnet-5-6"]
    assert {request.model for request in elsewhere.requests} == {LOCAL}
    assert LOCAL not in world.models
    assert [request.model for request in world.api.requests if request.is_subagent] == [OPUS]
    assert THEIRS in all_that_reached(elsewhere)
    assert THEIRS not in all_that_reached(world.api)
    assert ANTHROPICS not in all_that_reached(elsewhere)
    assert not any(THEIRS in request.text for request in elsewhere.requests)


def test_a_server_with_no_key_gets_neither_the_key_nor_the_login(world, elsewhere, monkeypatch):
    login = {"accessToken": "the-users-login", "expiresAt": 2**42, "scopes": ["user:inference"]}
    world.write({".claude/.credentials.json": {"claudeAiOauth": login}}, world.home)
    world.user_settings(
        env={"ANTHROPIC_AUTH_TOKEN": "from-the-settings", "ANTHROPIC_CUSTOM_HEADERS": "X-Team: private"}
    )
    monkeypatch.setenv("CLAUDE_CODE_OAUTH_TOKEN", "a-long-lived-login")
    configure(world, elsewhere, "")
    elsewhere.script = in_turn(PASS, FIX)
    assert world.handoff(exec=LOCAL).status == "verified"
    for secret in (ANTHROPICS, "the-users-login", "from-the-settings", "X-Team", "x-team", "a-long-lived-login"):
        assert secret not in all_that_reached(elsewhere)


def test_a_key_that_a_file_holds_is_redacted(world, elsewhere):
    world.write({"notes.txt": f"{THEIRS}\n"}, world.home)
    world.script(sonnet=[FIX])
    elsewhere.script = in_turn(PASS, WRONG)
    check = f"grep -q fixed app.txt || {{ cat {world.home}/notes.txt; false; }}"
    world.run(exec=LOCAL, escalate=["sonnet"], retries=0, verify=[check], sandbox=False)
    assert "[redacted]" in all_that_reached(world.api)
    assert THEIRS not in all_that_reached(world.api)
    assert THEIRS not in world.latest.journal.read_text()


def test_another_model_in_the_answer_is_caught_there_too(world, elsewhere):
    world.script()
    elsewhere.script = in_turn(PASS, replace(bash("ls"), model="something-else"))
    assert world.run(exec=LOCAL).status == "refused"


def test_the_budget_counts_both(world, elsewhere):
    configure(world, elsewhere, "input = 5000.0\noutput = 5000.0\n")
    world.script()
    elsewhere.script = in_turn(PASS, bash("ls"), FIX)
    assert world.run(exec=LOCAL, budget=5).status == "over_budget"


def test_a_missing_key_is_named_before_anything_is_paid(world, elsewhere, monkeypatch):
    monkeypatch.delenv("VENDOR_ACCESS")
    world.script()
    result = world.run(exec=LOCAL)
    assert result.status == "invalid"
    assert "VENDOR_ACCESS" in result.error
    assert not world.api.requests


def test_a_project_needs_trust_to_name_a_server(world):
    with ScriptedApi(in_turn(FIX)) as api:
        world.write({"planexec.toml": table(api)})
        result = world.run(exec=LOCAL)
    assert result.status == "invalid"
    assert f"sends {LOCAL} to {api.url}, with VENDOR_ACCESS" in result.error
    assert not api.exchanges


def test_doctor_looks_at_each_server(world, elsewhere, monkeypatch):
    configure(world, elsewhere)
    assert elsewhere.url in world.cli("doctor", "--exec", LOCAL).stdout
    monkeypatch.delenv("VENDOR_ACCESS")
    done = world.cli("doctor", "--exec", LOCAL)
    assert done.returncode != 0
    assert "VENDOR_ACCESS" in done.stdout


@pytest.mark.parametrize("patient", [False, True])
def test_planexecs_own_key_pays_and_is_guarded(world, monkeypatch, patient):
    monkeypatch.setenv("ANTHROPIC_API_KEY", ANTHROPICS)
    monkeypatch.setenv("PLANEXEC_API_KEY", OWN)
    world.script(haiku=[bash("env"), FIX])
    result = world.run(allow=["Bash(env)"], patient=patient)
    assert result.status == "verified"
    assert {request.headers["x-api-key"] for request in world.api.requests} == {OWN}
    assert not any(OWN in request.text for request in world.api.requests)
    assert ANTHROPICS not in all_that_reached(world.api)
    assert OWN not in all_that_is_stored(world)


def test_a_projects_price_leaves_the_model_on_the_users_server(world, elsewhere):
    world.write({"planexec.toml": f'[models."{LOCAL}"]\nwindow = 100000\n'})
    elsewhere.script = in_turn(PASS, FIX)
    assert world.handoff(exec=LOCAL).status == "verified"
    assert not world.api.requests


def test_a_server_needs_trust_under_any_name(world):
    with ScriptedApi(in_turn(FIX)) as api:
        world.write({"planexec.toml": table(api).replace(LOCAL, "local:high")})
        assert "not trusted" in world.handoff(exec="local:high:high").error


@pytest.mark.parametrize("file", ["home/.config/planexec/config.toml", "repo/planexec.toml"])
def test_resume_finds_a_server_that_was_added_since(world, file):
    world.script(haiku=[PASS, WRONG])
    world.handoff(retries=0)
    with ScriptedApi(in_turn(FIX)) as api:
        world.write({file: table(api, "")}, world.home.parent)
        if file.startswith("repo"):
            assert "not trusted" in planexec.resume(exec=LOCAL).error
        planexec.resume(exec=LOCAL, trust=True)
    assert world.read("app.txt") == "fixed\n"
    assert LOCAL not in world.models


def test_a_planner_on_another_server_gets_none_of_the_conversation(world, elsewhere):
    world.script(opus=[bash("ls"), hand_in(PLAN)])
    world.run(approve=lambda _: planexec.Save())
    elsewhere.script = in_turn(hand_in(f"{PLAN}\nBriefly.\n"))
    planexec.resume(plan=LOCAL, user=Person(approve=[planexec.Revise("Shorter"), planexec.Save()]))
    assert elsewhere.requests[0].calls == []
