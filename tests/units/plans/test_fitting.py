"""Which checks of someone else's plan run in this project."""

import pytest

from planexec.events import ChecksListed, ListedCheck, UnfitCheck
from planexec.plans.document import parse
from planexec.plans.fitting import fit_checks
from planexec.project import Project


def fitted(world, text, *, checks=(), unfit=(), skipped=()):
    listed = ChecksListed(tuple(ListedCheck(*check) for check in checks), tuple(UnfitCheck(*check) for check in unfit))
    return fit_checks(parse(text), Project(world.repo), listed, skipped)


@pytest.mark.parametrize(
    ("command", "local"),
    [
        ("cd /Users/ann/repo && npm test", "npm test"),
        (r'cd "C:\My code\repo" && npm test', "npm test"),
        ("cd /Users/ann/repo/lib && pytest", "cd lib && pytest"),
        ("cd /usr && ls", "cd /usr && ls"),
        ("cd /Users/ann/shop && npm test", None),
        ("cd /shop && npm test", None),
        ("pytest /Users/ann/shop/tests", None),
        ("grep -q x /srv/shop/a.py", None),
        ("grep -q '/api/v1/prices' a.py", "grep -q '/api/v1/prices' a.py"),
    ],
)
def test_a_path_on_the_authors_machine_is_made_the_projects_or_drops_the_check(world, command, local):
    world.write({"lib/a.py": ""})
    plan = fitted(world, f"1. Round\n   - Check: `{command}`\n")
    assert plan.steps[0].check == local
    assert plan.dropped_checks == (() if local else ((1, command, "it names a path on another machine"),))


def test_a_path_into_this_very_project_is_made_relative_so_that_a_worktree_checks_itself(world):
    world.write({"lib/a.py": ""})
    assert fitted(world, f"1. Check: `cd {world.repo}/lib && pytest`\n").steps[0].check == "cd lib && pytest"


def test_a_check_waits_for_the_step_that_writes_its_file(world):
    text = "1. Modify: `a.py`\n   - Check: `pytest t.py::a`\n2. Create: `t.py`\n   - Check: `ruff check`\n"
    assert [step.check for step in fitted(world, text).steps] == [None, "pytest t.py::a && ruff check"]


@pytest.mark.parametrize(
    ("text", "check", "command"),
    [
        ("Run `npm test`.", ("npm test", "."), "npm test"),
        ("Then run npm test.", ("npm test", "my web"), "cd 'my web' && npm test"),
        ("Add `api/a.js`, and run `npm test`", ("npm test", "api"), "cd api && npm test"),
        ("Run `cd lib && make`", ("cd lib && make", "lib"), "cd lib && make"),
        ("<verify>make &amp;&amp; make test passes</verify>", ("make && make test", "."), "make && make test"),
        ("Run:\n\n    make\n    make test\n", ("make\nmake test", "."), "make\nmake test"),
    ],
)
def test_a_readers_check_runs_in_its_folder(world, text, check, command):
    world.write({"my web/package.json": "{}", "lib/Makefile": ""})
    plan = fitted(world, text, checks=[check])
    assert (plan.commands, plan.dispensable_checks) == ([command], {command})


@pytest.mark.parametrize(
    ("check", "reason"),
    [
        (("npm test && touch x", "."), "word for word"),
        (("npm  test", "."), "word for word"),
        (("npm\ntest", "."), "word for word"),
        (("ls /", "."), "word for word"),
        (("ls /tmp", "."), "word for word"),
        (("", "."), "word for word"),
        (("npm test", ".."), "its folder"),
        (("npm test", "out"), "its folder"),
        (("npm test", "nowhere"), "its folder"),
        (("npm test", "web; touch x"), "its folder"),
    ],
)
def test_a_readers_check_is_held_to_the_plan_and_the_project(world, check, reason):
    (world.repo / "out").symlink_to(world.home)
    plan = fitted(world, "Run `npm test` and `ls /tmp/a`.", checks=[check])
    [dropped] = plan.dropped_checks
    assert plan.commands == []
    assert reason in dropped.reason


def test_a_skipped_steps_command_is_no_check(world):
    text = "1. Run `pytest a.py`\n2. Run `pytest b.py`\n"
    plan = fitted(world, text, checks=[("pytest a.py", "."), ("pytest b.py", ".")], skipped={2})
    assert (plan.commands, plan.dropped_checks) == (["pytest a.py"], ())


def test_a_check_that_is_set_aside_at_one_step_still_runs_at_another(world):
    text = "1. Red\n   - Verify: `pytest`\n2. Green\n   - Verify: `pytest`\n"
    assert [step.check for step in fitted(world, text, unfit=[("pytest", "red")]).steps] == [None, "pytest"]


def test_a_reader_cannot_weaken_a_check_that_was_written_for_planexec(world):
    plan = fitted(world, "1. Round\n   - Check: `pytest`\n", checks=[("pytest", ".")], unfit=[("pytest", "round")])
    assert (plan.steps[0].check, plan.commands, plan.dispensable_checks) == ("pytest", [], set())
