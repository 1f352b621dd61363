import pytest

from planexec.plans.document import parse
from planexec.plans.listing import NotInPlan, find_lines, has_other_work, text_digest, would_lose_work
from planexec.plans.ticks import mark_steps

PROSE = "# Prices\n\nFirst round them.\nHalf to even.\n\nThen show them.\n\n## Risks\nNone.\n"


def listed(text, *quotes):
    return parse(text, find_lines(quotes, parse(text)))


def test_a_step_of_prose_runs_to_the_next_step_or_heading():
    plan = listed(PROSE, "First  round", "Then show them.\n")
    assert [plan.text_of(step).strip() for step in plan.steps] == [
        "First round them.\nHalf to even.",
        "Then show them.",
    ]


@pytest.mark.parametrize("quotes", [["Tax them."], ["Then show", "First round"], ["First", "First"], [" "]])
def test_a_list_must_quote_the_plan_in_order(quotes):
    with pytest.raises(NotInPlan):
        find_lines(quotes, parse(PROSE))


def test_a_whole_line_is_preferred_to_one_that_only_holds_the_quote():
    assert find_lines(["## Web"], parse("See ## Web below.\n## Web\n")) == (2,)


def test_a_list_drops_no_box():
    plan = listed("Round them.\n- [x] a\n- [ ] b\n", "Round them.")
    assert [(step.title, step.ticked) for step in plan.steps] == [("Round them.", False), ("a", True), ("b", False)]


def test_a_list_that_divides_a_step_keeps_its_other_boxes():
    plan = listed("## Task 1\n- [ ] a\n- [ ] b\n", "- [ ] b")
    assert [step.title for step in plan.steps] == ["a", "b"]


def test_a_list_drops_no_heading_that_calls_itself_a_step():
    plan = listed("## Step 1: a\n## Step 2: b\n## Docs\n", "## Docs")
    assert [step.title for step in plan.steps] == ["Step 1: a", "Step 2: b", "Docs"]


def test_a_list_of_only_what_was_missed_keeps_the_items_under_steps():
    plan = listed("## Steps\n1. Round\n2. Show\n## Manual\n- Describe it\n", "- Describe it")
    assert [step.title for step in plan.steps] == ["Round", "Show", "Describe it"]


def test_a_list_replaces_numbered_items_that_are_no_steps():
    plan = listed("1. It is slow\n2. It leaks\n\nCache it.\n", "Cache it.")
    assert [step.title for step in plan.steps] == ["Cache it."]


def test_a_list_of_only_ticked_steps_is_not_taken():
    text = "1. Port it\n2. [x] Plan it\n"
    assert not has_other_work(listed(text, "Plan it"), parse(text))


def test_listed_steps_are_ticked_though_their_lines_have_moved():
    text = "## Steps\n- [x] a\n## Success criteria\n- [ ] b\n"
    ticked = mark_steps(f"Moved.\n\n{text}".encode(), listed(text, "- [ ] b"), ["b"])
    assert ticked.endswith(b"- [x] b\n")


def test_a_list_outlasts_ticks_and_no_other_edit():
    assert text_digest("- [ ] a\n") == text_digest("- [x] a\n")
    assert text_digest("- [ ] a\n") != text_digest("- [ ] b\n")


@pytest.mark.parametrize(
    ("edited", "is_lost"), [("- [x] a\n\nShip it.\nSoon.\n", True), ("- [x] a\n- [ ] Ship it.\n", False)]
)
def test_an_edit_loses_a_listed_step_only_if_no_open_step_holds_it(edited, is_lost):
    plan = listed("- [x] a\n\nShip it.\n", "Ship it.")
    assert would_lose_work(plan, {"ship it."}, parse(edited)) == is_lost
