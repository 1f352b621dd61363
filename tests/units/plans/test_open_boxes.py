"""An open box is work unless it is plainly something else, and a plan is finished only if that is plain too."""

import pytest

from planexec.plans.document import parse
from planexec.plans.listing import may_hide_work
from planexec.plans.ticks import mark_steps

DONE = "## Steps\n- [x] a\n"
BOXES = {
    "under a plain bullet": ("- Backend\n  - [x] a\n  - [ ] b\n", [True, False]),
    "under a plain bullet beside headings": ("## Step 1\n- [x] a\n## More\n- Web\n  - [ ] b\n", [True, False]),
    "without a bullet": ("[x] a\n[ ] b\n", [True, False]),
    "with no space after the bullet": ("-[x] a\n-[ ] b\n", [True, False]),
    "after their numbers": ("- 1.1 [x] a\n1.2 [ ] b\n", [True, False]),
    "in a quotation": ("> - [x] a\n> - [ ] b\n", [True, False]),
    "under Validation in a checklist": (f"{DONE}## Validation\n- [ ] Run the linter\n", [True, False]),
    "with ids under Prerequisites": ("## Prerequisites\n- [ ] 0.1 a\n## Work\n- [x] 1.1 b\n", [False, True]),
    "under a heading that only sounds deferred": (f"{DONE}## Deferred loading\n- [ ] b\n", [True, False]),
    "under Future work": (f"{DONE}## Future work\n- [ ] b\n", [True]),
    "under Success criteria": (f"{DONE}## Success criteria\n- [ ] fast\n", [True]),
    "grouped by numbered headings": ("## 1. Core\n- [x] a\n- [ ] b\n## 2. Web\n- [ ] c\n", [True, False, False]),
    "as criteria after numbered groups": (
        "## 1. A\n- [x] 1.1 a\n- [x] 1.2 b\n## Criteria\n- [ ] c\n",
        [True, True, False],
    ),
    "grouped by phases": ("## Phase 1\nFirst.\n- [x] a\n- [ ] b\n## Phase 2\n- [ ] c\n", [True, False, False]),
    "as the parts of tasks": ("## Task 1\n- [x] a\n- [ ] b\n## Task 2\n- [ ] c\n", [False, False]),
    "beside a heading's own files": ("## 1. A\n- Modify: `a.py`\n- [ ] a\n- [ ] b\n## 2. B\n- [ ] c\n", [False] * 2),
    "beside a phase with none": ("## Phase 1\n- [x] a\n- [x] b\n## Phase 2\nShip it.\n", [True, False]),
    "under short ids within phases": ("## Phase 1\n### T1: a\n- [x] x\n### T2: b\n- [ ] y\n", [True, False]),
}


@pytest.mark.parametrize(("text", "ticked"), BOXES.values(), ids=BOXES)
def test_boxes(text, ticked):
    assert [step.ticked for step in parse(text).steps] == ticked


def test_a_box_that_markdown_would_miss_is_ticked_in_place():
    text = "[ ] a\n- 1.2 [ ] b\n"
    plan = parse(text)
    assert mark_steps(text.encode(), plan, [step.name for step in plan.steps]) == b"[x] a\n- 1.2 [x] b\n"


@pytest.mark.parametrize(
    "text",
    [
        f"{DONE}## Then\nPort it to the web.\n",
        f"{DONE}- and the docs\n",
        f"{DONE}## Success criteria\n- [ ] fast\n",
        f"{DONE}```\n- [ ] b\n",
        "## Task 1\n- [x] a\n\n| b | ☐ |\n",
        "## Task 1\n- [x] a\n### Verification\n- [ ] b\n",
        "---\ntodos:\n- {content: a, status: completed}\n---\n- [ ] b\n",
    ],
)
def test_a_ticked_plan_with_more_in_it_may_hide_work(text):
    plan = parse(text)
    assert plan.select(None) == []
    assert may_hide_work(plan)


@pytest.mark.parametrize(
    "text",
    [
        f"# Prices\nRound them.\n{DONE}",
        f"## Overview\nRound them.\n- [ ] agreed\n{DONE}## Out of scope\n- [ ] taxes\n",
        f"{DONE}## Verification\nRun `pytest`.\n",
        "- [x] Return string[] or `[ ]`\n",
        "---\ntodos:\n- {content: a, status: completed}\n---\n## Design\nLike so.\n",
    ],
)
def test_a_ticked_plan_with_only_background_is_finished(text):
    assert not may_hide_work(parse(text))


def test_the_files_of_a_numbered_task_are_work_under_any_heading():
    [mention] = parse("## 1. Core\n- [ ] 1.1 a\n## 2. Follow-up\n- [ ] 2.1 Pass it to `b.py`\n").mentions
    assert not mention.is_aside
