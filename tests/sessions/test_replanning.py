"""When the plan is what is wrong."""

import pytest
from stepwise import (
    ONE,
    OPTIONS,
    PLAN,
    RIGHT,
    THREE,
    TWO,
    bad_at_two,
    check_of,
    good,
    headed_plan,
    tries,
)
from world import HAIKU, OPUS, PASS, Person, step

import planexec
from planexec import Go, Save
from planexec.testing import say
from planexec.testing.actors import hand_in, report

pytestmark = pytest.mark.slow

BLOCKED = report(2, "blocked", "There is no numerals module.")
CLARIFIED = PLAN.replace("- Create: `two.txt`", "Spell it out.\n- Create: `two.txt`")
WITHOUT_TWO = PLAN.replace(f"### 2. Write two\n- Create: `two.txt`\n- Check: `{check_of(2)}`\n", "")
MISTYPED = headed_plan({2: "grpe -q two two.txt"})
WITH_MISTYPED = OPTIONS | {"allow": ["Bash(grep *)", "Bash(grpe *)"]}


def test_a_blocked_step_goes_back_to_the_planner_and_not_up_the_ladder(world):
    world.script(opus=[hand_in(PLAN), hand_in(CLARIFIED)], haiku=[ONE, BLOCKED, TWO, THREE])
    result = world.run(escalate=["sonnet"], **OPTIONS)

    assert (result.status, set(world.models)) == ("verified", {OPUS, HAIKU})
    asked = world.to(OPUS)[1].text
    assert "There is no numerals module." in asked
    assert "+one" in asked
    assert PLAN.strip() in asked
    assert "Spell it out." in world.to(HAIKU)[2].text
    assert tries(result) == [(1, "haiku"), (2, "haiku"), (2, "haiku"), (3, "haiku")]
    assert result.usd == pytest.approx(world.api.usd, rel=0.001)


def test_the_planner_may_say_that_the_work_is_wrong(world):
    world.script(opus=[hand_in(PLAN), say("It needs no module.")], haiku=[ONE, BLOCKED, TWO, THREE])
    assert world.run(**OPTIONS).status == "verified"
    retry = world.to(HAIKU)[2]
    assert "It needs no module." in retry.latest
    assert retry.session == world.to(HAIKU)[1].session


def test_the_planner_is_asked_twice_at_most_even_across_a_resume(world):
    world.script(opus=[hand_in(PLAN), say("Try again."), say("And again.")], haiku=[ONE, *[BLOCKED] * 9])
    assert world.run(retries=9, **OPTIONS).exit_code == 3
    assert planexec.resume().exit_code == 3
    assert len(world.to(OPUS)) == 3


def test_a_check_that_cannot_run_costs_no_retry_and_mending_it_unread_is_only_passed(world):
    world.script(opus=[hand_in(MISTYPED), hand_in(PLAN)], haiku=good())
    result = world.run(escalate=["sonnet"], **WITH_MISTYPED)
    assert "grpe is not on PATH" in world.to(OPUS)[1].text
    assert (result.status, result.exit_code, len(result.attempts)) == ("passed", 0, 4)
    assert "grpe -q two two.txt" in result.findings[-1].message


def test_a_check_that_no_model_passes_goes_to_the_planner_last(world):
    world.script(opus=[hand_in(PLAN), say("The file must say two.")], haiku=bad_at_two(), sonnet=bad_at_two())
    result = world.run(retries=0, escalate=["sonnet"], **OPTIONS)
    assert (result.status, world.models[-1]) == ("failed", OPUS)
    assert "The file must say two." in result.error


@pytest.mark.parametrize(
    ("approval", "status"),
    [({"yes": True}, "passed"), ({"approve": lambda _: Go()}, "verified")],
    ids=["unread", "read"],
)
def test_an_amendment_that_drops_a_step(world, approval, status):
    world.script(opus=[hand_in(PLAN), hand_in(WITHOUT_TWO)], haiku=[ONE, BLOCKED, step(2, *RIGHT[3])])
    result = world.run(**approval, **OPTIONS)
    assert (result.status, result.changed) == (status, ["one.txt", "three.txt"])


