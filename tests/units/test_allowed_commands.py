import pytest

from planexec.policy.commands import is_a_check, is_covered


@pytest.mark.parametrize(
    ("check", "line"),
    [
        ("uv run pytest -q", 'uv run pytest a.py::b -v; echo "exit: $?"'),
        ("pytest tests/task", "pytest tests/task -k one"),
        ("cd web && npm test", "cd web && npm test -- a.ts | tail"),
        ("npm run test -- --ci", "npm run test -- --ci a.ts"),
        ("yarn test", "yarn test a.ts"),
        ("tox -e py", "tox -e py -- -k one"),
        ("cargo test", "cargo test parser"),
        ("./tool.sh check", "./tool.sh check more"),
    ],
)
def test_a_check_takes_further_arguments(check, line):
    assert is_a_check(line, [check])


@pytest.mark.parametrize(
    ("check", "further"),
    [
        ("make test", "clean"),
        ("make test", "-- clean"),
        ("make pytest", "clean"),
        ("/usr/bin/make -j4", "deploy"),
        ("cd api && just test", "deploy"),
        ("bundle exec rake test", "db:drop"),
        ("./gradlew test", "publish"),
        ("mvn -q test", "deploy"),
        ("task test", "release"),
        ("uv run nox -s tests", "release"),
        ("python -m tox -e pytest", "-e release"),
        ("npm run", "deploy"),
        ("npm test", "--prefix ../other"),
    ],
)
def test_a_task_runner_takes_no_arguments_that_could_name_another_task(check, further):
    assert not is_a_check(f"{check} {further}", [check])


def test_a_task_runner_can_be_piped_into_a_reader():
    assert is_a_check("make test 2>&1 | tail -20", ["make test"])


@pytest.mark.parametrize("check", ["rm -rf dist && make", "make && rm -rf dist"])
def test_a_removal_in_a_check_takes_no_further_arguments(check):
    assert not is_a_check("rm -rf dist ../other", [check])


def test_a_checks_options_cannot_be_swapped_for_a_task():
    assert not is_a_check("make deploy", ["make -j4"])


@pytest.mark.parametrize("line", ["pytest -q; rm a", "pytest -q > a", "pytest -q; cat /etc/x"])
def test_a_check_does_not_cover_what_else_the_line_does(line):
    assert not is_a_check(line, ["pytest -q"])


@pytest.mark.parametrize("line", ["cat /etc/x", "ls", "cd api && ls"])
def test_a_line_that_only_reads_is_no_check(line):
    assert not is_a_check(line, ["cd api && pytest -q"])


@pytest.mark.parametrize(("rule", "line"), [("Bash(make *)", "make && make test"), ("Bash(npm:*)", "npm test")])
def test_a_rule_allows_a_line_whose_commands_all_match(rule, line):
    assert is_covered(line, [rule])


@pytest.mark.parametrize("line", ["make; rm a", "maker", "make $(x)"])
def test_a_rule_allows_nothing_else(line):
    assert not is_covered(line, ["Bash(make *)"])
