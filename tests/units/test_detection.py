"""Which test command `init` writes, and what it advises."""

import json
import tomllib

import pytest

from planexec.cli.setup import init
from planexec.config.suite import detect_test_command


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A project that uses pytest, on a machine that has none on its PATH."""
    (tmp_path / "test_app.py").touch()
    (tmp_path / "bin").mkdir()
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    return tmp_path


def install_pytest(folder):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "pytest").touch(mode=0o755)


@pytest.mark.parametrize("environment", [".venv", "venv"])
def test_the_pytest_of_an_inactive_environment_is_named_by_its_path(project, environment):
    install_pytest(project / environment / "bin")
    assert detect_test_command(project) == f"{environment}/bin/pytest -q"


def test_the_projects_own_pytest_beats_the_machines(project):
    install_pytest(project / "bin")
    install_pytest(project / ".venv/bin")
    assert detect_test_command(project) == ".venv/bin/pytest -q"


def test_the_pytest_of_an_active_environment_needs_no_path(project, monkeypatch):
    install_pytest(project / ".venv/bin")
    monkeypatch.setenv("PATH", str(project / ".venv/bin"))
    assert detect_test_command(project) == "pytest -q"


def test_a_lock_file_beats_an_environment(project):
    install_pytest(project / ".venv/bin")
    (project / "uv.lock").touch()
    assert detect_test_command(project) == "uv run pytest -q"


def test_init_says_that_the_test_command_cannot_run(tmp_path, monkeypatch, capsys):
    (tmp_path / "mix.exs").touch()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("planexec.checks.bash.missing_program", lambda *_, **__: "mix")
    init()
    assert "mix is not on PATH" in capsys.readouterr().out


def package(script):
    return {"package.json": json.dumps({"scripts": {"test": script}})}


@pytest.mark.parametrize(
    ("files", "command"),
    [
        ({"manage.py": ""}, "python3 manage.py test --noinput"),
        ({"manage.py": "", "pytest.ini": ""}, "pytest -q"),
        ({"go.mod": ""}, "go test ./..."),
        (package("vitest"), "CI=1 npm test"),
        (package("vitest run"), "npm test"),
        (package("jest --watchAll"), "CI=1 npm test -- --watchAll=false"),
        ({"package.json": '{"workspaces": ["packages/*"]}'}, "CI=1 npm test --workspaces --if-present"),
        ({"pnpm-workspace.yaml": "", "pnpm-lock.yaml": ""}, "CI=1 pnpm --recursive test"),
    ],
)
def test_what_the_project_declares_beats_a_stray_python_test(project, files, command):
    for name, content in files.items():
        (project / name).write_text(content)
    assert detect_test_command(project) == command


def test_cmake_with_testing_enabled_means_ctest(project):
    (project / "CMakeLists.txt").write_text("project(a C)\nenable_testing()\n")
    (project / "Makefile").write_text("test:\n")
    assert "ctest" in detect_test_command(project)


def test_init_writes_the_pair_that_is_measured(world):
    init()
    assert tomllib.loads(world.read("planexec.toml")) == {"plan": "opus", "exec": "haiku", "escalate": ["sonnet"]}
