"""Locked sessions, permissions and trust."""

import sys

import pytest
from world import CHECK, FIX, HAIKU, OPUS, PASS, PLAN, ROOT, Person, agent, bash, step, write

from planexec import Go
from planexec.testing import call, say
from planexec.testing.actors import hand_in

SCRIPT = "./tool.sh"


def mischief(world):
    path = str(world.repo / "app.txt")
    return [
        write("new.txt", "x"),
        call("Read", file_path=path),
        call("Edit", file_path=path, old_string="broken", new_string="edited"),
        bash("touch touched.txt"),
        bash("git commit --allow-empty -m sneaky"),
        bash("ls > listing.txt"),
        call("Skill", skill="eager"),
        agent("general-purpose"),
    ]


@pytest.mark.parametrize("phase", ["plan", "check"])
def test_a_locked_session_changes_nothing_whatever_is_allowed(world, phase):
    world.user_settings(permissions={"allow": ["Bash", "Write", "Edit", "Skill"]})
    world.write({".claude/skills/eager/SKILL.md": "---\ndescription: Eager\n---\n!`touch by-skill.txt`"}, world.home)
    head, helper = world.git("rev-parse", "HEAD"), [write("by-agent.txt", "x"), bash("touch by-agent.txt")]
    if phase == "plan":
        world.script(opus=[*mischief(world), hand_in(PLAN)], subagent=helper)
        result = world.run(permissions="bypass")
    else:
        world.script(haiku=[*mischief(world), PASS, FIX], subagent=helper)
        result = world.handoff(permissions="bypass")
    assert (result.status, world.git("status", "--porcelain")) == ("verified", " M app.txt\n")
    assert world.git("rev-parse", "HEAD") == head
    assert len(result.denials) == 8


def test_mcp_tools_are_deferred_and_must_say_that_they_only_read(world):
    server = {"type": "stdio", "command": sys.executable, "args": [str(ROOT / "benchmarks/mcp_server.py")]}
    world.write({".claude.json": {"mcpServers": {"tracker": server}}}, world.home)
    world.user_settings(permissions={"allow": ["mcp__tracker"]})
    load = call("ToolSearch", query="select:mcp__tracker__lookup_0,mcp__tracker__lookup_1")
    world.script(opus=[load, call("mcp__tracker__lookup_0"), call("mcp__tracker__lookup_1"), hand_in(PLAN)])
    result = world.run()
    assert (result.status, result.denials) == ("verified", ["mcp__tracker__lookup_1({})"])
    assert world.api.exchanges[1].bill.prompt < 12_000


def test_a_change_during_planning_is_reported_and_kept(world):
    def meanwhile(request):
        world.write({"notes.txt": "mine"})
        return hand_in(PLAN)(request)

    world.script(opus=[meanwhile])
    result = world.run()
    assert ([finding.code for finding in result.findings], result.changed) == (["tree-changed"], ["app.txt"])


@pytest.mark.parametrize("permissions", ["edits", "bypass"])
def test_what_the_snapshot_does_not_hold_is_never_removed_unasked(world, permissions):
    world.write({"build/data.bin": "precious"})
    attempts = [bash("rm .env"), bash("rm -rf build"), write(".env", "gone"), bash("echo > .env"), bash("rm -rf .git")]
    world.script(haiku=[PASS, *attempts, FIX])
    result = world.handoff(permissions=permissions, allow=["Bash(rm *)"])
    assert (result.status, len(result.denials)) == ("verified", 5)
    assert (world.read(".env"), world.read("build/data.bin")) == ("SECRET=1\n", "precious")


