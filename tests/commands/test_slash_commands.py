"""The plugin's commands, given the events that Claude Code sends."""

import json
import os
import subprocess

import pytest
from world import BIN, CHECK, FIX, PASS, PLAN, step, wait_for, worker

from planexec.store.runs import Runs
from planexec.testing.actors import report

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def presented_plan(world):
    world.write({".config/planexec/config.toml": f"verify = ['{CHECK}']\n", "plan.md": PLAN}, world.home)
    world.script(haiku=[PASS, FIX, report(1, "not_needed")])
    call = {"plan": PLAN, "planFilePath": str(world.home / "plan.md")}
    hook(world, {"hook_event_name": "PreToolUse", "tool_name": "ExitPlanMode", "tool_input": call})


def hook(world, event, *flags):
    event = {"session_id": "session", "cwd": str(world.repo)} | event
    environment = os.environ | {"CLAUDE_PLUGIN_ROOT": "/", "CLAUDE_PROJECT_DIR": str(world.repo)}
    command = [BIN / "planexec-hook", event["hook_event_name"], *flags]
    return json.loads(subprocess.check_output(command, input=json.dumps(event), text=True, env=environment))


def slash(world, name, text="", **more):
    """Return a command's reply, once any run that it started has ended."""
    event = {"hook_event_name": "UserPromptExpansion", "command_name": f"planexec:{name}", "command_args": text}
    reply = hook(world, event | more, "--plugin")["stopReason"]
    runs = Runs.near(world.repo)
    wait_for(lambda: not any(runs.open(run).is_running() for run in runs.ids()))
    return reply


def test_a_file_after_a_flag_takes_the_place_of_the_sessions_plan(world):
    slash(world, "handoff", "--budget 2 ~/plan.md")
    assert len(Runs.near(world.repo).ids()) == 1
    assert world.read("app.txt") == "fixed\n"


def test_the_run_works_where_the_session_began(world):
    (world.repo / "src").mkdir()
    slash(world, "handoff", cwd=str(world.repo / "src"))
    assert world.latest.result().status == "verified"


def test_a_preset_keeps_its_executor(world):
    world.script(sonnet=[PASS, FIX])
    assert "sonnet" in slash(world, "handoff", "--preset=balanced")


def test_help(world):
    assert "Usage:" in slash(world, "handoff", "--help")


@pytest.mark.parametrize("command", [("handoff", "--exec sonnet"), ("tell", "Is it done?")])
def test_a_refused_or_empty_run_does_not_stand_in_the_way_of_undo(world, command):
    world.write({"planexec.toml": '[policy]\nmodels = ["opus", "haiku"]\n'})
    slash(world, "handoff")
    assert world.read("app.txt") == "fixed\n"
    slash(world, *command)
    slash(world, "undo")
    assert world.read("app.txt") == "broken\n"


def test_a_plan_that_has_been_carried_out_is_not_paid_for_again(world):
    slash(world, "handoff")
    requests = len(world.api.requests)
    assert "has been carried out" in slash(world, "handoff")
    assert len(world.api.requests) == requests

    slash(world, "undo")
    world.script(haiku=[PASS, FIX])
    slash(world, "handoff")
    assert world.read("app.txt") == "fixed\n"


def test_undo_takes_the_name_of_an_earlier_run(world):
    slash(world, "handoff")
    first = world.latest.id
    world.script(haiku=[step(1, "notes.txt", "more\n")])
    slash(world, "tell", "Also write notes.txt")
    slash(world, "undo")
    slash(world, "undo", first)
    assert (world.read("app.txt"), (world.repo / "notes.txt").exists()) == ("broken\n", False)


def test_the_rest_of_a_plan_can_be_handed_off(world):
    plan = f"{PLAN}\n### 2. Add notes\n- Create: `notes.txt`\n"
    world.write({"plan.md": plan}, world.home)
    world.script(haiku=worker({1: ("app.txt", "fixed\n"), 2: ("notes.txt", "more\n")}))
    slash(world, "handoff", "--steps 1")
    slash(world, "handoff", "--steps 2")
    assert world.read("notes.txt") == "more\n"
