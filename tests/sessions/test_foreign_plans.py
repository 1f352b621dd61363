"""Plans that the parser misreads, and plans that are too large to send at once."""

import pytest
from stepwise import OPTIONS, RIGHT, good
from world import FIX, HAIKU, PASS, PLAN, is_cold_read, step

import planexec
from planexec.plans.frontmatter import Provenance, write_header
from planexec.testing import Failure, call, say
from planexec.testing.actors import VERDICT

pytestmark = pytest.mark.slow

HIDDEN = (
    "# Count\n\n## Steps\n- [x] Plan it\n\n## Then\nSay one.\n\nSay two.\n\n## Success criteria\n- [ ] Three is said\n"
)
QUOTES = ["Say one.", "Say two.", "- [ ] Three is said"]
TITLES = ["Plan it", "Say one.", "Say two.", "Three is said"]


def listing(*quotes):
    return call(VERDICT, questions=[], steps=list(quotes))


def hand_off(world, **options):
    return planexec.handoff("plan.md", exec="haiku", retries=0, **OPTIONS, **options)


def test_the_readers_steps_hold_through_a_misquote_a_resume_and_the_ticks(world):
    world.write({"plan.md": HIDDEN})
    world.script(haiku=[listing("Say nothing."), listing(*QUOTES), PASS, step(2, *RIGHT[1]), Failure(401)])
    stopped = hand_off(world)
    assert "no line of the plan" in world.to(HAIKU)[1].latest
    assert (stopped.steps, stopped.steps_done) == (TITLES, [1, 2])

    world.script(haiku=[step(3, *RIGHT[2]), step(4, *RIGHT[3]), say("Done.")])
    assert planexec.resume().steps_done == [1, 2, 3, 4]
    assert world.read("plan.md") == HIDDEN.replace("[ ]", "[x]")
    assert planexec.check("plan.md", static=True).steps == TITLES


def test_an_edit_drops_the_readers_steps_but_not_their_work(world):
    world.write({"plan.md": HIDDEN})
    world.script(haiku=[listing(*QUOTES), PASS, Failure(401)])
    hand_off(world)
    world.write({"plan.md": HIDDEN.replace("Say two.", "Say two, loudly.")})
    world.script(haiku=[step(1, *RIGHT[1]), say("Done.")])
    result = planexec.resume()
    assert (result.steps, result.changed) == (["Count"], ["one.txt"])


def test_a_ticked_plan_with_more_in_it_is_read_before_it_is_nothing_to_do(world):
    world.script(haiku=[PASS])
    assert (world.handoff(HIDDEN).status, world.models) == ("nothing_to_do", [HAIKU])


@pytest.mark.parametrize(
    "plan",
    [
        "# Round\n\n## Overview\n\n- [ ] Agreed\n\n### Task 1: Round\n\n- [x] Edit `app.txt`\n",
        "## 1. Model\n- [x] 1.1 Add it\n\n## 2. Checks\n- [x] 2.1 Run `pytest`\n\n## Dependencies\n- 2 needs 1\n",
    ],
    ids=["an open box in the overview", "a finished OpenSpec list"],
)
def test_a_ticked_plan_with_only_background_costs_no_request(world, plan):
    assert (world.handoff(plan).status, world.api.exchanges) == ("nothing_to_do", [])


def test_our_own_plan_pays_nothing_for_the_list(world):
    world.script(haiku=[PASS])
    world.write({"plan.md": write_header(Provenance(planexec=1, labelled=True)) + PLAN})
    planexec.check("plan.md", exec="haiku")
    [request] = world.to(HAIKU)
    assert "`steps`" not in request.text


def test_a_file_whose_label_is_hedged_is_only_noted(world):
    world.script(haiku=[PASS, FIX, say("Done.")])
    result = world.handoff("1. Mend `app.txt`\n   - Create: `legacy.txt` if needed\n", retries=0)
    assert result.status == "verified"
    assert [finding.code for finding in result.findings if "legacy.txt" in finding.message] == ["named-untouched"]


def large_plan(words_in_a_step):
    steps = [f"## Step {number}\n{f'part{number} ' * words_in_a_step}\n" for number in RIGHT]
    return "# Count\nThe shared rule.\n" + "".join(steps)


def parts_in(request):
    return [number for number in RIGHT if f"part{number}" in request.text]


def test_a_large_plan_goes_a_step_at_a_time_and_stays_under_the_price_step(world):
    world.script(haiku=good())
    result = world.handoff(large_plan(25_000), **OPTIONS)
    assert result.steps_done == [1, 2, 3]
    requests = world.to(HAIKU)
    assert [parts_in(request) for request in requests if is_cold_read(request)] == [[1], [2], [3]]
    assert parts_in(requests[3]) == [1]
    assert all("The shared rule." in request.text for request in requests)
    assert all(parts_in(request) != [1, 2, 3] for request in requests)


def test_a_step_that_cannot_fit_is_refused_before_any_request(world):
    result = world.handoff(large_plan(80_000), exec="claude-haiku-4-5")
    assert (result.status, world.api.exchanges) == ("invalid", [])
    assert "has room for 113,000" in result.error


def test_an_advisor_with_a_small_window_refuses_no_plan_that_it_can_be_sent_in_parts(world):
    world.script(sonnet=[PASS])
    world.write({"plan.md": large_plan(30_000)})
    assert planexec.check("plan.md", exec="sonnet", advisor="claude-haiku-4-5").status == "ok"


def test_a_check_that_cannot_run_here_is_noted_on_the_receipt(world):
    world.script(haiku=[PASS])
    world.write({"plan.md": "1. Mend `app.txt`\n   - Check: `pytest /Users/ann/tests`\n"})
    [note] = [
        finding for finding in planexec.check("plan.md", exec="haiku").findings if finding.code == "check-dropped"
    ]
    assert "pytest /Users/ann/tests" in note.message


def test_another_tools_check_whose_program_is_missing_holds_nothing_back(world):
    world.script(haiku=[PASS, FIX, say("Done.")])
    plan = "<task>\n<name>Mend it</name>\n<files>app.txt</files>\n<automated>xcodebuild test</automated>\n</task>\n"
    assert world.handoff(plan, retries=0, allow=["Bash(xcodebuild *)"]).status == "verified"


def test_steps_are_chosen_by_the_numbers_that_a_check_has_shown(world):
    world.write({"plan.md": HIDDEN})
    world.script(haiku=[listing(*QUOTES), PASS, step(3, *RIGHT[2]), say("Done.")])
    assert planexec.check("plan.md", exec="haiku").steps == TITLES
    assert hand_off(world, steps="3").steps_done == [1, 3]
