"""Progress lasts: ticks in the plan, a second handoff, and edits to the plan while it runs."""

import pytest
from stepwise import (
    BOXED_PLAN,
    ONE,
    OPTIONS,
    PLAN,
    RIGHT,
    THREE,
    TWO,
    WRONG_TWO,
    bad_at_two,
    good,
    headed_plan,
    tries,
)
from world import HAIKU, PASS, bash, step, write

import planexec
from planexec.testing.actors import report, together

pytestmark = pytest.mark.slow


def hand_off(world, **options):
    return planexec.handoff("plan.md", **{"exec": "haiku", "retries": 0, **OPTIONS, **options})


def ticks(world):
    return [line[3] for line in world.read("plan.md").splitlines() if line.startswith("- [")]


def test_boxes_are_ticked_as_steps_pass_and_undo_takes_the_ticks_back(world):
    saved = ("\ufeff" + BOXED_PLAN.replace("\n", "\r\n")).encode()
    world.write({"plan.md": saved})
    seen = []

    def executor(request):
        seen.append(ticks(world).count("x"))
        return good()(request)

    world.script(haiku=executor)
    assert hand_off(world).status == "verified"
    assert seen == [0, 0, 1, 2, 2]
    assert (world.repo / "plan.md").read_bytes() == saved.replace(b"[ ]", b"[x]")

    assert world.cli("undo").returncode == 0
    assert (world.repo / "plan.md").read_bytes() == saved


def test_a_plan_that_is_all_ticked_calls_no_model(world):
    world.write({"plan.md": BOXED_PLAN.replace("[ ]", "[x]")})
    assert (hand_off(world).status, world.api.exchanges) == ("nothing_to_do", [])


@pytest.mark.parametrize("plan", [BOXED_PLAN, PLAN], ids=["with boxes", "without"])
def test_a_second_handoff_carries_on(world, plan):
    world.write({"plan.md": plan})
    world.script(haiku=bad_at_two())
    assert hand_off(world).status == "failed"

    world.script(haiku=good())
    result = hand_off(world)
    assert (result.status, tries(result)) == ("verified", [(2, "haiku"), (3, "haiku")])


def test_a_second_handoff_starts_over_if_the_work_was_thrown_away(world):
    world.write({"plan.md": PLAN})
    world.script(haiku=bad_at_two())
    hand_off(world)
    (world.repo / "one.txt").unlink()

    world.script(haiku=good())
    assert [attempt.step for attempt in hand_off(world).attempts] == [1, 2, 3]


def test_the_executors_own_ticks_count_for_nothing(world):
    world.write({"plan.md": BOXED_PLAN})
    world.script(haiku=[PASS, together(write("plan.md", BOXED_PLAN.replace("[ ]", "[x]")), ONE)])
    assert hand_off(world).status == "failed"
    assert ticks(world) == ["x", " ", " "]


def test_the_executor_cannot_edit_a_step_out_of_the_plan(world):
    world.write({"plan.md": BOXED_PLAN})
    shortened = BOXED_PLAN.partition("- [ ] Create `two")[0]
    world.script(haiku=[PASS, together(write("plan.md", shortened), ONE)])
    assert hand_off(world).status == "failed"
    assert planexec.resume().status == "failed"


def test_failed_final_checks_are_not_forgotten_by_a_second_handoff(world):
    world.write({"plan.md": BOXED_PLAN})
    world.script(haiku=good())
    assert hand_off(world, verify=["test -e four.txt"]).status == "failed"
    assert ticks(world) == ["x", "x", " "]

    world.script(haiku=[write("four.txt", "four\n")])
    assert hand_off(world, verify=["test -e four.txt"], retries=2).status == "passed"
    assert ticks(world) == ["x", "x", "x"]


def test_a_second_handoff_after_a_mend_by_hand_is_not_nothing_to_do(world):
    world.write({"plan.md": BOXED_PLAN})
    world.script(haiku=good())
    hand_off(world, verify=["test -e four.txt"])
    requests = len(world.models)

    world.write({"four.txt": "four\n", "plan.md": BOXED_PLAN.replace("[ ]", "[x]")})
    assert (hand_off(world, verify=["test -e four.txt"]).status, len(world.models)) == ("passed", requests)


def test_a_second_handoff_still_answers_for_a_test_that_the_first_removed(world):
    world.write({"plan.md": PLAN, "tests/test_app.sh": "exit 1\n"})
    suite = ['for test in tests/*.sh; do ! test -e "$test" || sh "$test" || exit 1; done']
    world.script(haiku=[PASS, ONE, TWO, together(bash("rm tests/test_app.sh"), THREE)])
    assert hand_off(world, verify=suite).status == "failed"
    assert hand_off(world, verify=suite).status == "failed"


def test_an_edit_to_the_plan_is_taken_up_at_the_next_step(world):
    world.write({"plan.md": BOXED_PLAN})

    def edit_meanwhile(request):
        world.write(
            {"plan.md": world.read("plan.md").replace("- [ ] Create `three", "- [ ] Say hello\n- [ ] Create `three")}
        )
        return TWO(request)

    world.script(haiku=[PASS, ONE, edit_meanwhile, step(3, "hello.txt", "hello\n"), step(4, *RIGHT[3])])
    result = hand_off(world)
    assert (result.status, ticks(world)) == ("verified", ["x"] * 4)
    assert "STEP 3: Say hello" in world.to(HAIKU)[3].text

    assert world.cli("undo").returncode == 0
    assert world.read("plan.md") == BOXED_PLAN.replace("- [ ] Create `three", "- [ ] Say hello\n- [ ] Create `three")


