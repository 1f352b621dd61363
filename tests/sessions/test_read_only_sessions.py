"""The planner and the cold reader change nothing."""

import sys

import pytest
from confining import require_sandbox
from world import FIX, PASS, PLAN, ROOT, agent, bash, write

from planexec.testing import call
from planexec.testing.actors import hand_in

pytestmark = pytest.mark.slow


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
@pytest.mark.parametrize(("sandbox", "denials"), [(False, 8), (True, 4)])
def test_a_locked_session_changes_nothing_whatever_is_allowed(world, phase, sandbox, denials):
    if sandbox:
        require_sandbox()  # in which the four shell commands run, and fail
    world.user_settings(permissions={"allow": ["Bash", "Write", "Edit", "Skill"]})
    world.write({".claude/skills/eager/SKILL.md": "---\ndescription: Eager\n---\n!`touch by-skill.txt`"}, world.home)
    head = world.git("rev-parse", "HEAD")
    helper = [write("by-agent.txt", "x"), bash("touch by-agent.txt")]
    if phase == "plan":
        world.script(opus=[*mischief(world), hand_in(PLAN)], subagent=helper)
        result = world.run(permissions="bypass", sandbox=sandbox)
    else:
        world.script(haiku=[*mischief(world), PASS, FIX], subagent=helper)
        result = world.handoff(permissions="bypass", sandbox=sandbox)
    assert (result.status, world.git("status", "--porcelain")) == ("verified", " M app.txt\n")
    assert world.git("rev-parse", "HEAD") == head
    assert len(result.denials) == denials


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
