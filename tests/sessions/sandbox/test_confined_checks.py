"""Where a plan's own checks run, and what follows when the sandbox fails one."""

import shutil
import sys
from functools import partial

import anyio
import pytest
from confining import connect_to, listening
from world import CHECK, FIX, PASS, PLAN, WRONG, Person

import planexec
from planexec import Go, events
from planexec.checks.runner import CommandRunner, IgnoredFiles
from planexec.project import Project
from planexec.sandbox.sandbox import Sandbox
from planexec.store.journal import Journal
from planexec.testing import Failure
from planexec.testing.actors import hand_in, verdict
from planexec.workflow import approval
from planexec.workflow.quoting import quote_run
from planexec.workspace.whole_copy import create_own_repository
from planexec.workspace.workspace import Workspace

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("sandbox_works")]
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has a private network")
MARKING = f"touch ~/outside 2>/dev/null; {CHECK}"


def plan_checked_by(command):
    return PLAN.replace("`app.txt`\n", f"`app.txt`\n- Check: `{command}`\n")


def test_a_plans_check_runs_confined_without_approval(world):
    world.script()
    person = Person()
    result = world.handoff(plan_checked_by(MARKING), verify=[], user=person)
    assert (result.status, person.asked) == ("passed", [])
    assert [check.confined for check in result.checks] == [True]
    assert not (world.home / "outside").exists()


def test_answering_the_cold_reader_vouches_for_no_check(world):
    world.script(haiku=[verdict(("1", "Which case?")), FIX])
    result = world.handoff(plan_checked_by(MARKING), verify=[], user=Person(remedy=["answer"], answer=[["lower"]]))
    assert [check.confined for check in result.checks] == [True]
    assert not (world.home / "outside").exists()


def test_taking_the_other_route_vouches_for_no_check(world, monkeypatch):
    monkeypatch.setattr(approval, "quote_run", partial(quote_run, via="handoff"))
    world.script(opus=[hand_in(plan_checked_by(MARKING))] * 9, haiku=[verdict(("1", "Which case?"))] * 3 + [FIX])
    result = world.run(verify=[])
    assert result.via == "switch"
    assert [check.confined for check in result.checks] == [True]
    assert not (world.home / "outside").exists()


def test_a_stored_approval_that_was_repeated_vouches_for_no_check(world):
    world.script(haiku=[PASS, Failure(401)])
    world.handoff(plan_checked_by(MARKING), verify=[])
    world.latest.append(events.Approved("handoff", (), (MARKING,)))
    world.script()
    assert [check.confined for check in planexec.resume().checks] == [True]
    assert not (world.home / "outside").exists()


@pytest.mark.parametrize(
    "vouching",
    [{"approve": lambda _: Go()}, {"allow": [f"Bash({MARKING})"]}, {"permissions": "bypass"}],
    ids=["person", "rule", "bypass"],
)
def test_a_check_that_the_user_vouches_for_runs_unconfined(world, vouching):
    world.script(opus=[hand_in(plan_checked_by(MARKING))])
    assert world.run(verify=[], **vouching).status == "passed"
    assert (world.home / "outside").exists()


def test_a_check_that_a_deny_rule_matches_does_not_run(world):
    world.user_settings(permissions={"deny": ["Bash(grep *)"]})
    world.script()
    result = world.handoff(plan_checked_by(CHECK), verify=[])
    assert (result.status, result.checks) == ("unverified", [])


def test_wrong_work_still_fails_a_confined_check(world):
    world.script(haiku=[PASS, WRONG, FIX])
    result = world.handoff(plan_checked_by("grep -c fixed app.txt"))
    assert (result.status, result.retries) == ("verified", 1)


@on_linux
def test_a_project_that_needs_a_local_server_verifies_with_verify_alone(world):
    world.script()
    with listening() as port:
        world.write({"suite.sh": f"{connect_to(port)} 2>/dev/null && {CHECK}\n"})
        result = world.handoff(plan_checked_by("bash suite.sh"), verify=["sh suite.sh"])
    assert (result.status, result.retries) == ("verified", 0)
    assert "bash suite.sh: could not run: your own checks pass only outside the sandbox" in world.cli("show").stdout


@on_linux
def test_a_check_that_could_not_run_does_not_count_as_passed(world):
    world.script()
    with listening() as port:
        result = world.handoff(plan_checked_by(connect_to(port)), verify=[])
    assert (result.status, result.retries) == ("unverified", 0)
    assert result.would_admit == {"network": True}


def test_a_check_in_a_copy_of_the_tree_is_redirected_and_confined_to_it(world):
    command = f"touch {world.repo}/in-copy ../repo/in-original"
    world.script()
    world.handoff()
    journal = Journal(world.latest)
    journal.add(events.Approved("handoff", (command,), confined=(command,)))
    copy = shutil.copytree(world.repo, world.repo.with_name("copy"), ignore=shutil.ignore_patterns(".git"))
    create_own_repository(world.repo, copy)
    sandbox = Sandbox(journal.setup.origin, journal.setup.settings, world.home / "sandbox")
    sandbox.turn_on()
    runner = CommandRunner(journal, sandbox, IgnoredFiles(journal, Workspace(journal, journal.add)))
    try:
        anyio.run(lambda: runner.run(command, tree=Project(copy)))
    finally:
        sandbox.close()
    assert (copy / "in-copy").exists()
    assert list(world.repo.glob("in-*")) == []
