import pytest
from hypothesis import given
from hypothesis import strategies as st

from planexec.plans import document, export
from planexec.plans.document import parse
from planexec.plans.frontmatter import Provenance, write_header
from planexec.plans.lint import lint
from planexec.plans.targets import find_targets
from planexec.plans.tree import Tree
from planexec.project import Project

OURS = write_header(Provenance(planexec=1, labelled=True))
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
    "prose": ("Make it faster.\n", []),
}


@pytest.mark.parametrize(("text", "ticked"), SHAPES.values(), ids=SHAPES)
def test_steps(text, ticked):
    assert [step.ticked for step in parse(text).steps] == ticked


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("- Modify: `a/b.py:12-30`, `c.py::f`", [("a/b.py", "modify"), ("c.py", "modify")]),
        ("**Create:**\n- `src/{a,b}.ts`", [("src/a.ts", "create"), ("src/b.ts", "create")]),
        ("`app/[id]/page.tsx` (new)", [("app/[id]/page.tsx", "create")]),
        ("Delete [it](docs/caf%C3%A9%20menu.md)", [("docs/café menu.md", "delete")]),
        ("設定をsrc/config.rsに移す", [("src/config.rs", None)]),
        (
            "## Steps\n### 2. Tests\nEdit `a.py`\n### 3. Release notes\nEdit `b.md`",
            [("a.py", "modify"), ("b.md", "modify")],
        ),
        ("Do not modify `a.py`", [("a.py", None)]),
        ("## Out of scope\n- Modify: `a.py`", [("a.py", None)]),
        ("`src/*.py`, `python x.py`, https://x.io/a.js, `/etc/passwd`\n```\nin/fence.py\n```", []),
    ],
)
def test_files(text, expected):
    assert [(mention.path, mention.intent) for mention in parse(text).mentions] == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("## Verification\n```sh\ncd web\nnpm test  # all\nnpm run dev\n```", ["cd web && npm test"]),
        ("## Testing\n- `go test ./...` passes\n- Never `make check`", ["go test ./..."]),
        ("Run: `pytest a.py`\n\nExpected: FAIL\n\nRun: `pytest b.py`\n\nExpected: PASS", ["pytest b.py"]),
        (
            "## Verification\nWith no errors:\n```\nuv run --extra dev pytest\ncd server && make test\n```",
            ["uv run --extra dev pytest", "cd server && make test"],
        ),
        (
            OURS + "## Verification\n```sh\n# should no longer fail\nexport A=1\n./start -t\n```",
            ["export A=1 && ./start -t"],
        ),
        (OURS + "## Verification\n```sh\nfor a in b; do\n  c\ndone\n```", ["set -e\nfor a in b; do\n  c\ndone"]),
        (OURS + "## Steps\n### 1. Validation\n```sh\nrm -r data\n```", []),
        (
            "## Verification\n```\n./deploy.sh --tag latest\nnpx prisma@latest db\n"
            "npm test && rm -r data\nnpm run lint:fix\nnpx tsc -w\n```",
            [],
        ),
        (
            "Run this and confirm nothing fails:\n```\n.venv/bin/pytest\n```\nExpected: 12 passed, 0 failed",
            [".venv/bin/pytest"],
        ),
        (
            "## Testing\n```\ncd api && uv sync\nuv run pytest\ncd web && npm test\n```",
            ["cd api && uv run pytest", "cd web && npm test"],
        ),
        ("## Forbidden\n- Run `git push`\n- Run `pytest`", []),
    ],
)
def test_commands(text, expected):
    assert parse(text).commands == expected


@pytest.mark.parametrize("header", ["", "---\ntitle: [broken\n---\n", "+++\nx = \n+++\n", '+++\nbase = "abc"\n+++\n'])
def test_a_plan_as_people_save_it(tmp_path, header):
    body = "# P\n\n- [x] Modify `a.py`\n- [ ] Create `b.py`\n"
    (path := tmp_path / "plan é.md").write_bytes(f"\ufeff{header}{body}".replace("\n", "\r\n").encode())
    plan = document.load(path)
    assert (plan.body, plan.provenance, [step.ticked for step in plan.steps]) == (body, None, [True, False])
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
markdown = st.lists(
    st.sampled_from([*FRAGMENTS, "[", "](", ")", "{a,b}", "> ", "../", "%00"]) | st.text(max_size=4)
).map("".join)


