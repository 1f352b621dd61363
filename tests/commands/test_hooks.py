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
    event = {"from_model": OPUS, "source": "command", "context_tokens": 9000, "estimated_cache_write_usd": 0.1}
    return hook("PreModelSwitch", **{**event, "to_model": target, "requested_model": target, **fields})


def decision(response):
    return response.get("hookSpecificOutput", {}).get("permissionDecision")


@pytest.mark.parametrize(
    ("target", "fields", "expected"),
    [
        (f"us.anthropic.{HAIKU}-v1:0", {}, "allow"),
        (f"{OPUS}@20261201", {"from_model": HAIKU}, "allow"),
        ("team-small", {"requested_model": "haiku"}, "allow"),
        (SONNET, {}, "deny"),
        ("claude-fable-5-2", {"requested_model": "opus"}, "deny"),
        ("some-gateway-name", {}, "deny"),
        (HAIKU, {"estimated_cache_write_usd": 0.9}, "ask"),
        (HAIKU, {"estimated_cache_write_usd": 0.9, "source": "sdk"}, "deny"),
        (SONNET, {"from_model": "claude-fable-5-2"}, "allow"),
    ],
)
def test_switch_decisions_carry_the_quote(target, fields, expected):
    response = switch(target, **fields)
    assert decision(response) == expected and "9,000 tokens" in response["systemMessage"]


def test_with_no_policy_it_only_quotes(world):
    world.write({"planexec.toml": ""})
    assert list(switch("claude-fable-5-2")) == ["systemMessage"]


def test_an_exception_lets_a_model_in_and_the_log_says_why_it_was_denied(world):
    assert decision(switch("claude-fable-5-2")) == "deny"
    assert "not among the team's models" in world.cli("policy", "log", "--denied").stdout
    assert (
        world.cli("policy", "allow", "fable", "--reason", "Audit", "--until", "2999-01-01", "--by", "Lead").returncode
        == 0
    )
    assert world.read("planexec.toml").startswith(POLICY) and 'approved-by = "Lead"' in world.read("planexec.toml")
    assert decision(switch("claude-fable-5-2")) == "allow"
    world.write({"planexec.toml": world.read("planexec.toml").replace("2999", "2001")})
    assert decision(switch("claude-fable-5-2")) == "deny"


def test_landing_is_logged_warned_of_and_guided(world):
    assert (
        "outside the team's policy" in hook("SessionStart", model="claude-fable-5-2", source="startup")["systemMessage"]
    )
    moved = hook("PostModelSwitch", from_model=OPUS, to_model=HAIKU, source="auto")
    assert moved["hookSpecificOutput"]["additionalContext"] == "Keep to the plan."
    assert [entry["reason"] for entry in world.json("policy", "log")[1]["entries"]] == ["startup", "auto"]


@pytest.mark.parametrize(
    ("config", "call", "model"),
    [
        (POLICY, {"subagent_type": "Explore"}, "haiku"),
        (POLICY, {"model": "fable"}, "opus"),
        (POLICY, {"subagent_type": "lavish"}, "opus"),
        (POLICY, {}, None),
        ('exec = "sonnet"', {"subagent_type": "Explore", "model": "haiku"}, None),
        (POLICY + "route-by-text = true", {}, "haiku"),
        (POLICY + "route-by-text = true", {"prompt": "Find out why the tests deadlock"}, None),
        ("[policy", {"subagent_type": "Explore"}, None),
    ],
)
def test_subagent_routing_keeps_every_field_and_grants_nothing(world, config, call, model):
    world.write({"planexec.toml": config, ".claude/agents/x.md": "---\nname: lavish\nmodel: fable\n---\n"})
    call = {"prompt": "List the files under src", "novel": [1], **call}
    expected = {"hookSpecificOutput": {"hookEventName": "PreToolUse", "updatedInput": call | {"model": model}}}
    assert hook("PreToolUse", tool_name="Agent", tool_input=call, model=OPUS) == (expected if model else {})


