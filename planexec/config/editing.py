"""Adds to the project's configuration, with the checks that its files suggest.

It only ever appends, so every byte and comment that was there stays.
"""

import json
import re
import shutil
from datetime import date
from pathlib import Path
from typing import Any

import msgspec
import tomli_w

from planexec.config import layers
from planexec.config.schema import Waiver
from planexec.errors import Invalid
from planexec.files import decode, read_text_if_present, replace_bytes, with_line_ends_of
from planexec.project import Project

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


def initialise(start: Path) -> tuple[Path, str]:
    """Write a first configuration. Return the file and what was added: nothing, if it was configured already."""
    existing = layers.find_project_file(start)
    if existing:
        return existing.path, ""

    path = _file_to_configure(Project(start))
    table: dict[str, Any] = {"plan": "opus", "exec": "sonnet"}
    test_command = detect_test_command(path.parent)
    if test_command:
        table["verify"] = [test_command]

    addition = tomli_w.dumps(table)
    if path.name == "pyproject.toml":
        addition = f"[tool.planexec]\n{addition}"
    _append(path, addition)
    return path, addition


def add_waiver(start: Path, waiver: Waiver) -> Path:
    """Add an exception to the project's policy, and return the file that holds it."""
    existing = layers.find_project_file(start)
    if not existing or "policy" not in existing.table:
        raise Invalid("This project has no policy to make an exception to.", "docs/hooks-and-policy.md shows one.")

    heading = "policy.exceptions"
    if existing.path.name == "pyproject.toml":
        heading = f"tool.planexec.{heading}"
    fields = msgspec.to_builtins(waiver, builtin_types=(date,))
    _append(existing.path, f"[[{heading}]]\n{tomli_w.dumps(fields)}")
    return existing.path


def _file_to_configure(project: Project) -> Path:
    """Return where a new configuration belongs: with the nearest package, or else at the root."""
    for folder in project.folders:
        if (folder / "pyproject.toml").is_file():
            return folder / "pyproject.toml"
        if (folder / "package.json").is_file():
            return folder / "planexec.toml"
    return project.root / "planexec.toml"


def _append(path: Path, addition: str) -> None:
    """Append after a blank line, unless that would leave the file invalid."""
    old = b""
    if path.exists():
        old = path.read_bytes()

    if not old:
        gap = ""
    elif old.endswith(b"\n"):
        gap = "\n"
    else:
        gap = "\n\n"
    new = old + with_line_ends_of(old, gap + addition)

    try:
        layers.parse(path, decode(new, str(path)))
    except Invalid as error:
        raise Invalid(f"Nothing was changed. {error.cause}", f"Add this by hand:\n{addition}") from None
    replace_bytes(path, new)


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
