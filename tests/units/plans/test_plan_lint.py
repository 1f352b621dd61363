import pytest

from planexec.plans import export
from planexec.plans.document import parse
from planexec.plans.frontmatter import Provenance, write_header
from planexec.plans.lint import lint
from planexec.plans.tree import Tree
from planexec.project import Project

OURS = write_header(Provenance(planexec=1, labelled=True))


def findings(world, text, **options):
    report = lint(parse(text), Tree(Project(world.repo)), **options)
    return [(finding.level, finding.code, finding.line) for finding in report.findings]


def kinds(world, text, **options):
    return [(level, code) for level, code, _ in findings(world, text, **options)]


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("See `api/handlres.py`", "near-miss"),
        ("See `server/apj/handlers.py`", "near-miss"),
        ("See `Handlers.py`", "near-miss"),
        ("Modify: `api/router.py`", "missing"),
        ("Modify: `../secret.txt`", "outside"),
        ("See `api/handlers.py` and `api/router.py`", None),
        ("Create `api/handler.py`, then edit `handler.py`", None),
        ("Modify: `build/out.js`, `config.timeout`", None),
        ("See `api/handlers.pyi`", None),
        ("Modify `api/router.py`", None),
        ("Modify: `api/handler.py`", "near-miss"),
        ("Update Next.js, and remove `res.json`", None),
        ("Create a model in server/api/handler.py", None),
        ("- Modify: `router.py`", "missing"),
        ("- [x] Delete: `api/old.py`", None),
    ],
)
def test_other_peoples_plans_draw_warnings_at_most(world, text, code):
    world.write({"server/api/handlers.py": "", "../secret.txt": ""})
    assert findings(world, f"# P\n\n{text}") == ([("warning", code, 3)] if code else [])


@pytest.fixture
def exported(world):
    world.write({"a.py": "", "b.py": "", "c.py": ""})
    world.commit()
    world.write({"b.py": "uncommitted at planning"})
    body = "## Steps\n1. x\n   - Modify: `a.py`, `b.py`\n   - Create: `c.py`\n   - Delete: `gone.py`\n"
    return export.with_provenance(body, "task", "opus", Project(world.repo))


def test_our_plans_are_held_to_their_labels(world, exported):
    assert kinds(world, exported) == [("error", "exists"), ("error", "missing")]


def test_committing_what_the_planner_saw_is_no_drift(world, exported):
    world.commit()
    assert ("warning", "drift") not in kinds(world, exported)


def test_each_named_file_that_changed_is_drift(world, exported):
    world.commit()
    world.write({"a.py": "changed", "b.py": "changed", "app.txt": "not named"})
    assert kinds(world, exported).count(("warning", "drift")) == 2


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("- Create: `app.txt`", ("warning", "exists")),
        ("- Delete: `old.py`", ("warning", "missing")),
        ("- Modify: `old.py`\n- Delete: `old.py`", ("warning", "missing")),
        ("- Modify: `old.py` (rename it to `app.txt`)", ("warning", "missing")),
        ("- Modify: `old.py`", ("error", "missing")),
        ("- Modify: `old.py`: remove the unused import", ("error", "missing")),
        ("- Delete: `../old.py`", ("error", "outside")),
    ],
)
def test_a_plan_that_may_be_begun_is_excused_only_its_own_work(world, text, expected):
    assert kinds(world, OURS + text, may_be_begun=True) == [expected]


def test_steps_outside_the_selection_may_have_been_done(world):
    text = OURS + "1. x\n   - Create: `app.txt`\n2. y\n   - Create: `new.txt`\n"
    assert kinds(world, text) == [("error", "exists")]
    assert kinds(world, text, steps="2") == []


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1. Modify `a.py:40-50`", [("warning", "stale-line")]),
        ("1. Modify `a.py:2-50`", []),
        ("1. Extend `a.py`\n2. Modify `a.py:40`", []),
    ],
)
def test_a_line_past_the_end_of_a_file_is_stale(world, text, expected):
    world.write({"a.py": "x\ny\n"})
    assert kinds(world, text) == expected


@pytest.mark.parametrize("header", ["", OURS], ids=["theirs", "ours"])
@pytest.mark.parametrize(
    ("line", "is_unread"),
    [
        ("- Check: `grep TODO app.txt` prints nothing", True),
        ("- Check: `app.txt`", True),
        ("- Check: `pytest`", False),
        ("- Check: by eye", False),
        ("- [x] Check: `app.txt`", False),
    ],
)
def test_a_check_that_is_not_run_is_pointed_out(world, header, line, is_unread):
    expected = [("warning", "unread-check")] if is_unread else []
    assert kinds(world, f"{header}### Step 1: Mend\n{line}\n") == expected


def test_what_a_ticked_step_has_changed_is_no_drift(world):
    plan = export.with_provenance("- [x] Modify: `app.txt`\n", "task", "opus", Project(world.repo))
    world.write({"app.txt": "fixed"})
    assert kinds(world, plan) == []