def test_an_amendment_waits_for_approval(world):
    world.script(opus=[hand_in(PLAN), hand_in(CLARIFIED)], haiku=[ONE, BLOCKED, TWO, THREE])
    person = Person(approve=[Go(), Save()])
    stopped = world.run(user=person, **OPTIONS)
    assert (stopped.exit_code, len(world.to(HAIKU))) == (3, 2)
    assert "Spell it out." in person.asked[1][1].text

    assert planexec.resume().exit_code == 3
    assert planexec.resume(yes=True).status == "verified"
    assert len(world.to(OPUS)) == 2


def test_a_handoff_has_no_planner_from_the_configuration(world):
    world.write({"planexec.toml": 'plan = "opus"\n'})
    world.script(haiku=[PASS, ONE, BLOCKED])
    result = world.handoff(PLAN, escalate=["sonnet"], **OPTIONS)
    assert (result.exit_code, set(world.models)) == (3, {HAIKU})
    assert "There is no numerals module." in result.questions[0].question
    assert f"planexec resume {result.run} --answer" in result.error


def test_a_handoff_has_the_planner_that_the_command_line_names(world):
    world.write({"plan.md": PLAN}, world.home)
    world.script(opus=[hand_in(CLARIFIED)], haiku=[PASS, ONE, BLOCKED, TWO, THREE])
    result = planexec.handoff(world.home / "plan.md", plan="opus", exec="haiku", **OPTIONS)
    assert result.status == "verified"
    assert (world.home / "plan.md").read_text() == PLAN


def stop_at_blocked_step(world):
    world.script(opus=[hand_in(CLARIFIED)], haiku=[PASS, ONE, BLOCKED, TWO, THREE])
    assert world.handoff(PLAN, retries=0, **OPTIONS).exit_code == 3


def test_resume_takes_an_answer(world):
    stop_at_blocked_step(world)
    result = planexec.resume(answer="Use plain words.")
    assert (result.status, result.questions) == ("verified", [])
    assert "Use plain words." in world.to(HAIKU)[3].latest


def test_resume_takes_an_edited_plan(world):
    stop_at_blocked_step(world)
    world.write({"plan.md": CLARIFIED}, world.home)
    result = planexec.resume()
    assert (result.status, [step.tries for step in result.step_results]) == ("verified", [1, 2, 1])
    assert "Spell it out." in world.to(HAIKU)[3].text


def test_resume_takes_a_planner(world):
    stop_at_blocked_step(world)
    assert planexec.resume(plan="opus").status == "verified"
    assert world.models[3] == OPUS


def test_the_person_at_the_terminal_is_asked(world):
    world.script(haiku=[PASS, ONE, BLOCKED, TWO, THREE])
    person = Person(remedy=["answer"], answer=[["Use plain words."]])
    assert world.handoff(PLAN, user=person, retries=0, **OPTIONS).status == "verified"
    assert "Use plain words." in world.to(HAIKU)[3].latest


def test_a_finished_step_that_is_amended_at_the_end_is_done_again(world):
    plan = "# Fix the app\n\nWrite the word fixed in `app.txt`.\n"
    amended = f"{plan}\nThen write `two.txt`, on which it depends.\n"
    first_round = [step(1, "app.txt", "fixed\n"), say("Done."), report(1, "blocked", "Something is missing.")]
    world.script(opus=[hand_in(plan), hand_in(amended)], haiku=[*first_round, step(1, *RIGHT[2])])
    result = world.run(verify=["grep fixed app.txt && test -e two.txt"])
    assert (result.status, [attempt.step for attempt in result.attempts]) == ("verified", [1, None, 1])
