import pytest

from planexec.checks.commands import only_analyses, only_searches


@pytest.mark.parametrize(
    "command",
    [
        "grep -q total src/app.py",
        "! git grep TODO",
        "cat src/app.py | grep -c total",
        "test -f src/app.py && pytest",
        "grep -rq total src && pytest",
        "sh -c 'grep -q total src/app.py'",
        """python -c "assert 'total' in open('src/app.py').read()" """,
    ],
)
def test_a_search_of_the_source_is_known_for_one(command):
    assert only_searches(command, ["src/app.py"])


@pytest.mark.parametrize("command", ["pytest | tail", "python src/app.py | grep -q 9", "./app > out && diff out want"])
def test_a_search_of_a_programs_output_is_not(command):
    assert not only_searches(command, ["src/app.py"])


def test_linters_alone_run_nothing():
    assert only_analyses("uv run ruff check . && python -m mypy")


def test_a_linter_before_the_tests_does_not_hide_them():
    assert not only_analyses("ruff check . && pytest")