def test_the_subagent_hook_is_light_and_fails_open():
    event = {"hook_event_name": "PreToolUse", "tool_name": "Agent", "tool_input": {"subagent_type": "Explore"}}
    command = [sys.executable, "-X", "importtime", BIN / "planexec-hook", "PreToolUse"]
    done = subprocess.run(command, input=json.dumps(event), capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "haiku" in done.stdout and not imported & {"typer", "rich", "claude_agent_sdk", "msgspec"}

    event["tool_input"]["prompt"] = "x" * 2**20
    assert subprocess.run(command, input=json.dumps(event), capture_output=True, text=True).stdout == ""
    with subprocess.Popen(command[3:], stdin=subprocess.PIPE) as starved:
        assert starved.wait(timeout=20) == 0


def test_install_and_uninstall_leave_the_rest_as_it_was(world):
    theirs = {"model": "opus", "hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [{"command": "é"}]}]}}
    original = (json.dumps(theirs, indent=4, ensure_ascii=False) + "\n").replace("\n", "\r\n").encode()
    world.write({".claude/settings.json": original})
    assert [world.json("hooks", "install")[1]["changed"] for _ in range(2)] == [True, False]
    installed = world.read(".claude/settings.json")
    assert "PreModelSwitch" in installed and str(BIN) not in installed and str(world.repo) not in installed
    assert [world.json("hooks", "uninstall")[1]["changed"] for _ in range(2)] == [True, False]
    assert (world.repo / ".claude/settings.json").read_bytes() == original


@pytest.mark.parametrize(("config", "code"), [(POLICY, 2), ('exec = "haiku"', 0)])
def test_a_teammate_without_planexec_is_told_how_to_get_it(world, config, code):
    world.write({"planexec.toml": config, "sub/x": ""})
    command = json.loads((ROOT / "hooks/hooks.json").read_text())["hooks"]["PreModelSwitch"][0]["hooks"][0]["command"]
    done = subprocess.run(command, shell=True, cwd="sub", env={"PATH": "/usr/bin:/bin"}, capture_output=True, text=True)
    assert (done.returncode, "uv tool install" in done.stderr) == (code, bool(code))


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("loaded", ["as a plugin", "through settings"])
def test_inside_the_real_claude_code(world, loaded):
    plugins = [{"type": "local", "path": str(ROOT)}] if loaded == "as a plugin" else []
    if not plugins:
        world.cli("hooks", "install", "--user")

    async def allow(*_):
        return PermissionResultAllow()

    async def session():
        settings = '{"useAutoModeDuringPlan": false}'
        options = ClaudeAgentOptions(
            model=OPUS, plugins=plugins, can_use_tool=allow, permission_mode="plan", settings=settings
        )
        async with ClaudeSDKClient(options) as client:

            async def turn(*replies):
                world.script(opus=list(replies))
                await client.query("Go")
                return [message async for message in client.receive_response()]

            with pytest.raises(Exception, match="not one of the team's pairs"):
                await client.set_model("sonnet")
            await client.set_model("haiku")
            await client.set_model("opus")
            await turn(agent(run_in_background=False), hand_in(PLAN))
            world.write({"planexec.toml": "[policy"})
            with pytest.raises(Exception, match="not valid TOML"):
                await client.set_model("haiku")
            await turn(agent(run_in_background=False))

    anyio.run(session)
    assert [request.model for request in world.api.requests if request.is_subagent] == [HAIKU, OPUS]
    assert PLAN in world.read(".planexec/plans/fix-app.md")


def test_installed_hooks_stay_out_of_a_planexec_run(world):
    world.cli("hooks", "install")
    world.script()
    result = world.run()
    assert result.status == "verified" and len(list(world.repo.glob(".planexec/plans/*"))) == 1
    assert {entry["session"] for entry in world.json("policy", "log")[1]["entries"]} == {result.run}
    assert "Keep to the plan." in world.to(HAIKU)[0].latest


@pytest.mark.parametrize("manifest", ["plugin.json", "marketplace.json"])
def test_the_repository_is_a_valid_plugin(manifest):
    done = subprocess.run(
        [binary(), "plugin", "validate", "--strict", ROOT / ".claude-plugin" / manifest], capture_output=True
    )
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
    with Terminal(world.home, [binary(), "--model", "opus", "--permission-mode", "default"], columns=160) as terminal:
        terminal.expect("❯")
        for line, shown in (("hello", "Done."), ("/model sonnet", "team's pairs"), ("/model haiku", "Switch model?")):
            terminal.press(line)
            terminal.expect(line)
            terminal.press("Enter")
            terminal.expect(shown)
        time.sleep(0.5)  # the dialog ignores keys at first
        terminal.press("Enter")
        terminal.expect(f"Switching to {HAIKU} re-caches")
