from planexec.policy.suite import configures_runner, runner_part

PYPROJECT = b"[project]\nname = 'a'\n"


def test_a_new_dependency_is_no_change_to_the_runner():
    changed = PYPROJECT + b"dependencies = []"
    assert runner_part("pyproject.toml", changed) == runner_part("pyproject.toml", PYPROJECT)


def test_a_new_pytest_setting_is_a_change_to_the_runner():
    changed = PYPROJECT + b"[tool.pytest]\na = 1"
    assert runner_part("pyproject.toml", changed) != runner_part("pyproject.toml", PYPROJECT)


def test_the_script_that_a_check_runs_configures_the_runner():
    assert configures_runner("check.py", ["python check.py"])


def test_a_file_that_a_check_only_reads_does_not():
    assert not configures_runner("a.txt", ["grep x a.txt"])
