"""`verified` takes a check that fails without the change."""

import signal

from shop import HOLLOW, HONEST, PLAN, SUITE, doing, hand_off, open_shop, reasons, writing
from stepwise import ONE, TWO, UNCHECKED_PLAN
from stepwise import PLAN as COUNTING_PLAN
from world import CHECK, FIX, HAIKU, PASS, bash, wait_for

import planexec
from planexec import events
from planexec.testing import Failure, say
from planexec.testing.actors import report

DONE = say("Done.")


def test_the_receipt_the_page_and_the_json_name_the_evidence(world):
    result = hand_off(world, HONEST)
    assert result.status == "verified"
    assert f"Evidence  {SUITE}: failed (exit 1) without the change" in world.cli("show", "--full").stdout
    assert world.json("show")[1]["evidence"]["command"] == SUITE
    world.cli("show", "--html", "run.html")
    assert "AssertionError" in world.read("run.html")


def test_hollow_tests_are_sent_back_even_with_no_retries(world):
    result = hand_off(world, HOLLOW, DONE, writing(HONEST))
    assert "tests/test_tax.py pass on the old code too" in world.to(HAIKU)[3].latest
    assert result.status == "verified"


def test_hollow_tests_are_sent_back_once_even_across_a_resume(world):
    assert hand_off(world, HOLLOW, DONE, Failure(401)).status == "api_error"
    result = planexec.resume(on_event=world.events.append)
    assert (result.status, result.exit_code, reasons(result)) == ("passed", 0, ["new_tests_pass"])
    assert len(world.saw(events.EvidenceAsked)) == 1


def test_require_fails_a_run_that_only_passed_until_it_is_lowered(world):
    result = hand_off(world, HOLLOW, require="verified")
    assert (result.status, result.exit_code) == ("failed", 1)
    assert "pass on the old code too" in result.error
    assert planexec.resume(require="passed").status == "passed"


def test_require_fails_a_run_with_no_check(world):
    assert "there was no check to run" in hand_off(world, HONEST, verify=[], require="passed").error


def test_a_requirement_that_cannot_be_met_is_refused_before_anything_is_spent(world):
    result = hand_off(world, HONEST, require="verified", evidence=False)
    assert (result.status, world.models) == ("invalid", [])


def test_with_evidence_off_nothing_runs_in_a_copy_until_it_is_turned_on(world):
    result = hand_off(world, HONEST, evidence=False)
    assert (result.status, reasons(result)) == ("passed", ["evidence_off"])
    assert "Evidence" not in [used.tool for used in world.saw(events.ToolUsed)]
    assert planexec.resume(evidence=True).status == "verified"


def test_a_kill_during_a_further_tree_leaves_the_users_tree_as_the_executor_left_it(world):
    open_shop(world)
    marker = world.home / "on-old-code"
    stall = f"test -e tests/test_tax.py && ! grep -q 2 shop.py && mkdir {marker} && sleep 60"
    world.write({"plan.md": PLAN}, world.home)
    world.script(haiku=[PASS, doing(HONEST)])
    process = world.spawn("handoff", str(world.home / "plan.md"), "--exec", "haiku", "--verify", f"{stall}; {SUITE}")
    wait_for(marker.exists)
    process.send_signal(signal.SIGKILL)
    process.communicate()

    assert {name: world.read(name) for name in HONEST} == HONEST
    assert planexec.resume().status == "verified"


def test_a_planned_file_that_the_user_deleted_is_no_work(world):
    world.script(haiku=[PASS, ONE, TWO, Failure(401)])
    unchecked = COUNTING_PLAN.replace("- Check:", "- Not:")
    world.handoff(unchecked, verify=["test -e two.txt"], retries=0)
    (world.repo / "one.txt").unlink()
    world.script(haiku=[report(3, "not_needed")])
    assert "left untouched: one.txt" in planexec.resume().error


def test_a_step_whose_work_the_user_deleted_is_not_verified(world):
    world.script(haiku=[PASS, ONE, TWO, Failure(401), report(3, "not_needed")])
    world.handoff(f"{UNCHECKED_PLAN}\nIt goes in `two.txt`.\n", verify=["test -e two.txt"], retries=0)
    (world.repo / "one.txt").unlink()
    result = planexec.resume()
    assert result.status == "passed"
    assert "taken_back" in reasons(result)


def test_a_new_test_that_is_named_as_a_module_needs_no_judge(world):
    open_shop(world)
    world.script(haiku=[PASS, doing(HONEST)])
    check = SUITE.replace("discover -s tests", "tests.test_tax")
    result = world.handoff(f"{PLAN}- Check: `{check}`\n", verify=[])
    assert (result.status, result.changed_tests) == ("verified", None)


def test_a_pass_does_not_outlast_a_command_that_changes_an_ignored_file(world):
    world.write({"build/setting": "ok\n"})
    check = f"{CHECK} && grep -q ok build/setting"
    plan = f"### Step 1: Mend\n- Modify: `app.txt`\n- Check: `{check}`\n\n### Step 2: Tidy up\n"
    world.script(haiku=[PASS, FIX, bash("echo bad > build/setting"), report(2), DONE])
    assert world.handoff(plan, verify=[check], retries=0, permissions="bypass").status == "failed"