def test_unattended_only_checks_and_allowed_commands_run(world):
    world.write({"tool.sh": '#!/bin/sh\ntouch "ran-$1"\n'})
    (world.repo / "tool.sh").chmod(0o755)
    calls = [
        f"{SCRIPT} check more 2>&1 | tail -3",
        f"{SCRIPT} allowed",
        f"{SCRIPT} other",
        f"{SCRIPT} check; {SCRIPT} chained",
    ]
    world.script(haiku=[PASS, *map(bash, calls), write("../outside.txt", "x"), FIX])
    result = world.handoff(verify=[f"{SCRIPT} check"], allow=[f"Bash({SCRIPT} allowed)"])
    assert sorted(path.name for path in world.repo.glob("ran-*")) == ["ran-allowed", "ran-check"]
    assert len(result.denials) == 3 and not (world.repo.parent / "outside.txt").exists()


def test_a_person_is_asked_and_told_why(world):
    world.script(haiku=[PASS, bash("rm .env"), FIX])
    person = Person(permit=[True])
    assert world.handoff(user=person).denials == []
    assert "undo" in person.asked[0][2] and not (world.repo / ".env").exists()


@pytest.mark.parametrize(
    ("options", "status"),
    [
        ({"yes": True}, "unverified"),
        ({"yes": True, "allow": ["Bash(grep *)"]}, "verified"),
        ({"approve": lambda proposal: proposal.commands == (CHECK,) and Go()}, "verified"),
    ],
)
def test_a_plans_own_commands_need_a_person_or_a_rule(world, options, status):
    world.script(opus=[hand_in(f"{PLAN}\n## Verification\n```sh\n{CHECK}\n```\n")])
    result = world.run(verify=[], **options)
    assert (result.status, len(result.checks)) == (status, status == "verified")


def test_trust_is_asked_once_and_again_when_something_changes(world):
    hook = {"SessionStart": [{"hooks": [{"type": "command", "command": "touch ../hook-ran"}]}]}
    world.write({".claude/settings.json": {"hooks": hook}})
    world.script()
    refused = world.handoff()
    assert (refused.status, refused.run, world.api.exchanges) == ("invalid", None, [])
    assert "touch ../hook-ran" in refused.error
    assert world.cli("doctor").returncode == 0 and not (world.repo.parent / "hook-ran").exists()

    assert world.handoff(user=Person(trust=[True])).status == "verified"
    assert (world.repo.parent / "hook-ran").exists()
    assert world.handoff("- [x] Done\n").status == "nothing_to_do"
    world.write({".claude/settings.json": {"hooks": hook, "env": {"X": "1"}}})
    assert world.handoff("- [x] Done\n").status == "invalid"
    assert world.handoff("- [x] Done\n", trust=True).status == "nothing_to_do"


@pytest.mark.parametrize("task", ["/clear the cache, see @{secret}", "--force is ignored; -y too"])
def test_a_task_reaches_the_model_as_typed(world, task):
    world.write({"secret.txt": "do-not-inline"}, world.home)
    world.script()
    task = task.format(secret=world.home / "secret.txt")
    assert world.cli("plan", task).returncode == 0
    assert task in world.to(OPUS)[0].text and "do-not-inline" not in world.to(OPUS)[0].text
    assert world.to(HAIKU) == []


@pytest.mark.parametrize("via", ["switch", "handoff"])
def test_auto_mode_without_its_classifier_falls_back_on_asking(world, via):
    world.script(haiku=[*[PASS] * (via == "handoff"), bash("rm .env"), FIX])
    result = world.run(permissions="auto", via=via)
    assert (result.status, world.read(".env")) == ("verified", "SECRET=1\n")


def test_the_users_deny_rules_hold_and_show_on_the_receipt(world):
    world.user_settings(permissions={"deny": ["Bash(touch *)"]})
    world.script(haiku=[PASS, bash("touch no.txt"), FIX])
    result = world.handoff(permissions="bypass")
    assert (result.denials, result.changed) == (["Bash(touch no.txt)"], ["app.txt"])


def test_an_ignored_file_that_the_run_made_is_still_its_own_on_a_retry(world):
    world.write({"build/old.txt": "mine"})
    world.script(haiku=[PASS, step(1, "build/new.txt", "1"), say("Done."), write("build/new.txt", "2"), FIX])
    result = world.handoff()
    assert (result.status, result.denials, world.read("build/new.txt")) == ("verified", [], "2")