def test_a_step_that_is_edited_after_it_passed_is_done_again(world):
    world.write({"plan.md": PLAN})
    world.script(haiku=[PASS, ONE, report(2, "blocked")])
    hand_off(world)
    world.write({"plan.md": PLAN.replace("- Create: `one.txt`", "- Create: `one.txt`, in lower case")})

    world.script(haiku=good())
    assert [step.tries for step in planexec.resume().step_results] == [2, 2, 1]


def test_a_selection_follows_its_steps_through_an_edit(world):
    world.write({"plan.md": PLAN})
    world.script(haiku=[PASS, report(2, "blocked")])
    hand_off(world, steps="2")
    first_step = PLAN[PLAN.index("### 1.") : PLAN.index("### 2.")]
    world.write({"plan.md": PLAN.replace(first_step, "")})

    world.script(haiku=[step(1, *RIGHT[2])])
    result = planexec.resume()
    assert (result.status, result.changed) == ("verified", ["two.txt"])


def test_ticks_do_not_stand_for_work_that_was_thrown_away(world):
    world.write({"plan.md": BOXED_PLAN})
    world.script(haiku=bad_at_two())
    hand_off(world)
    (world.repo / "one.txt").unlink()
    world.script(haiku=[PASS, report(1, "blocked")])
    assert hand_off(world).exit_code == 3

    world.script(haiku=good())
    result = hand_off(world)
    assert (result.status, world.read("one.txt")) == ("verified", "one\n")


def test_throwing_away_the_failed_step_keeps_those_that_passed(world):
    world.write({"plan.md": PLAN})
    world.script(haiku=bad_at_two())
    hand_off(world)
    (world.repo / "two.txt").unlink()

    world.script(haiku=good())
    assert [attempt.step for attempt in hand_off(world).attempts] == [2, 3]


def test_a_second_handoff_tells_apart_steps_with_the_same_words(world):
    world.write({"plan.md": "1. Add a line\n2. Say two\n3. Add a line\n"})
    world.script(haiku=[PASS, ONE, report(2, "blocked")])
    hand_off(world)

    world.script(haiku=good())
    assert [attempt.step for attempt in hand_off(world).attempts] == [2, 3]


def test_a_second_handoff_does_not_miss_the_files_of_a_step_that_was_not_needed(world):
    world.write({"plan.md": PLAN.replace("Create: `one", "Modify: `one"), "one.txt": "one\n"})
    world.script(haiku=[PASS, report(1, "not_needed"), WRONG_TWO])
    hand_off(world)

    world.script(haiku=[PASS, report(1, "not_needed"), TWO, THREE])
    result = hand_off(world, verify=["test -e two.txt"])
    assert (result.status, result.retries) == ("verified", 0)


def test_a_third_handoff_carries_on_from_the_first_if_the_second_was_undone(world):
    world.write({"plan.md": PLAN})
    world.script(haiku=bad_at_two())
    hand_off(world)
    world.script(haiku=good())
    hand_off(world)
    assert world.cli("undo").returncode == 0

    assert [attempt.step for attempt in hand_off(world).attempts] == [2, 3]


def test_work_on_a_step_that_the_user_ticks_outlives_a_restart_of_the_next(world):
    world.write({"plan.md": BOXED_PLAN})
    world.script(haiku=[PASS, ONE, WRONG_TWO, step(3, "three.txt", "wrong\n"), THREE])
    hand_off(world, verify=["test -e one.txt"])
    world.write({"plan.md": world.read("plan.md").replace("[ ] Create `two", "[x] Create `two")})

    result = planexec.resume(retries=1)
    assert (result.status, world.read("two.txt")) == ("verified", "wrong\n")


def test_ticks_that_a_command_makes_in_a_plan_outside_the_tree_count_for_nothing(world):
    plan = world.home / "plan.md"
    world.write({"ticked.md": BOXED_PLAN.replace("[ ]", "[x]")})
    world.script(haiku=[PASS, together(bash(f"cp ticked.md {plan}"), ONE)])
    assert world.handoff(BOXED_PLAN, verify=["true"], allow=["Bash"], retries=0).status == "failed"
    assert "[ ]" not in plan.read_text()

    world.script(haiku=good())
    assert tries(planexec.handoff(plan, exec="haiku", **OPTIONS)) == [(2, "haiku"), (3, "haiku")]


def test_a_check_that_rewrites_the_plan_does_not_buy_tries_for_ever(world):
    world.write({"plan.md": headed_plan({1: "sh log.sh"}), "log.sh": "echo Checked. >> plan.md; exit 1\n"})
    world.script(haiku=good())
    result = hand_off(world, allow=["Bash"], retries=2)
    assert (result.exit_code, len(result.attempts)) == (3, 6)
    assert "keeps changing" in result.error