@given(markdown)
def test_the_reader_never_raises(text):
    plan = parse(text)
    assert plan.text == text and text.endswith(plan.body)


@given(task=st.text() | markdown, body=markdown)
def test_a_plan_survives_export(task, body):
    plan = parse(write_header(Provenance(planexec=1, task=task, planner="m")) + body)
    assert (plan.task, plan.body) == (task, body)


def findings(world, text):
    return [(f.level, f.code, f.line) for f in lint(parse(text), Tree(Project(world.repo))).findings]


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("See `api/handlres.py`", "near-miss"),
        ("See `server/apj/handlers.py`", "near-miss"),
        ("See `Handlers.py`", "near-miss"),
        ("Modify `api/router.py`", "missing"),
        ("Modify `../secret.txt`", "outside"),
        ("See `api/handlers.py` and `api/router.py`", None),
        ("Create `api/handler.py`, then edit `handler.py`", None),
        ("Modify `build/out.js`, or modify `config.timeout`", None),
        ("See `api/handlers.pyi`", None),
        ("Update Next.js, and remove `res.json`", None),
        ("Create a model in server/api/handler.py", None),
        ("- Modify: `router.py`", "missing"),
        ("- [x] Delete `api/old.py`", None),
    ],
)
def test_other_peoples_plans_draw_warnings_at_most(world, text, code):
    world.write({"server/api/handlers.py": "", "../secret.txt": ""})
    assert findings(world, f"# P\n\n{text}") == ([("warning", code, 3)] if code else [])


def test_our_plans_are_held_to_their_labels_and_drift_shows(world):
    world.write({"a.py": "", "b.py": "", "c.py": ""})
    world.commit()
    world.write({"b.py": "uncommitted at planning"})
    body = "## Steps\n1. x\n   - Modify: `a.py`, `b.py`\n   - Create: `c.py`\n   - Delete: `gone.py`\n"
    text = export.with_provenance(body, "task", "opus", Project(world.repo))
    assert [found[:2] for found in findings(world, text)] == [("error", "exists"), ("error", "missing")]
    world.commit()
    assert sum(code == "drift" for _, code, _ in findings(world, text)) == 0
    world.write({"a.py": "changed", "b.py": "changed", "app.txt": "not named"})
    assert sum(code == "drift" for _, code, _ in findings(world, text)) == 2


def test_a_link_out_of_the_repository_is_not_followed(world):
    world.write({"private/key.txt": "x"}, world.home)
    (world.repo / "link").symlink_to(world.home / "private")
    tree = Tree(Project(world.repo))
    assert (tree.find("link/key.txt"), tree.find("../home/private/key.txt")) == ([], [])


def test_export_never_overwrites(tmp_path):
    paths = [export.save(text, tmp_path / "p.md") for text in "ab"]
    assert [(path.name, path.read_text()) for path in paths] == [("p.md", "a"), ("p-2.md", "b")]


def test_steps_outside_the_selection_may_have_been_done(world):
    plan = parse(OURS + "1. x\n   - Create: `app.txt`\n2. y\n   - Create: `new.txt`\n")
    assert [len(lint(plan, Tree(Project(world.repo)), steps).errors) for steps in (None, "2")] == [1, 0]


def test_a_file_is_not_its_namesake(world):
    world.write({"pkg/utils.py": "", "README.md": ""})
    plan, tree = parse(OURS + "1. x\n   - Create: `utils.py`\n   - Modify: `README.md`\n"), Tree(Project(world.repo))
    new, readme = find_targets(plan, plan.steps, lint(plan, tree).resolved, tree)
    assert new.covers("utils.py") and not new.covers("pkg/utils.py") and not readme.covers("docs/README.md")
