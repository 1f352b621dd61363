"""planexec-hook, alone and inside the real Claude Code."""

import json
import os
import shutil
import subprocess
import sys
import time

import anyio
import pytest
from claude_agent_sdk import ClaudeAgentOptions, ClaudeSDKClient, PermissionResultAllow
from terminal import Terminal
from world import BIN, HAIKU, OPUS, PLAN, ROOT, SONNET, agent

from planexec.claude.process import binary
from planexec.testing.actors import hand_in

FABLE = "claude-fable-5-2"
POLICY = """\
exec = "haiku"
[policy]
models = ["opus", "sonnet", "haiku"]
pairs = [["opus", "haiku"]]
max-switch-usd = 0.5
guidance = { haiku = "Keep to the plan." }
"""


@pytest.fixture(autouse=True)
def team(world, monkeypatch):
    monkeypatch.setenv("PATH", f"{BIN}:{os.environ['PATH']}")
    world.write({"planexec.toml": POLICY})


def hook(name, **fields):
    event = json.dumps({"hook_event_name": name, "cwd": os.getcwd(), "session_id": "s", **fields})
    done = subprocess.run([BIN / "planexec-hook", name], input=event, capture_output=True, text=True, check=True)
    return json.loads(done.stdout or "{}")


def switch(target, **fields):
    defaults = {
        "from_model": OPUS,
        "to_model": target,
        "requested_model": target,
        "source": "command",
        "context_tokens": 9000,
        "estimated_cache_write_usd": 0.1,
    }
    return hook("PreModelSwitch", **(defaults | fields))


def decision(response):
    return response.get("hookSpecificOutput", {}).get("permissionDecision")


def logged(world):
    _, log = world.json("policy", "log")
    return log["entries"]


@pytest.mark.parametrize(
    ("target", "fields", "expected"),
    [
        (f"us.anthropic.{HAIKU}-v1:0", {}, "allow"),
        (f"{OPUS}@20261201", {"from_model": HAIKU}, "allow"),
        ("team-small", {"requested_model": "haiku"}, "allow"),
        (SONNET, {}, "deny"),
        (FABLE, {"requested_model": "opus"}, "deny"),
        ("some-gateway-name", {}, "deny"),
        (HAIKU, {"estimated_cache_write_usd": 0.9}, "ask"),
        (HAIKU, {"estimated_cache_write_usd": 0.9, "source": "sdk"}, "deny"),
        (SONNET, {"from_model": FABLE}, "allow"),
    ],
)
def test_switch_decisions_carry_the_quote(target, fields, expected):
    response = switch(target, **fields)
    assert decision(response) == expected
    assert "9,000 tokens" in response["systemMessage"]


def test_with_no_policy_it_only_quotes(world):
    world.write({"planexec.toml": ""})
    assert list(switch(FABLE)) == ["systemMessage"]


def test_the_log_says_why_a_switch_was_denied(world):
    assert decision(switch(FABLE)) == "deny"
    assert "not among the team's models" in world.cli("policy", "log", "--denied").stdout


def add_exception_for_fable(world):
    done = world.cli("policy", "allow", "fable", "--reason", "Audit", "--until", "2999-01-01", "--by", "Lead")
    assert done.returncode == 0


def test_an_exception_is_appended_with_its_approver(world):
    add_exception_for_fable(world)
    assert world.read("planexec.toml").startswith(POLICY)
    assert 'approved-by = "Lead"' in world.read("planexec.toml")


def test_an_exception_lets_a_model_in(world):
    add_exception_for_fable(world)
    assert decision(switch(FABLE)) == "allow"


def test_an_expired_exception_does_not(world):
    add_exception_for_fable(world)
    world.write({"planexec.toml": world.read("planexec.toml").replace("2999", "2001")})
    assert decision(switch(FABLE)) == "deny"


def test_a_session_that_starts_outside_the_policy_is_warned():
    response = hook("SessionStart", model=FABLE, source="startup")
    assert "outside the team's policy" in response["systemMessage"]


def test_a_model_gets_its_guidance_after_a_switch():
    response = hook("PostModelSwitch", from_model=OPUS, to_model=HAIKU, source="auto")
    assert response["hookSpecificOutput"]["additionalContext"] == "Keep to the plan."


def test_every_change_of_model_is_logged(world):
    hook("SessionStart", model=FABLE, source="startup")
    hook("PostModelSwitch", from_model=OPUS, to_model=HAIKU, source="auto")
    assert [entry["reason"] for entry in logged(world)] == ["startup", "auto"]


AGENT_CALL = {"prompt": "List the files under src", "a_field_from_a_later_release": [1]}


