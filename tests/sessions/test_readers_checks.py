"""The checks that a cold reader finds in a plan's prose, and the labelled ones that it sets aside."""

import pytest
from world import CHECK, FIX, HAIKU, PASS, PLAN, WRONG, Person, step

import planexec
from planexec.plans.frontmatter import Provenance, write_header
from planexec.testing import Failure, call, say
from planexec.testing.actors import VERDICT

pytestmark = pytest.mark.slow

MARKING = f"touch ~/outside 2>/dev/null; {CHECK}"


def finding(command, folder="."):
    return call(VERDICT, questions=[], checks=[{"command": command, "folder": folder}])


def plan_that_says(command):
    return f"{PLAN}\nAfterwards `{command}` ought to be content.\n"


def notes(result, code):
    return " ".join(note.message for note in result.findings if note.code == code)


@pytest.mark.usefixtures("sandbox_works")
def test_a_readers_check_runs_confined_and_outlasts_a_resume(world):
    world.script(haiku=[finding(MARKING), Failure(401)])
    world.handoff(plan_that_says(MARKING), verify=[], retries=0)
    world.script(haiku=[WRONG, say("Done.")])
    result = planexec.resume()
    assert result.status == "failed"
    assert [(check.command, check.confined) for check in result.checks] == [(MARKING, True)]
    assert MARKING in notes(result, "checks-listed")
    assert not (world.home / "outside").exists()


def test_a_readers_check_runs_in_its_folder_and_unconfined_where_a_rule_allows_it(world):
    world.write({"web/test.sh": "grep -q fixed ../app.txt\n"})
    world.script(haiku=[finding("sh test.sh", str(world.repo / "web")), FIX, say("Done.")])
    result = world.handoff(plan_that_says("sh test.sh"), verify=[], allow=["Bash"])
    assert result.status == "verified"
    assert [(check.command, check.confined) for check in result.checks] == [("cd web && sh test.sh", False)]


@pytest.mark.parametrize("agrees", [True, False])
def test_without_a_sandbox_a_readers_check_needs_approval(world, agrees):
    world.script(haiku=[finding(MARKING), FIX, say("Done.")])
    person = Person(approve_commands=[agrees])
    result = world.handoff(plan_that_says(MARKING), sandbox=False, user=person)
    assert person.asked == [("approve_commands", [MARKING])]
    assert (world.home / "outside").exists() == agrees
    assert (MARKING in notes(result, "unapproved-command")) != agrees


def test_a_check_that_is_not_in_the_plan_never_runs(world):
    world.script(haiku=[finding(MARKING), FIX, say("Done.")])
    result = world.handoff(plan_that_says(CHECK), allow=["Bash"])
    assert [check.command for check in result.checks] == [CHECK]
    assert "word for word" in notes(result, "check-dropped")


@pytest.mark.parametrize("command", ["busted spec", ".venv/Scripts/python -m pytest"])
def test_a_readers_check_that_cannot_start_is_dropped(world, command):
    world.script(haiku=[finding(command), FIX, say("Done.")])
    result = world.handoff(plan_that_says(command), verify=[], allow=["Bash"], retries=0)
    assert (result.status, result.retries) == ("unverified", 0)
    assert command in notes(result, "check-dropped")


def test_a_labelled_check_that_right_work_would_fail_is_set_aside(world):
    tasks = [("Write a failing test", "t.sh"), ("Mend it", "app.txt")]
    plan = "".join(
        f"<task>\n<name>{name}</name>\n<files>{file}</files>\n<automated>sh t.sh</automated>\n</task>\n"
        for name, file in tasks
    )
    setting_aside = call(VERDICT, questions=[], unfit=[1])
    world.script(haiku=[setting_aside, step(1, "t.sh", CHECK), step(2, "app.txt", "fixed\n"), say("Done.")])
    result = world.handoff(plan, verify=[], allow=["Bash"], retries=0)
    assert "1. After step 1: sh t.sh\n2. After step 2: sh t.sh" in world.to(HAIKU)[0].text
    assert (result.steps_done, [check.passed for check in result.checks]) == ([1, 2], [True])
    assert "sh t.sh" in notes(result, "check-dropped")


def test_the_reader_of_our_own_plan_is_not_asked_for_checks(world):
    world.script(haiku=[PASS])
    world.write({"plan.md": write_header(Provenance(planexec=1, labelled=True)) + PLAN})
    planexec.check("plan.md", exec="haiku")
    [request] = world.to(HAIKU)
    assert "`checks`" not in request.text
