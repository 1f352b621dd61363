"""Each step is reported, checked, and retried or escalated on its own."""

import pytest
from stepwise import (
    ONE,
    OPTIONS,
    PLAN,
    RIGHT,
    THREE,
    TWO,
    WRONG_TWO,
    bad_at_two,
    check_of,
    good,
    headed_plan,
    tries,
)
from world import HAIKU, OPUS, PASS, SONNET, bash, step, worker, write

from planexec import events
from planexec.testing import say
from planexec.testing.actors import hand_in, report, together


@pytest.mark.parametrize("via", ["switch", "handoff"])
def test_only_the_hard_step_goes_to_the_stronger_model(world, via):
    world.script(opus=[hand_in(PLAN)], haiku=bad_at_two(), sonnet=good())
    result = world.run(via=via, escalate=["sonnet"], **OPTIONS)

    assert result.status == "verified"
    assert [(step.model, step.tries) for step in result.step_results] == [(HAIKU, 1), (SONNET, 4), (HAIKU, 1)]
    assert len(world.to(SONNET)) == 1
    assert result.usd == pytest.approx(world.api.usd, rel=0.001)
    executing = sum(phase.usd for phase in result.phases if phase.phase == "execute")
    assert sum(step.usd for step in result.step_results) == pytest.approx(executing)


def test_the_stronger_models_turn_ends_with_its_step(world):
    eager = together(TWO, write("three.txt", "by sonnet\n"), report(3))
    world.script(haiku=[PASS, ONE, WRONG_TWO, THREE], sonnet=[eager])
    result = world.handoff(PLAN, retries=0, escalate=["sonnet"], **OPTIONS)

    assert tries(result) == [(1, "haiku"), (2, "haiku"), (2, "sonnet"), (3, "haiku")]
    assert world.read("three.txt") == "three\n"
    assert result.denials == []
    assert "STEP 3" not in world.to(SONNET)[0].text


def test_a_retry_stays_in_its_session_and_the_last_one_starts_afresh(world):
    litter = together(write("litter.txt", "left behind\n"), WRONG_TWO)
    world.script(haiku=[PASS, ONE, litter, report(2), TWO, THREE])
    result = world.handoff(PLAN, **OPTIONS)

    first, retry, restart = world.to(HAIKU)[2:5]
    assert f"`{check_of(2)}` failed" in retry.latest
    assert retry.session == first.session
    assert restart.session != first.session
    assert f"`{check_of(2)}` failed" in restart.text
    assert (result.status, result.changed) == ("verified", ["one.txt", "three.txt", "two.txt"])
    assert not (world.repo / "litter.txt").exists()


def test_a_discarded_try_and_each_step_can_be_seen(world):
    world.script(haiku=[PASS, ONE, WRONG_TWO, step(2, *RIGHT[2], note="Spelt out."), THREE, say("All three exist.")])
    done = world.handoff(PLAN, retries=1, **OPTIONS)

    assert "+wrong" in world.cli("show", "--diff", "--try", "2").stdout
    assert (world.repo / done.attempts[1].copies / "two.txt").read_text() == "wrong\n"
    second = world.cli("show", "--diff", "--step", "2").stdout
    assert [line for line in second.splitlines() if line.startswith("+")] == ["+++ b/two.txt", "+two"]
    receipt = world.cli("show", "--full").stdout
    assert "Spelt out." in receipt
    assert "All three exist." in receipt
    assert "--diff --try 2" in receipt
    assert "did not get to report a step 9" in world.cli("show", "--diff", "--step", "9").stderr


FORMATS = {
    "headings": "".join(f"## Task {n}: Part {n}\nDo it.\n" for n in range(1, 6)),
    "numbered list": "".join(f"{n}. Do part {n}\n" for n in range(1, 6)),
    "boxes": "".join(f"- [ ] Do part {n}\n" for n in range(1, 6)),
    "todos": "---\ntodos:\n" + "".join(f"- content: Part {n}\n  status: pending\n" for n in range(1, 6)) + "---\n# P\n",
}


@pytest.mark.parametrize("plan", FORMATS.values(), ids=FORMATS)
def test_one_of_four_selected_steps_is_not_success(world, plan):
    claim = say("STEP 3 DONE\nSTEP 4 DONE\nSTEP 5 DONE")
    world.script(haiku=[PASS, step(2, "app.txt", "fixed\n"), claim, claim])
    result = world.handoff(plan, steps="2-5", retries=0)
    assert (result.exit_code, result.steps_done) == (1, [2])
    assert "Step 3 was not reported" in result.error


def test_ticked_and_unselected_steps_are_left_alone(world):
    plan = "- [x] Create `one.txt`\n- [ ] Modify `app.txt`\n- [ ] Create `three.txt`\n"
    world.script(haiku=[PASS, report(3), step(2, "app.txt", "fixed\n")])
    result = world.handoff(plan, steps="1-2")

    assert (result.status, result.steps_done, result.untouched) == ("verified", [1, 2], [])
    listed = [line for line in world.to(HAIKU)[1].latest.splitlines() if line.startswith("- STEP")]
    assert listed == ["- STEP 2: Modify `app.txt`"]
    assert "cannot be reported now" in world.to(HAIKU)[2].latest


def test_a_model_that_forgets_to_report_is_reminded_at_no_cost_in_tries(world):
    world.script(haiku=[PASS, write("app.txt", "fixed\n"), say("Done."), report(1)])
    result = world.handoff(retries=0)
    assert (result.status, result.retries) == ("verified", 0)


