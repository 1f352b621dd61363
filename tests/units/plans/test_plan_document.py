import pytest
from hypothesis import given
from hypothesis import strategies as st

from planexec.errors import Invalid
from planexec.plans import document, export
from planexec.plans.document import parse
from planexec.plans.frontmatter import Provenance, write_header


@pytest.mark.parametrize("header", ["", "---\ntitle: [broken\n---\n", "+++\nx = \n+++\n", '+++\nbase = "abc"\n+++\n'])
def test_a_plan_is_read_as_people_save_it(tmp_path, header):
    body = "# P\n\n- [x] Modify `a.py`\n- [ ] Create `b.py`\n"
    path = tmp_path / "plan é.md"
    path.write_bytes(f"\ufeff{header}{body}".replace("\n", "\r\n").encode())
    plan = document.load(path)
    assert plan.body == body
    assert plan.provenance is None
    assert [step.ticked for step in plan.steps] == [True, False]
    assert plan.mentions[0].line == 3 + header.count("\n")


FRAGMENTS = [
    "# ",
    "## Step 1",
    "- ",
    "[x] ",
    "1. ",
    "`",
    "```",
    "\n",
    "  ",
    "a/b.py",
    "---\n",
    "+++\n",
    "todos:",
    "Modify: ",
]
FRAGMENTS += ["[", "](", ")", "{a,b}", "> ", "../", "%00", "\r", "Check: ", "|", "|-|", "<task>", "<name>", "</name>"]
markdown = st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=4)).map("".join)


@given(markdown)
def test_the_reader_never_raises(text):
    plan = parse(text)
    assert plan.text == text
    assert text.endswith(plan.body)


@given(task=st.text() | markdown, body=markdown)
def test_a_plan_survives_export(task, body):
    plan = parse(write_header(Provenance(planexec=1, task=task, planner="m")) + body)
    assert (plan.task, plan.body) == (task, body)


def test_export_never_overwrites(tmp_path):
    paths = [export.save(text, tmp_path / "p.md") for text in "ab"]
    assert [(path.name, path.read_text()) for path in paths] == [("p.md", "a"), ("p-2.md", "b")]


def test_a_selection_leaves_out_ticked_steps():
    plan = parse("1. [ ] a\n2. [x] b\n3. [ ] c\n4. [ ] d\n")
    assert [step.number for step in plan.select("1-2, 4")] == [1, 4]


@pytest.mark.parametrize("ranges", ["0", "3", "2-1", "1,", "a"])
def test_a_selection_that_does_not_fit_is_refused(ranges):
    with pytest.raises(Invalid, match="does not fit a plan of 2 steps"):
        parse("1. a\n2. b\n").select(ranges)