@pytest.mark.parametrize(
    ("config", "fields", "model"),
    [
        (POLICY, {"subagent_type": "Explore"}, "haiku"),
        (POLICY, {"model": "fable"}, "opus"),
        (POLICY, {"subagent_type": "lavish"}, "opus"),
        (POLICY + "route-by-text = true", {}, "haiku"),
    ],
)
def test_a_rerouted_subagent_keeps_every_field_and_is_granted_nothing(world, config, fields, model):
    world.write({"planexec.toml": config, ".claude/agents/x.md": "---\nname: lavish\nmodel: fable\n---\n"})
    call = AGENT_CALL | fields
    response = hook("PreToolUse", tool_name="Agent", tool_input=call, model=OPUS)
    assert response == {"hookSpecificOutput": {"hookEventName": "PreToolUse", "updatedInput": call | {"model": model}}}


@pytest.mark.parametrize(
    ("config", "fields"),
    [
        (POLICY, {}),
        ('exec = "sonnet"', {"subagent_type": "Explore", "model": "haiku"}),
        (POLICY + "route-by-text = true", {"prompt": "Find out why the tests deadlock"}),
        ("[policy", {"subagent_type": "Explore"}),
    ],
)
def test_other_subagents_are_left_alone(world, config, fields):
    world.write({"planexec.toml": config})
    assert hook("PreToolUse", tool_name="Agent", tool_input=AGENT_CALL | fields, model=OPUS) == {}


def test_a_projects_models_do_not_hide_the_users_from_the_subagent_hook(world):
    world.write({".config/planexec/config.toml": '[models.small]\nsame-as = "haiku"'}, world.home)
    world.write({"planexec.toml": 'scout = "small"\n[models.large]\nsame-as = "opus"'})
    response = hook("PreToolUse", tool_name="Agent", tool_input={"subagent_type": "Explore"}, model=OPUS)
    assert response["hookSpecificOutput"]["updatedInput"]["model"] == "haiku"


