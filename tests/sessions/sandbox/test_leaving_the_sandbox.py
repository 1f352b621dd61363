"""The ways out of the sandbox, each of which goes through the user."""

import pytest
from confining import execute, output_of, unconfined
from world import CHECK, HAIKU, PLAN, Person

from planexec import Allow, Refuse, events

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("sandbox_works")]


class Deciding(Person):
    async def permit_unconfined(self, command, reason, rules):
        return self._next("leave", command, reason, rules)


@pytest.fixture
def tool(world):
    """A script that leaves a mark in the home folder, which it can do only unconfined."""
    world.write({"tool.sh": '#!/bin/sh\nfor name; do :; done\ntouch ~/"ran-$name"\n'})
    (world.repo / "tool.sh").chmod(0o755)
    return "./tool.sh"


def marks(world):
    return sorted(path.name.removeprefix("ran-") for path in world.home.glob("ran-*"))


def test_only_the_checks_and_what_a_rule_covers_run_unconfined(world, tool):
    commands = [
        f"{tool} check more | tail -3",
        f"{tool} allowed | tail",
        f"{tool} other",
        f"{tool} check; {tool} chained",
    ]
    execute(world, *commands, verify=[f"{tool} check"], allow=[f"Bash({tool} allowed)"])
    assert marks(world) == ["allowed", "check", "more"]


def test_a_make_target_added_to_the_check_is_confined(world):
    world.write({"Makefile": f"test:\n\t-{CHECK}\nclean:\n\trm .env\n"})
    execute(world, "make test clean", verify=["make test"])
    assert world.read(".env") == "SECRET=1\n"


def test_bypass_leaves_the_executor_unconfined(world, tool):
    execute(world, f"{tool} free", permissions="bypass")
    assert marks(world) == ["free"]


def test_unattended_the_receipt_says_what_was_blocked_and_what_would_admit_it(world, tool):
    (world.home / "out").mkdir()
    execute(world, "touch ~/out/a", "git add -A", unconfined(f"{tool} deploy now"), allow=["Bash(make *)"])
    assert "The sandbox stopped this command from writing ~/out/a" in world.to(HAIKU)[-1].text
    receipt = world.cli("show").stdout
    assert "Blocked   touch ~/out/a: writing ~/out/a" in receipt
    assert f"Denied    Bash({tool} deploy now)" in receipt
    assert 'To admit  writable = ["~/out"]' in receipt
    assert f'To admit  allow = ["Bash(make *)", "Bash({tool} deploy *)"]' in receipt
    assert marks(world) == []


def test_allowing_once_holds_for_that_call_alone(world, tool):
    person = Deciding(leave=[Allow()])
    execute(world, unconfined(f"{tool} deploy one"), f"{tool} deploy two", user=person)
    assert marks(world) == ["one"]
    assert "run it again with dangerouslyDisableSandbox" in world.to(HAIKU)[-1].text


def test_allowing_for_the_run_holds_for_commands_like_it(world, tool):
    person = Deciding(leave=[Allow(for_run=True)])
    execute(world, unconfined(f"{tool} deploy one"), f"{tool} deploy two", f"{tool} other three", user=person)
    assert marks(world) == ["one", "two"]


def test_the_reason_for_a_refusal_reaches_the_model(world, tool):
    execute(world, unconfined(f"{tool} deploy"), user=Deciding(leave=[Refuse("We deploy on Mondays.")]))
    assert "We deploy on Mondays." in output_of(world, f"{tool} deploy")
    assert marks(world) == []


def test_the_person_is_told_what_undo_could_not_bring_back(world):
    person = Person(permit=[True])
    execute(world, unconfined("rm .env"), user=person)
    [(_, _, reason)] = person.asked
    assert ".env, which `undo` could not bring back" in reason
    assert not (world.repo / ".env").exists()


def test_deny_and_ask_rules_hold_inside_and_outside(world, tool):
    world.user_settings(permissions={"deny": [f"Bash({tool} denied)"], "ask": ["Bash(touch asked)"]})
    person = Deciding(leave=[Refuse()])
    calls = [f"{tool} denied", unconfined(f"{tool} denied"), "touch asked"]
    result = execute(world, *calls, user=person, allow=[f"Bash({tool} *)"])
    assert [command for _, command, _, _ in person.asked] == ["touch asked"]
    assert (marks(world), result.changed) == ([], ["app.txt"])


def test_a_plan_that_installs_packages_gets_a_hint_before_it_runs(world):
    world.script()
    world.handoff(f"{PLAN}\nFirst run `npm install left-pad`.\n")
    [note] = world.saw(events.Noted)
    assert '`network = true` (or --network), or `allow = ["Bash(npm install *)"]`' in note.finding.message
    assert world.events.index(note) < world.events.index(world.saw(events.Spent)[0])
