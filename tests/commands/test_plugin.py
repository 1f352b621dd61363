"""The plugin, in interactive Claude Code: a plan is handed off, and the verdict comes back."""

import shutil
import threading
import time

import pytest
from interactive import claude_code, enter, install_plugin, session
from world import CHECK, FIX, HAIKU, OPUS, PASS, PLAN, ask, bash, wait_for

from planexec.testing import Stall, say
from planexec.testing.actors import hand_in

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not shutil.which("tmux"), reason="needs tmux")]


@pytest.fixture(autouse=True)
def plugin(world, monkeypatch):
    install_plugin(world, monkeypatch)
    world.write({".config/planexec/config.toml": f"verify = ['{CHECK}']\n"}, world.home)


def script(world, **models):
    """Script the models, leaving out the requests without tools by which Claude Code names a session."""
    world.script(**models)
    turns = world.api.script
    world.api.script = lambda request: turns(request) if request.tools else say('{"title": "Fix the app"}')


def held_until(gate, reply):
    return lambda _: gate.wait(60) and reply


def plan_and_escape(terminal):
    enter(terminal, "Fix the app")
    terminal.expect("Would you like to proceed")
    while "Would you like to proceed" in terminal.screen:
        time.sleep(0.5)  # the dialog ignores keys at first
        terminal.press("Escape")
        time.sleep(0.5)


def turns_on_opus(world):
    return [request for request in world.to(OPUS) if request.tools]


def test_one_key_hands_the_plan_off_and_the_session_learns_the_verdict(world):
    told = threading.Event()
    script(world, opus=[hand_in(PLAN), say("Reviewed.")], haiku=[PASS, held_until(told, bash("ls")), FIX])
    with session() as terminal:
        plan_and_escape(terminal)
        terminal.expect("Hand this plan to haiku")
        paid_before = len(world.to(OPUS))
        terminal.press("1")
        terminal.expect("Paid by:")
        enter(terminal, "/planexec:tell Keep it short")
        wait_for(lambda: world.latest.inbox.exists())
        told.set()
        terminal.expect("verified:")
        assert "Keep it short" in world.to(HAIKU)[-1].text
        assert len(world.to(OPUS)) == paid_before

        enter(terminal, "Now review it")
        terminal.expect("Reviewed.")
        assert "verified:" in turns_on_opus(world)[-1].latest
        assert "Do not carry it out yourself" in turns_on_opus(world)[-1].latest


def test_without_mods_the_commands_work_and_the_verdict_is_shown(world, monkeypatch):
    monkeypatch.setenv("CLAUDE_CODE_ENABLE_FUNCTION_HOOKS", "0")
    told = threading.Event()
    script(world, opus=[hand_in(PLAN)], haiku=[PASS, held_until(told, bash("ls")), FIX])
    with session() as terminal:
        plan_and_escape(terminal)
        paid_before = len(world.to(OPUS))
        enter(terminal, "/planexec:handoff")
        terminal.expect("Paid by:")
        enter(terminal, "/planexec:tell Keep it short")
        wait_for(lambda: world.latest.inbox.exists())
        told.set()
        terminal.expect("planexec: verified:")
        assert "Hand this plan" not in terminal.screen
        assert "Keep it short" in world.to(HAIKU)[-1].text

        enter(terminal, "/planexec:undo")
        wait_for(lambda: world.read("app.txt") == "broken\n")
        assert len(world.to(OPUS)) == paid_before


def test_the_run_outlives_its_session(world):
    closed = threading.Event()
    script(world, opus=[hand_in(PLAN)], haiku=[PASS, held_until(closed, bash("ls")), FIX])
    with session() as terminal:
        plan_and_escape(terminal)
        enter(terminal, "/planexec:handoff")
        terminal.expect("Paid by:")
        assert world.latest.is_running()
    closed.set()
    wait_for(lambda: not world.latest.is_running())
    assert world.latest.result().status == "verified"


def test_a_question_is_shown_and_tell_answers_it(world):
    script(world, opus=[hand_in(PLAN)], haiku=[PASS, ask("Which colour?"), FIX])
    with session() as terminal:
        plan_and_escape(terminal)
        enter(terminal, "/planexec:handoff")
        terminal.expect("Answer with /planexec:tell")
        assert "Which colour?" in terminal.screen
        enter(terminal, "/planexec:tell Teal")
        terminal.expect("verified:")
    assert "Teal" in world.to(HAIKU)[-1].text


def test_status_and_stop(world):
    script(world, opus=[hand_in(PLAN)], haiku=[PASS, Stall()])
    with session() as terminal:
        plan_and_escape(terminal)
        enter(terminal, "/planexec:status")
        terminal.expect("has handed nothing")
        enter(terminal, "/planexec:handoff")
        terminal.expect("Paid by:")
        enter(terminal, "/planexec:status")
        terminal.expect("running:")
        enter(terminal, "/planexec:stop")
        terminal.expect("interrupted")
    assert len(turns_on_opus(world)) == 1


def test_trust_is_settled_before_anything_is_paid_and_lasts(world):
    world.write({"planexec.toml": f"verify = ['{CHECK}']\n"})
    script(world, opus=[hand_in(PLAN)])
    with session() as terminal:
        plan_and_escape(terminal)
        enter(terminal, "/planexec:handoff")
        terminal.expect("is not trusted")
        assert not [request for request in world.to(HAIKU) if request.tools]
        enter(terminal, "/planexec:handoff --trust")
        terminal.expect("verified:")
    assert world.cli("follow", "More").returncode != 2


def test_the_secret_option_pays_for_the_run_alone(world):
    claude_code("plugin", "configure", "planexec@planexec", "--values-stdin", stdin='{"api_key": "for-planexec"}')
    script(world, opus=[hand_in(PLAN)])
    with session() as terminal:
        plan_and_escape(terminal)
        enter(terminal, "/planexec:handoff")
        terminal.expect("verified:")
    assert {request.headers["x-api-key"] for request in turns_on_opus(world)} == {"dummy"}
    assert {request.headers["x-api-key"] for request in world.to(HAIKU) if request.tools} == {"for-planexec"}