def test_the_subagent_hook_imports_nothing_heavy():
    event = {"hook_event_name": "PreToolUse", "tool_name": "Agent", "tool_input": {"subagent_type": "Explore"}}
    command = [sys.executable, "-X", "importtime", BIN / "planexec-hook", "PreToolUse"]
    done = subprocess.run(command, input=json.dumps(event), capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "haiku" in done.stdout
    assert not imported & {"typer", "rich", "claude_agent_sdk", "msgspec"}


def test_the_subagent_hook_lets_an_oversized_event_pass():
    call = {"subagent_type": "Explore", "prompt": "x" * 2**20}
    assert hook("PreToolUse", tool_name="Agent", tool_input=call) == {}


def test_the_subagent_hook_does_not_wait_forever_for_its_event():
    with subprocess.Popen([BIN / "planexec-hook", "PreToolUse"], stdin=subprocess.PIPE) as process:
        assert process.wait(timeout=20) == 0


def changes_settings(world, command):
    _, answer = world.json("hooks", command)
    return answer["changed"]


def test_a_second_install_changes_nothing(world):
    assert changes_settings(world, "install")
    assert not changes_settings(world, "install")


def test_a_second_uninstall_changes_nothing(world):
    world.cli("hooks", "install")
    assert changes_settings(world, "uninstall")
    assert not changes_settings(world, "uninstall")


def test_installed_hooks_hold_no_path_of_this_machine(world):
    world.cli("hooks", "install")
    installed = world.read(".claude/settings.json")
    assert "PreModelSwitch" in installed
    assert str(BIN) not in installed
    assert str(world.repo) not in installed


def test_uninstall_restores_the_settings_byte_for_byte(world):
    theirs = {"model": "opus", "hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [{"command": "é"}]}]}}
    text = json.dumps(theirs, indent=4, ensure_ascii=False) + "\n"
    original = text.replace("\n", "\r\n").encode()
    world.write({".claude/settings.json": original})
    assert changes_settings(world, "install")
    assert changes_settings(world, "uninstall")
    assert (world.repo / ".claude/settings.json").read_bytes() == original


def switch_without_planexec(world):
    """Run the shipped PreModelSwitch command in a subfolder, with no planexec on PATH."""
    hooks = json.loads((ROOT / "plugin/hooks/hooks.json").read_text())["hooks"]
    command = hooks["PreModelSwitch"][0]["hooks"][0]["command"]
    subfolder = world.repo / "sub"
    subfolder.mkdir()
    environment = {"PATH": "/usr/bin:/bin"}
    return subprocess.run(command, shell=True, cwd=subfolder, env=environment, capture_output=True, text=True)


def test_a_teammate_without_planexec_is_told_how_to_get_it(world):
    done = switch_without_planexec(world)
    assert done.returncode == 2
    assert "uv tool install" in done.stderr


def test_a_teammate_without_planexec_may_switch_where_there_is_no_policy(world):
    world.write({"planexec.toml": 'exec = "haiku"'})
    done = switch_without_planexec(world)
    assert done.returncode == 0
    assert "uv tool install" not in done.stderr


@pytest.fixture(params=["as a plugin", "through settings"])
def in_claude_code(request, world):
    """Give a function that runs a scenario against the real Claude Code, on Opus in plan mode, with the hooks."""
    plugins = []
    if request.param == "as a plugin":
        plugins.append({"type": "local", "path": str(ROOT / "plugin")})
    else:
        world.cli("hooks", "install", "--user")

    async def allow(*_):
        return PermissionResultAllow()

    options = ClaudeAgentOptions(
        model=OPUS,
        plugins=plugins,
        can_use_tool=allow,
        permission_mode="plan",
        settings='{"useAutoModeDuringPlan": false}',
    )

    async def connect(scenario):
        async with ClaudeSDKClient(options) as client:
            await scenario(client)

    return lambda scenario: anyio.run(connect, scenario)


async def take_turn(client):
    await client.query("Go")
    async for _ in client.receive_response():
        pass


def subagent_models(world):
    return [request.model for request in world.api.requests if request.is_subagent]


@pytest.mark.filterwarnings("ignore::UserWarning")
class TestInsideClaudeCode:
    def test_switches_keep_to_the_teams_pairs(self, in_claude_code):
        async def scenario(client):
            with pytest.raises(Exception, match="not one of the team's pairs"):
                await client.set_model("sonnet")
            await client.set_model("haiku")
            await client.set_model("opus")

        in_claude_code(scenario)

    def test_an_explorer_runs_on_the_scout(self, world, in_claude_code):
        world.script(opus=[agent(run_in_background=False)])
        in_claude_code(take_turn)
        assert subagent_models(world) == [HAIKU]

    def test_a_plan_is_saved(self, world, in_claude_code):
        world.script(opus=[hand_in(PLAN)])
        in_claude_code(take_turn)
        assert PLAN in world.read(".planexec/plans/fix-app.md")

    def test_a_broken_policy_blocks_a_switch_but_not_a_subagent(self, world, in_claude_code):
        world.write({"planexec.toml": "[policy"})
        world.script(opus=[agent(run_in_background=False)])

        async def scenario(client):
            with pytest.raises(Exception, match="not valid TOML"):
                await client.set_model("haiku")
            await take_turn(client)

        in_claude_code(scenario)
        assert subagent_models(world) == [OPUS]


def test_installed_hooks_stay_out_of_a_planexec_run(world):
    world.cli("hooks", "install")
    world.script()
    result = world.run()
    saved_plans = list(world.repo.glob(".planexec/plans/*"))
    assert result.status == "verified"
    assert len(saved_plans) == 1
    assert {entry["session"] for entry in logged(world)} == {result.run}
    assert "Keep to the plan." in world.to(HAIKU)[0].latest


@pytest.mark.parametrize("manifest", ["plugin/.claude-plugin/plugin.json", ".claude-plugin/marketplace.json"])
def test_the_repository_is_a_valid_plugin(manifest):
    command = [binary(), "plugin", "validate", "--strict", ROOT / manifest]
    done = subprocess.run(command, capture_output=True)
    assert done.returncode == 0, done.stdout


@pytest.mark.skipif(not shutil.which("tmux"), reason="needs tmux")
def test_interactive_claude_code_shows_the_quote(world):
    world.cli("hooks", "install", "--user")
    ready = {
        "hasCompletedOnboarding": True,
        "customApiKeyResponses": {"approved": ["dummy"]},
        "projects": {str(world.repo): {"hasTrustDialogAccepted": True}},
    }
    world.write({".claude.json": ready}, world.home)
    with Terminal([binary(), "--model", "opus", "--permission-mode", "default"], columns=160) as terminal:
        terminal.expect("❯")
        for line, shown in (("hello", "Done."), ("/model sonnet", "team's pairs"), ("/model haiku", "Switch model?")):
            terminal.press(line)
            terminal.expect(line)
            terminal.press("Enter")
            terminal.expect(shown)
        time.sleep(0.5)  # the dialog ignores keys at first
        terminal.press("Enter")
        terminal.expect(f"Switching to {HAIKU} re-caches")
