import pytest

from planexec.plans.document import parse

SHAPES = {
    "task headings": (
        "# P\n### Task 1: A\n- [x] **Step 1: a**\n### Task 2: B\n- [x] **Step 1: b**\n- [ ] **Step 2: c**\n",
        [True, False],
    ),
    "task ids under phases": (
        "## Phase 1\n- [x] T001 [P] a\n- [ ] T002 b\n## Phase 2\n- [ ] T003 c\n",
        [True, False, False],
    ),
    "flat sub-tasks": ("- [x] 1. 保存\n- [ ] 1.1 型\n- [x] 2. 検索\n- [x] 2.1 索引\n", [False, True]),
    "todos": ("---\ntodos:\n- {content: a, status: completed}\n- {content: b}\n---\n# P\n1. no\n", [True, False]),
    "empty todos": ("---\ntodos: []\n---\n1. a\n2. b\n", [False, False]),
    "numbered chapters": ("## 1. Context\nx\n## 2. Steps\n1. a\n2. b\n3. c\n## 3. Risks\n1. r\n", [False] * 3),
    "fenced headings": ("## Schritt 1\n```md\n## Schritt 2\n```\n## Schritt 2 ✅\n", [False, True]),
    "criteria": ("## Steps\n1. a\n## Success criteria\n- [x] fast\n- [x] right\n", [False]),
    "ticked preconditions": ("## Before\n- [x] agreed\n## Then\n1. a\n2. b\n", [False, False]),
    "ticks that are no ticks": ("1. Guard `grid[x]`\n2. Show ✅ on success\n", [False, False]),
    "open boxes elsewhere": (
        "## Implementation\n- [x] a\n## Input validation\n- [ ] b\n## Tests\n- [ ] c\n",
        [True, False, False],
    ),
    "a second list": ("## Back\n1. [x] a\n2. [x] b\n## Front\n1. c\n", [True, True, False]),
    "ids anywhere": ("## Phase 1\n- [x] T001 a\n- [x] T001a b\n### Validation\n- [ ]* T002 c\n", [True, True, False]),
    "a section that sounds like notes": ("## Login\n- [x] a\n## Notes API\n- [ ] b\n", [True, False]),
    "the story so far": ("## Approach\nDo it.\n## Investigation so far\n- [x] a\n", []),
    "remaining work": ("## Phase 1 ✅\n## Phase 2 ✅\n## Remaining work\n- a\n", [True, True, False]),
    "one step that sounds like a chapter": (
        "## Solution\n### 1. Add it\n### 2. Error context\n### 3. Wire it\n",
        [False] * 3,
    ),
    "bold steps": ("**Step 1: a**\n\n1. x\n2. y\n3. z\n\n**Step 2: b**\n", [False, False]),
    "todos beside broken yaml": ("---\noverview: Fix it: now\ntodos:\n  - content: a\nx: y\n---\n", [False]),
    "numbered sections that sound like checks": (
        "## 1. Core\n- [x] 1.1 a\n## 2. Verification\n- [ ] 2.1 b\n## 3. Rollback\n- [ ] 3.1 c\n",
        [True, False, False],
    ),
    "the same without ids": ("## 1. Core\n- [x] a\n## 2. Validation\n- [ ] b\n", [True, False]),
    "other marks": ("- [✔] a\n- [?] b\n- [] c\n- [ ]d\n- [1] a source\n- [x](link.md)\n", [True, False, False, False]),
    "a box in the overview": ("## Background\n- [ ] approved\n## Step 1\n- [x] a\n", [True]),
    "a box beside open steps": ("## Step 1\n- [ ] a\n## Docs\n- [ ] b\n", [False, False]),
    "boxes that list the headings": ("## Progress\n- [ ] Task 1\n- [ ] Task 2\n## Task 1\n## Task 2\n", [False] * 2),
    "a log of progress beside the steps": ("## Progress\n- [x] read it\n## Steps\n1. a\n", [True, False]),
    "boxes beside prose": ("## Design\nSo.\n## Back\n- [x] a\n## Front\n- [ ] b\n", [True, False]),
    "a step's ticked prerequisites": ("## Step 1\n### Prerequisites\n- [x] a\n### 確認事項\n- [x] b\n", [False]),
    "a list after finished phases": ("## Phase 1 ✅\n## Then\n1. a\n", [True, False]),
    "rows with ids": (
        "## 1. Files\n## 2. Work\n| Id | What | Done |\n|-|-|-|\n| TASK-1 | a | ✅ |\n| TASK-2 | b | |\n",
        [True, False],
    ),
    "rows with a status": ("| # | Task | Status |\n|-|-|-|\n| 1 | a | Done |\n| 2 | b | Not done |\n", [True, False]),
    "a table of facts": ("| Route | Status |\n|-|-|\n| /a | 200 |\n", []),
    "chinese numerals": ("## 第一阶段：甲 ✅\n## 第二阶段：乙\n", [True, False]),
    "chinese numerals after the word": ("## 步骤一 甲\n## 步骤二 乙\n", [False, False]),
    "letters": ("## Phase A: a\n1. x\n2. y\n3. z\n## Phase B: b\n", [False, False]),
    "files as headings": ("## Changes\n### `context.py`\n1. x\n### Edit `b.py`\n### Tests\n", [False] * 3),
    "files described before the steps": ("## Files\n### `a.py`\n### `b.py`\n## Steps\n1. x\n", [False]),
    "xml": ("<task>\n<name>a</name>\n</task>\n<task id='2'><name>b</name></task>\n\n1. x\n", [False, False]),
    "xml in a fence": ("```\n<task>\n<name>a</name>\n</task>\n```\n", []),
    "struck out": ("- [ ] a\n- [ ] ~~b~~\n- [ ] **~~c~~**\n- [ ] ~~d~~ e\n", [False, True, True, False]),
    "struck out after its id": ("- [ ] 1.1 ~~a~~\n- [ ] 1.2 Drop ~~b~~\n", [True, False]),
    "a struck-out part or heading": ("## Step 1\n- [x] a\n- [ ] ~~b~~\n## ~~Step 2~~\n- [ ] c\n", [True, True]),
    "prose": ("Make it faster.\n", []),
}


@pytest.mark.parametrize(("text", "ticked"), SHAPES.values(), ids=SHAPES)
def test_steps_are_found_however_they_are_marked(text, ticked):
    assert [step.ticked for step in parse(text).steps] == ticked


def test_a_box_with_a_task_id_is_work_under_any_heading():
    plan = parse("# Tasks\n## Decision\n- [ ] T-10 Write it down\n## Core\n- [ ] T-11 Add it\n- [ ] T-12 Use it\n")
    assert len(plan.steps) == 3