def test_a_model_that_keeps_reporting_the_wrong_step_is_stopped(world):
    world.script(haiku=[PASS, *[report(7)] * 50])
    result = world.handoff(retries=0)
    assert (result.status, len(world.to(HAIKU))) == ("failed", 5)


def test_steps_may_be_reported_out_of_turn(world):
    world.script(haiku=[PASS, THREE, ONE, TWO])
    result = world.handoff(PLAN, retries=0, **OPTIONS)
    assert (result.status, result.steps_done) == ("verified", [3, 1, 2])
    assert all(step.usd > 0 for step in result.step_results)


def test_calls_made_in_the_belief_that_a_step_would_pass_do_not_run(world):
    world.script(haiku=[PASS, ONE, together(WRONG_TWO, THREE), say("I give up."), say("Really.")])
    result = world.handoff(PLAN, retries=0, **OPTIONS)
    assert (result.status, result.changed, result.denials) == ("failed", ["one.txt", "two.txt"], [])


def test_steps_reported_with_no_edit_between_them_are_escalated_as_one(world):
    both = together(write(*RIGHT[1]), write("two.txt", "wrong\n"), report(1), report(2))
    world.script(haiku=[PASS, both, THREE], sonnet=good())
    result = world.handoff(PLAN, retries=0, escalate=["sonnet"], **OPTIONS)

    assert result.status == "verified"
    assert tries(result) == [(1, "haiku"), (2, "haiku"), (1, "sonnet"), (2, "sonnet"), (3, "haiku")]
    assert "+one" not in world.to(SONNET)[0].text


def test_not_needed_cannot_excuse_a_failing_check(world):
    world.script(haiku=[PASS, ONE, report(2, "not_needed")])
    result = world.handoff(PLAN, retries=0, **OPTIONS)
    assert (result.status, result.steps_done) == ("failed", [1])


@pytest.mark.parametrize(
    "first_step",
    ["Run: `sh t.sh`\n\nExpected: FAIL\n", "- Check: `! sh t.sh`\n"],
    ids=["a command that is expected to fail", "a negated check"],
)
def test_a_first_step_that_writes_a_failing_test_is_not_held_back(world, first_step):
    plan = f"### Task 1: Test\n- Create: `t.sh`\n{first_step}\n### Task 2: Mend\n- Modify: `app.txt`\n"
    world.script(haiku=worker({1: ("t.sh", "grep -q fixed app.txt\n"), 2: ("app.txt", "fixed\n")}))
    result = world.handoff(plan, verify=["sh t.sh"], allow=["Bash(! sh t.sh)"], retries=0)
    assert (result.status, result.retries) == ("verified", 0)


def test_a_later_step_that_breaks_an_earlier_one_is_caught(world):
    breaking = together(bash("rm one.txt"), THREE)
    world.script(haiku=[PASS, ONE, TWO, breaking])
    result = world.handoff(PLAN, retries=0, **OPTIONS)
    assert result.status == "failed"
    assert check_of(1) in result.error


@pytest.mark.parametrize(
    ("plan", "outcome"),
    [(PLAN, "done"), (headed_plan(dict.fromkeys(RIGHT)), "not_needed")],
    ids=["shown by its checks", "by the executor's word"],
)
def test_a_plan_that_is_carried_out_already_is_nothing_to_do(world, plan, outcome):
    world.write(dict(RIGHT.values()))
    world.script(haiku=[PASS, *(report(number, outcome) for number in RIGHT)])
    result = world.handoff(plan, escalate=["sonnet"], **OPTIONS)
    assert (result.status, set(world.models)) == ("nothing_to_do", {HAIKU})


def test_our_own_plan_handed_off_after_its_run_is_nothing_to_do(world):
    world.script(opus=[hand_in(PLAN)], haiku=good())
    plan = world.run(**OPTIONS).plan
    code, again = world.json("handoff", plan, "--exec", "haiku", "--allow", "Bash(grep *)")
    assert (code, again["status"], world.models.count(OPUS)) == (0, "nothing_to_do", 1)


def test_a_check_may_take_longer_than_the_users_limit_on_tools(world):
    world.user_settings(env={"MCP_TOOL_TIMEOUT": "1000", "CLAUDE_CODE_SDK_MCP_TOOL_IDLE_TIMEOUT": "1000"})
    world.script(haiku=good())
    plan = headed_plan({1: "sleep 3 && grep -q one one.txt"})
    result = world.handoff(plan, allow=["Bash(sleep *)", "Bash(grep *)"], verify=[], steps="1", stall_timeout=2)
    assert result.status == "passed"
    assert "Accepted" in world.to(HAIKU)[2].latest


def test_the_live_view_shows_each_step(world):
    world.write({"plan.md": PLAN}, world.home)
    world.script(haiku=bad_at_two(), sonnet=good())
    flags = ("--exec", "haiku", "--escalate", "sonnet", "--retries", "0", "--allow", "Bash(grep *)")
    log = world.cli("handoff", str(world.home / "plan.md"), *flags).stderr
    assert "▸ Write two (step 2)" in log
    assert f"Giving step 2 to {SONNET}" in log
    assert "Took back two.txt" in log
    assert "✓ Write three (3/3)" in log


def test_a_step_is_done_only_once_its_check_has_passed(world):
    world.script(haiku=good())
    world.handoff(PLAN, steps="1", **OPTIONS)
    kinds = [type(event) for event in world.events if isinstance(event, events.Checked | events.StepDone)]
    assert kinds == [events.Checked, events.Checked, events.StepDone, events.Checked]
