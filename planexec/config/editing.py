"""Adds to the project's configuration. It only ever appends, so every byte and comment stays where it was."""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
import tomli_w

from planexec.config import layers
from planexec.config.schema import Waiver
from planexec.errors import Invalid
from planexec.files import decode, read_text, replace_bytes
from planexec.project import Project

_BY_MARKER = {
    "Cargo.toml": "cargo test",
    "go.mod": "go test ./...",
    "pom.xml": "mvn -q test",
    "gradlew": "./gradlew test",
    "mix.exs": "mix test",
    ".rspec": "bundle exec rspec",
    "Package.swift": "swift test",
}
_NODE_LOCKS = {"pnpm-lock.yaml": "pnpm test", "yarn.lock": "yarn test", "bun.lock": "bun run test"}
_PYTHON_LOCKS = {"uv.lock": "uv run ", "poetry.lock": "poetry run ", "pdm.lock": "pdm run "}


def detect_test_command(folder: Path) -> str | None:
    def first(by_file: dict[str, str]) -> str | None:
        return next((value for name, value in by_file.items() if (folder / name).exists()), None)

    def source(name: str) -> str:
        return read_text(folder / name) if (folder / name).is_file() else ""

    with suppress(ValueError, AttributeError):
        script = json.loads(source("package.json") or "{}").get("scripts", {}).get("test")
        if script and "no test specified" not in script:
            return first(_NODE_LOCKS) or "npm test"
    tests = (path for pattern in ("test_*.py", "test*/**/test_*.py", "conftest.py") for path in folder.glob(pattern))
    if "pytest" in source("pyproject.toml") or (folder / "pytest.ini").exists() or any(tests):
        return f"{first(_PYTHON_LOCKS) or ''}pytest -q"
    return first(_BY_MARKER) or ("make test" if re.search(r"^test\s*:", source("Makefile"), re.MULTILINE) else None)


def initialise(start: Path) -> tuple[Path, str]:
    """The file, and what was added to it: nothing, if it was configured already."""
    if found := layers.find_project_file(start):
        return found[0], ""
    project = Project(start)
    homes = (f for f in project.folders if (f / "pyproject.toml").is_file() or (f / "package.json").is_file())
    home = next(homes, project.root)
    path = home / ("pyproject.toml" if (home / "pyproject.toml").is_file() else "planexec.toml")
    table: dict[str, Any] = {"plan": "opus", "exec": "sonnet"}
    if command := detect_test_command(path.parent):
        table["verify"] = [command]
    added = ("[tool.planexec]\n" if path.name == "pyproject.toml" else "") + tomli_w.dumps(table)
    _append(path, added)
    return path, added


def add_waiver(start: Path, waiver: Waiver) -> Path:
    found = layers.find_project_file(start)
    if not found or "policy" not in found[1]:
        raise Invalid("This project has no policy to make an exception to.", "docs/hooks-and-policy.md shows one.")
    path, fields = found[0], msgspec.to_builtins(waiver, builtin_types=(type(waiver.until),))
    prefix = "tool.planexec." if path.name == "pyproject.toml" else ""
    _append(path, f"[[{prefix}policy.exceptions]]\n{tomli_w.dumps(fields)}")
    return path


def _append(path: Path, addition: str) -> None:
    old = path.read_bytes() if path.exists() else b""
    gap = "" if not old else "\n" if old.endswith(b"\n") else "\n\n"
    new = old + (gap + addition).replace("\n", "\r\n" if b"\r\n" in old else "\n").encode()
    try:
        layers.parse(path, decode(new, str(path)))
    except Invalid as error:
        raise Invalid(f"Nothing was changed. {error.cause}", f"Add this by hand:\n{addition}") from None
    replace_bytes(path, new)
