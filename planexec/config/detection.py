"""Works out how a project runs its tests, from the files that it has."""

import json
import re
import shutil
from pathlib import Path

from planexec.files import read_text_if_present

_COMMAND_BY_FILE = {
    "Cargo.toml": "cargo test",
    "go.mod": "go test ./...",
    "pom.xml": "mvn -q test",
    "gradlew": "./gradlew test",
    "mix.exs": "mix test",
    ".rspec": "bundle exec rspec",
    "Package.swift": "swift test",
}
_NODE_COMMAND_BY_LOCK = {"pnpm-lock.yaml": "pnpm test", "yarn.lock": "yarn test", "bun.lock": "bun run test"}
_PYTEST_COMMAND_BY_LOCK = {
    "uv.lock": "uv run pytest -q",
    "poetry.lock": "poetry run pytest -q",
    "pdm.lock": "pdm run pytest -q",
}
_PYTEST_IN_ENVIRONMENT = (".venv/bin/pytest", "venv/bin/pytest")
_PYTEST_FILES = ("pytest.ini", "conftest.py", "test_*.py", "test*/**/test_*.py")
_MAKE_TEST_TARGET = re.compile(r"^test\s*:", re.MULTILINE)


def detect_test_command(folder: Path) -> str | None:
    if _has_node_test_script(folder):
        return _first_present(folder, _NODE_COMMAND_BY_LOCK) or "npm test"
    if _uses_pytest(folder):
        return _first_present(folder, _PYTEST_COMMAND_BY_LOCK) or f"{_pytest_program(folder)} -q"
    command = _first_present(folder, _COMMAND_BY_FILE)
    if command:
        return command
    if _MAKE_TEST_TARGET.search(read_text_if_present(folder / "Makefile")):
        return "make test"
    return None


def _first_present(folder: Path, command_by_file: dict[str, str]) -> str | None:
    """Return the command of the first of these files that the folder has."""
    for name, command in command_by_file.items():
        if (folder / name).exists():
            return command
    return None


def _pytest_program(folder: Path) -> str:
    """Return the pytest of the project's own environment, by its path unless that environment is active."""
    on_path = shutil.which("pytest")
    for program in _PYTEST_IN_ENVIRONMENT:
        if (folder / program).is_file():
            is_active = on_path is not None and (folder / program).samefile(on_path)
            return "pytest" if is_active else program
    return "pytest"


def _has_node_test_script(folder: Path) -> bool:
    try:
        package = json.loads(read_text_if_present(folder / "package.json"))
        script = package.get("scripts", {}).get("test")
    except (ValueError, AttributeError):
        return False
    # `npm init` writes a script that only says so.
    return bool(script) and "no test specified" not in script


def _uses_pytest(folder: Path) -> bool:
    if "pytest" in read_text_if_present(folder / "pyproject.toml"):
        return True
    return any(any(folder.glob(pattern)) for pattern in _PYTEST_FILES)
