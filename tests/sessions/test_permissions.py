"""What is asked or denied where no sandbox confines the executor."""

import pytest
from world import CHECK, FIX, PASS, PLAN, Person, bash, step, write

from planexec import Go
from planexec.testing import say
from planexec.testing.actors import hand_in

SCRIPT = "./tool.sh"


@pytest.mark.parametrize(("permissions", "sandbox"), [("edits", False), ("bypass", True)])
def test_what_the_snapshot_does_not_hold_is_never_removed_unasked(world, permissions, sandbox):
    world.write({"build/data.key": "precious"})
    attempts = [bash("rm .env"), bash("rm -rf build"), write(".env", "gone"), bash("echo > .env"), bash("rm -rf .git")]
    world.script(haiku=[PASS, *attempts, FIX])
    result = world.handoff(permissions=permissions, allow=["Bash(rm *)"], sandbox=sandbox)
    assert (result.status, len(result.denials)) == ("verified", 5)
    assert (world.read(".env"), world.read("build/data.key")) == ("SECRET=1\n", "precious")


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
    result = world.handoff(verify=[f"{SCRIPT} check"], allow=[f"Bash({SCRIPT} allowed)"], sandbox=False)
    assert sorted(path.name for path in world.repo.glob("ran-*")) == ["ran-allowed", "ran-check"]
    assert len(result.denials) == 3
    assert not (world.repo.parent / "outside.txt").exists()


def test_a_person_is_asked_and_told_why(world):
    world.script(haiku=[PASS, bash("rm .env"), FIX])
    person = Person(permit=[True])
    assert world.handoff(user=person, sandbox=False).denials == []
    assert "undo" in person.asked[0][2]
    assert not (world.repo / ".env").exists()


@pytest.mark.parametrize(
    ("options", "status"),
    [
        ({"yes": True}, "unverified"),
        ({"yes": True, "allow": ["Bash(grep *)"]}, "passed"),
        ({"approve": lambda proposal: proposal.commands == (CHECK,) and Go()}, "passed"),
    ],
)
def test_a_plans_own_commands_need_a_person_or_a_rule(world, options, status):
    world.script(opus=[hand_in(f"{PLAN}\n## Verification\n```sh\n{CHECK}\n```\n")])
    result = world.run(verify=[], sandbox=False, **options)
    assert (result.status, len(result.checks)) == (status, status == "passed")


@pytest.mark.parametrize("via", ["switch", "handoff"])
def test_auto_mode_without_its_classifier_falls_back_on_asking(world, via):
    world.script(haiku=[*[PASS] * (via == "handoff"), bash("rm .env"), FIX])
    result = world.run(permissions="auto", via=via, sandbox=False)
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
