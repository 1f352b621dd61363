"""A guess about someone else's plan never fails right work."""

import pytest

from planexec.plans.document import parse
from planexec.plans.fitting import fit_checks, without_commands_of
from planexec.plans.lint import lint
from planexec.plans.targets import find_targets, untouched
from planexec.plans.tree import Tree
from planexec.project import Project


def held_back_by(world, text, changed=()):
    plan = parse(text)
    tree = Tree(Project(world.repo))
    targets = find_targets(plan, plan.steps, lint(plan, tree).resolved, tree)
    return [target.path for target in untouched(targets, changed) if target.is_binding]


@pytest.mark.parametrize(
    ("line", "path"),
    [
        ("Modify: `app.txt`", "app.txt"),
        ("**Create:** `new.txt`", "new.txt"),
        ("`app.txt` (modify)", "app.txt"),
        ("Files to delete:\n   - `app.txt`", "app.txt"),
    ],
)
def test_a_label_binds(world, line, path):
    assert held_back_by(world, f"1. {line}\n") == [path]


@pytest.mark.parametrize(
    "line",
    [
        "Remove `app.txt` from the manifest",
        "Modify: `app.txt` if its text is stale",
        "Add: `config.timeout`",
        "Modify: `mistyped/app.txt`",
        "Delete: `gone.txt`",
        "Create: `app.txt`",
        "Create: `build/out.txt`",
    ],
)
def test_prose_a_caveat_or_a_label_that_the_tree_belies_does_not(world, line):
    assert held_back_by(world, f"1. {line}\n") == []


def xml_task(files, name="Round"):
    return f"<task>\n<name>{name}</name>\n<files>{files}</files>\n</task>\n"


def test_a_task_is_held_back_if_none_of_its_files_changed(world):
    text = xml_task("a.py, b.py") + xml_task("c.py")
    assert held_back_by(world, text, changed=["a.py"]) == ["c.py"]


@pytest.mark.parametrize(
    "text", [xml_task("a.py", "Verify the totals"), xml_task("a.py (if needed)"), xml_task("a.py, lib/*.py")]
)
def test_a_task_that_may_leave_its_files_alone_is_not(world, text):
    assert held_back_by(world, text) == []


def fitted_check(world, command):
    plan = parse(f"1. Round\n   - Check: `{command}`\n")
    return fit_checks(plan, Project(world.repo)).steps[0].check


@pytest.mark.parametrize(
    ("command", "local"),
    [
        ("cd /Users/ann/shop && npm test", "npm test"),
        ('cd "C:\\My code\\shop" && npm test', "npm test"),
        ("cd /Users/ann/shop/web && npm test", "cd web && npm test"),
        ("cd /Users/ann/lib && pytest", "pytest"),
        ("cd /Users/ann/repo/lib && pytest", "cd lib && pytest"),
        ("cd /usr && ls", "cd /usr && ls"),
        ("pytest /Users/ann/shop/tests", None),
        ("grep -q x /srv/shop/a.py", None),
        ("grep -q '/api/v1/prices' a.py", "grep -q '/api/v1/prices' a.py"),
    ],
)
def test_a_path_on_the_authors_machine_is_made_the_projects(world, command, local):
    world.write({"web/package.json": "{}", "lib/a.py": ""})
    assert fitted_check(world, command) == local


def test_a_path_into_this_very_project_is_made_relative_so_that_a_worktree_checks_itself(world):
    world.write({"lib/a.py": ""})
    assert fitted_check(world, f"cd {world.repo}/lib && pytest") == "cd lib && pytest"


def test_a_check_waits_for_the_step_that_writes_its_file(world):
    text = "1. Modify: `a.py`\n   - Check: `pytest t.py::a`\n2. Create: `t.py`\n   - Check: `ruff check`\n"
    plan = fit_checks(parse(text), Project(world.repo))
    assert [step.check for step in plan.steps] == [None, "pytest t.py::a && ruff check"]


def test_a_command_that_the_plan_says_fails_already_is_no_check():
    assert parse("- [x] Run `npm run lint` (3 pre-existing errors)\n- [ ] Run `npm test`\n").commands == ["npm test"]


def test_a_skipped_steps_command_is_no_final_check():
    plan = parse("1. Run `pytest a.py`\n2. Run `pytest b.py`\n")
    assert without_commands_of(plan, {2}).commands == ["pytest a.py"]


@pytest.mark.parametrize(
    ("files", "commands"),
    [("`web/a.js`", ["cd web && npm test"]), ("`web/a.js` and `api/b.js`", []), ("`new/a.js`", ["npm test"])],
)
def test_a_package_managers_command_runs_in_the_package_that_the_plan_is_about(world, files, commands):
    world.write({"web/package.json": "{}", "api/package.json": "{}"})
    plan = parse(f"1. Mend {files}\n2. Run `npm test`\n")
    assert fit_checks(plan, Project(world.repo)).commands == commands


@pytest.mark.parametrize(
    ("command", "local"),
    [
        ("npx vitest run src/a.test.js", "cd web && npx vitest run src/a.test.js"),
        ("npx eslint web/src", "npx eslint web/src"),
        ("pytest shop/test_a.py", "cd api && pytest shop/test_a.py"),
        ('python -c "from shop.a import b"', 'cd api && python -c "from shop.a import b"'),
        ("pytest", "pytest"),
    ],
)
def test_a_command_runs_in_the_package_that_has_the_folders_it_names(world, command, local):
    world.write({"web/package.json": "{}", "admin/package.json": "{}", "api/pyproject.toml": ""})
    plan = parse(f"1. Mend `web/src/a.js`, `admin/b.js` and `api/shop/a.py`\n   - Check: `{command}`\n")
    assert fit_checks(plan, Project(world.repo)).steps[0].check == local


def test_a_skipped_steps_command_is_no_final_check_in_a_package_either(world):
    world.write({"web/package.json": "{}"})
    plan = fit_checks(parse("1. Mend `web/a.js`\n2. Run `npm test`\n"), Project(world.repo))
    assert without_commands_of(plan, {2}).commands == []


def test_a_dropped_check_is_kept_with_its_reason(world):
    plan = fit_checks(parse("1. Round\n   - Check: `pytest /Users/ann/tests`\n"), Project(world.repo))
    assert plan.dropped_checks == ((1, "pytest /Users/ann/tests", "it names a path on another machine"),)


def test_python_that_cannot_be_compiled_is_no_check(world):
    plan = parse('<task>\n<name>a</name>\n<verify>python -c "import a; def b(): pass"</verify>\n</task>\n')
    assert plan.steps[0].check is not None
    assert fit_checks(plan, Project(world.repo)).steps[0].check is None
