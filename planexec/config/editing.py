"""Adds to the project's configuration, with the checks that its files suggest.

It only ever appends, so every byte and comment that was there stays.
"""

from datetime import date
from pathlib import Path
from typing import Any

import msgspec
import tomli_w

from planexec.config import layers
from planexec.config.schema import Waiver
from planexec.config.suite import detect_test_command
from planexec.errors import Invalid
from planexec.files import decode, replace_bytes, with_line_ends_of
from planexec.project import Project


def initialise(start: Path) -> tuple[Path, str]:
    """Write a first configuration. Return the file and what was added: nothing, if it was configured already."""
    existing = layers.find_project_file(start)
    if existing:
        return existing.path, ""

    path = _file_to_configure(Project(start))
    table: dict[str, Any] = {"plan": "opus", "exec": "haiku", "escalate": ["sonnet"]}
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
    existing = layers.find_project_file(start, having="policy")
    if not existing:
        raise Invalid("This project has no policy to make an exception to.", "docs/configuration.md shows one.")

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
