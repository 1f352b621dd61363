"""The command that runs a project's tests. What the project declares comes before what its files suggest."""

import json
import re
import shutil
from pathlib import Path
from typing import Any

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
_CTEST = "cmake -S . -B build && cmake --build build && ctest --test-dir build --output-on-failure"
_ENABLES_CTEST = re.compile(r"^\s*(?:enable_testing\s*\(|include\s*\(\s*CTest\b)", re.MULTILINE | re.IGNORECASE)
_MAKE_TEST_TARGET = re.compile(r"^test\s*:", re.MULTILINE)

_NODE_TOOL_BY_LOCK = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "bun.lock": "bun run"}
_WORKSPACES_COMMAND_BY_TOOL = {
    "npm": "npm test --workspaces --if-present",
    "pnpm": "pnpm --recursive test",
    "yarn": "yarn workspaces run test",
    "bun run": "bun run --filter '*' test",
}
_WATCHES_UNLESS_IN_CI = re.compile(r"\bvitest\b(?! +(?:run|--run)\b)|\b(?:react-scripts|craco) test\b")
_WATCH_OPTION = re.compile(r"--watch(?:All)?(?![\w=-])")

_PYTHON_TOOL_BY_LOCK = {"uv.lock": "uv run", "poetry.lock": "poetry run", "pdm.lock": "pdm run"}
_VIRTUALENVS = (".venv", "venv")
_FILES_THAT_DECLARE_PYTEST = ("pyproject.toml", "setup.cfg", "tox.ini")


def detect_test_command(folder: Path) -> str | None:
    return _node_command(folder) or _declared_command(folder) or _suggested_command(folder)


def _declared_command(folder: Path) -> str | None:
    configures_pytest = any((folder / name).exists() for name in ("pytest.ini", "conftest.py"))
    if configures_pytest or any("pytest" in read_text_if_present(folder / name) for name in _FILES_THAT_DECLARE_PYTEST):
        return f"{_python_program(folder, 'pytest')} -q"
    if (folder / "manage.py").is_file():
        return f"{_python_program(folder, 'python3')} manage.py test --noinput"
    if _ENABLES_CTEST.search(read_text_if_present(folder / "CMakeLists.txt")):
        return _CTEST
    return _first_present(folder, _COMMAND_BY_FILE)


def _suggested_command(folder: Path) -> str | None:
    if _MAKE_TEST_TARGET.search(read_text_if_present(folder / "Makefile")):
        return "make test"
    if any(folder.glob("test_*.py")) or any(folder.glob("test*/**/test_*.py")):
        return f"{_python_program(folder, 'pytest')} -q"
    return None


def _first_present(folder: Path, value_by_file: dict[str, str]) -> str | None:
    """Return the value for the first of these files that the folder has."""
    for name, value in value_by_file.items():
        if (folder / name).exists():
            return value
    return None


def _python_program(folder: Path, name: str) -> str:
    """Return what starts a program of the project's own environment: its path, unless that environment is active."""
    tool = _first_present(folder, _PYTHON_TOOL_BY_LOCK)
    if tool:
        return f"{tool} {name}"
    for virtualenv in _VIRTUALENVS:
        program = Path(virtualenv, "bin", name)
        if (folder / program).is_file():
            is_active = shutil.which(name) == str(folder / program)
            return name if is_active else str(program)
    return name


def _node_command(folder: Path) -> str | None:
    tool = _first_present(folder, _NODE_TOOL_BY_LOCK) or "npm"
    script = _test_script(folder)
    if watch_option := _WATCH_OPTION.search(script):
        separator = " --" if tool == "npm" else ""
        return f"CI=1 {tool} test{separator} {watch_option[0]}=false"
    if script:
        return f"CI=1 {tool} test" if _WATCHES_UNLESS_IN_CI.search(script) else f"{tool} test"

    has_workspaces = "workspaces" in _package_in(folder) or (folder / "pnpm-workspace.yaml").exists()
    if not has_workspaces:
        return None
    if tool == "yarn" and (folder / ".yarnrc.yml").exists():
        return "CI=1 yarn workspaces foreach --all run test"
    return f"CI=1 {_WORKSPACES_COMMAND_BY_TOOL[tool]}"


def _test_script(folder: Path) -> str:
    match _package_in(folder):
        case {"scripts": {"test": str(script)}} if "no test specified" not in script:  # as `npm init` has it
            return script
    return ""


def _package_in(folder: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(read_text_if_present(folder / "package.json")))
    except (ValueError, TypeError):
        return {}
