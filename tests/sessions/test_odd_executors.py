"""Executors that do not keep to "edit, report, next"."""

import pytest
from stepwise import ONE, OPTIONS, PLAN, RIGHT, THREE, TWO, UNCHECKED_PLAN, WRONG_TWO, good, headed_plan, tries
from world import HAIKU, PASS, SONNET, agent, ask, step, write

import planexec
from planexec.testing import Failure, Reply, call, say
from planexec.testing.actors import REPORT, report, together

pytestmark = pytest.mark.slow


def test_a_step_that_is_blocked_after_the_last_report_stops_the_run(world):
    world.script(haiku=[PASS, ONE, TWO, THREE, report(2, "blocked", "It breaks the importer.")])
    result = world.handoff(PLAN, **OPTIONS)
    assert result.exit_code == 3
    assert "It breaks the importer." in result.error


def test_edits_after_the_last_report_outlive_a_restart_of_the_whole(world):
    late = together(report(3), write(*RIGHT[3]))
    world.script(haiku=[PASS, ONE, TWO, late, say("Done."), write("four.txt", "four\n")])
    result = world.handoff(UNCHECKED_PLAN, retries=1, verify=["test -e four.txt"])
    assert (result.status, result.changed) == ("passed", ["four.txt", "one.txt", "three.txt", "two.txt"])


def test_a_step_reported_before_its_edit_is_done_again_when_the_next_is_restarted(world):
    world.script(haiku=[PASS, report(1), write(*RIGHT[1]), WRONG_TWO, ONE, TWO, THREE])
    result = world.handoff(headed_plan({1: None}), retries=1, **OPTIONS)
    assert (result.status, [attempt.step for attempt in result.attempts]) == ("verified", [1, 2, 1, 2, 3])


def test_a_step_with_no_files_is_not_escalated_with_the_next(world):
    plan = headed_plan({1: None}).replace("- Create: `one.txt`", "Look around.")
    world.script(haiku=[PASS, report(1), WRONG_TWO, THREE], sonnet=good())
    result = world.handoff(plan, retries=0, escalate=["sonnet"], **OPTIONS)
    assert tries(result) == [(1, "haiku"), (2, "haiku"), (2, "sonnet"), (3, "haiku")]


def test_steps_that_are_restarted_as_one_may_be_reported_as_one_again(world):
    wrong = together(write(*RIGHT[1]), write("two.txt", "wrong\n"), report(1), report(2))
    right = together(write(*RIGHT[1]), write(*RIGHT[2]), report(1), report(2))
    world.script(haiku=[PASS, wrong, right, THREE])
    assert world.handoff(PLAN, retries=1, **OPTIONS).status == "verified"


def test_a_step_that_failed_out_of_turn_is_left_to_the_stronger_model(world):
    world.script(haiku=[PASS, step(3, "three.txt", "wrong\n"), ONE, TWO], sonnet=good())
    result = world.handoff(PLAN, retries=0, escalate=["sonnet"], **OPTIONS)

    assert tries(result) == [(3, "haiku"), (1, "haiku"), (2, "haiku"), (3, "sonnet")]
    assert "STEP 3" not in world.to(HAIKU)[2].text
    assert "not done yet" not in world.to(HAIKU)[2].text
    assert "not done yet" in world.to(SONNET)[0].text


def test_a_step_reported_twice_costs_no_try(world):
    world.script(haiku=[PASS, ONE, report(1), TWO, THREE, report(3)])
    result = world.handoff(PLAN, retries=0, **OPTIONS)
    assert (result.status, len(result.attempts)) == ("verified", 3)


@pytest.mark.parametrize(
    "arguments",
    [{}, {"step": "one", "outcome": "done"}, {"step": 1, "outcome": "finished"}, {"step": -1, "outcome": "done"}],
    ids=["none", "no number", "no such outcome", "no such step"],
)
def test_a_report_with_bad_arguments_counts_for_nothing(world, arguments):
    world.script(haiku=[PASS, write("app.txt", "fixed\n"), call(REPORT, **arguments)])
    assert "Step 1 was not reported" in world.handoff(retries=0).error


def test_a_subagent_cannot_report(world):
    delegating = agent("general-purpose", run_in_background=False)
    world.script(haiku=[PASS, write("app.txt", "fixed\n"), delegating], subagent=[report(1)])
    assert "Step 1 was not reported" in world.handoff(retries=0).error


def test_not_needed_does_not_outlast_the_steps_next_try(world):
    unchecked = headed_plan(dict.fromkeys(RIGHT))
    world.script(haiku=[PASS, report(1, "not_needed"), report(2, "blocked"), report(1), TWO, THREE])
    world.handoff(unchecked, retries=0, **OPTIONS)
    world.write({"plan.md": unchecked.replace("`one.txt`", "`one.txt`, which is needed")}, world.home)
    assert "left untouched: one.txt" in planexec.resume().error


def test_the_answer_to_a_question_at_the_end_outlasts_another_stop(world):
    world.script(haiku=[PASS, ONE, TWO, THREE, ask(), Failure(401), write("colour.txt", "blue\n")])
    assert world.handoff(PLAN, **OPTIONS).exit_code == 3
    assert planexec.resume(answer="Blue.").status == "api_error"

    result = planexec.resume()
    assert result.status == "verified"
    assert "colour.txt" in result.changed


def test_last_words_that_use_up_the_budget_do_not_keep_the_work_from_its_checks(world):
    world.script(haiku=[PASS, ONE, TWO, THREE, say("All three exist. " * 10_000)])
    result = world.handoff(PLAN, budget=0.01, **OPTIONS)
    assert result.usd > 0.01
    assert result.status == "verified"


def test_a_report_that_uses_up_the_budget_loses_no_work(world):
    wordy_report = Reply("Nearly there. " * 10_000, report(2).calls)
    world.script(haiku=[PASS, ONE, write(*RIGHT[2]), wordy_report])
    assert world.handoff(PLAN, budget=0.01, **OPTIONS).status == "over_budget"

    world.script(haiku=good())
    result = planexec.resume(budget=1)
    assert (result.status, [step.tries for step in result.step_results]) == ("verified", [1, 1, 1])
