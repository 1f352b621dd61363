import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from planexec.files import decode
from planexec.plans.document import parse
from planexec.plans.ticks import mark_steps


def read(data):
    return parse(decode(data, "plan.md"))


def marked(original, done, now=None):
    return mark_steps((now or original).encode(), read(original.encode()), done).decode()


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("\ufeff- [ ] a\r\n  - [ ] é\r- [ ] b\n", "\ufeff- [x] a\r\n  - [x] é\r- [ ] b\n"),
        ("## Task 1: a\n- [] c\n- [/] d\n- [X] e", "## Task 1: a\n- [x] c\n- [x] d\n- [X] e"),
        ("## Task 1: a\n- [ ] c\n```\n- [ ] d\n```\n", "## Task 1: a\n- [x] c\n```\n- [ ] d\n```\n"),
        ("- [ ] a\n## Success criteria\n- [ ] a\n", "- [x] a\n## Success criteria\n- [ ] a\n"),
        ("## Task 1: a\n### Acceptance\n- [ ] c\n", "## Task 1: a\n### Acceptance\n- [x] c\n"),
        ("\x1b[1m-\xa0[\xa0]\xa0a\x1b[0m", "\x1b[1m-\xa0[x]\xa0a\x1b[0m"),
        ("## [ ] Task 1: a\n", "## [x] Task 1: a\n"),
        ("| Task | Done |\n|-|-|\n| a | [ ] |\n", "| Task | Done |\n|-|-|\n| a | [x] |\n"),
        (
            "---\nname: p\ntodos:\n  - content: a\n    status: pending # soon\n---\n",
            "---\nname: p\ntodos:\n  - content: a\n    status: completed # soon\n---\n",
        ),
        (
            '---\ntodos: [{content: a, status: "open"}, {content: b, status: open}]\n---\n',
            '---\ntodos: [{content: a, status: "completed"}, {content: b, status: open}]\n---\n',
        ),
    ],
)
def test_a_done_step_is_ticked_and_nothing_else_changes(before, after):
    assert marked(before, {"a"}) == after


@pytest.mark.parametrize("text", ["## Task 1: a\nDo it.\n", "1. a\n", "---\ntodos:\n- content: a\n---\n"])
def test_a_step_with_nothing_to_tick_gains_no_mark(text):
    assert marked(text, {"a"}) == text


@pytest.mark.parametrize(
    ("original", "now"),
    [
        ("- [ ] a\n  - [x] b\n  - [/] c\n", "- [x] a\n  - [x] b\n  - [✅] c\n"),
        ("## Task 1: a\n", "## Task 1: a ✅\n"),
        ("## Task 1: a\n", "## ✅ Task 1: a (done)\n"),
        ("**Step 1: a**\n", "**✅ Step 1: a**\n"),
        ("1. Show ✅ here\n", "1. ~~Show ✅ here~~ ✅\n"),
        ("| Task | Status |\n|-|-|\n| a | open |\n", "| Task | Status |\n|-|-|\n| a | ✅ |\n"),
        ("---\ntodos:\n- {content: a, status: begun}\n---\n", "---\ntodos:\n- {content: a, status: done}\n---\n"),
    ],
)
def test_marks_on_a_step_that_is_not_done_are_taken_back(original, now):
    assert marked(original, set(), now) == original


def test_steps_are_found_by_name_in_an_edited_plan():
    now = "1. [x] new\n2. [ ] b\n3. [x] a\n"
    assert marked("1. [ ] a\n2. [ ] b\n", {"b"}, now) == "1. [x] new\n2. [x] b\n3. [ ] a\n"


def test_a_step_that_was_ticked_from_the_start_is_left_alone():
    assert marked("- [x] a\n- [x] b\n", {"a"}, now="- [ ] a\n- [x] b\n") == "- [ ] a\n- [x] b\n"


@pytest.mark.parametrize("data", [b"- [ ] a \xff\n", "- [ ] a\n".encode("utf-16")])
def test_undecodable_data_comes_back_unchanged(data):
    assert mark_steps(data, parse("- [ ] a\n"), {"a"}) == data


HEADINGS = ["# Plan", "## Tasks", "## Design", "## Overview", "## Notes API", "## Acceptance", "## Remaining work"]
HEADINGS += ["## 2. Validation", "### Task 1: a", "### [ ] Task 2: b", "### Task 3: c ✅", "### `a.py`", "## [ ] Tests"]
ITEMS = [
    "- [ ] a",
    "- [x] b",
    "  - [] c",
    "1. [/] d",
    "1. e",
    "- f",
    "- [ ] 2.1 g",
    "- [ ] T001 h",
    "> - [ ]i",
    "- [ ]",
]
OTHER_LINES = ["", "Prose.", "**Step 1: j**", "```", "---", "| Task | Done |\n|-|-|\n| T01 | [ ] |"]
lines = st.lists(st.sampled_from([*HEADINGS, *ITEMS, *OTHER_LINES]), max_size=14)
plans = st.builds(str.join, st.sampled_from(["\n", "\r\n", "\n\n"]), lines).map(str.encode)


def all_ticked(data):
    plan = read(data)
    return mark_steps(data, plan, [step.name for step in plan.steps])


def identities(data):
    return [(step.number, step.name, step.digest) for step in read(data).steps]


@settings(max_examples=400)
@given(plans)
def test_ticking_leaves_the_same_steps(data):
    assert identities(all_ticked(data)) == identities(data)


@given(plans)
def test_every_step_with_a_box_then_reads_as_ticked(data):
    still_open = [step for step in read(all_ticked(data)).steps if not step.ticked]
    assert [mark for step in still_open for mark in step.marks if mark.done_text] == []


@given(plans)
def test_taking_every_tick_back_restores_the_file(data):
    assert mark_steps(all_ticked(data), read(data), done=()) == data


def test_a_box_that_is_struck_out_is_not_ticked():
    text = "## Step 1: Round\n- [ ] a\n- [ ] ~~b~~\n"
    assert mark_steps(text.encode(), parse(text), ["round"]) == b"## Step 1: Round\n- [x] a\n- [ ] ~~b~~\n"


@pytest.mark.parametrize(
    "text", ["- [ ] Sum\n", "## Step 1: Round\n- [ ] Sum\n", "| Task | Status |\n|-|-|\n| Sum | |\n"]
)
def test_a_model_cannot_strike_out_its_work(text):
    assert mark_steps(text.replace("Sum", "~~Sum~~").encode(), parse(text), []) == text.encode()
