"""Files that hold the runner's settings among other things: pyproject.toml, package.json and setup.cfg."""

import json
import posixpath
import re
import tomllib
from collections.abc import Callable
from typing import Any

import tomli_w

_PACKAGING_TOOLS = ("poetry", "uv", "setuptools", "setuptools_scm", "flit")
_NODE_RUNNER_KEYS = ("scripts", "config", "jest", "mocha", "ava", "c8", "nyc", "eslintConfig")
# From a heading such as [tool:pytest] up to the next heading.
_SETUP_CFG_SECTION = re.compile(r"^\[(?:tool:pytest|coverage:|tox:|mypy|flake8).*?(?=^\[|\Z)", re.MULTILINE | re.DOTALL)


def is_manifest(path: str) -> bool:
    return posixpath.basename(path) in _MERGERS


def with_old_runner_settings(path: str, old: str, new: str) -> str:
    """Return the new file with the runner's settings of the old one. That is `new` itself if they are the same."""
    merge = _MERGERS[posixpath.basename(path)]
    try:
        return merge(old, new)
    except (ValueError, AttributeError, TypeError):
        return old  # a malformed file counts as a whole


def _merge_pyproject(old: str, new: str) -> str:
    project = tomllib.loads(new)
    old_tools = tomllib.loads(old).get("tool", {})
    new_tools = project.get("tool", {})
    runners = [tool for tool in old_tools | new_tools if tool not in _PACKAGING_TOOLS]
    tools = _with_old_keys(old_tools, new_tools, runners)
    if tools == new_tools:
        return new
    return tomli_w.dumps(project | {"tool": tools})


def _merge_package_json(old: str, new: str) -> str:
    package = json.loads(new)
    merged = _with_old_keys(json.loads(old or "{}"), package, list(_NODE_RUNNER_KEYS))
    if merged == package:
        return new
    return json.dumps(merged, indent=2) + "\n"


def _merge_setup_cfg(old: str, new: str) -> str:
    old_sections = [section.strip() for section in _SETUP_CFG_SECTION.findall(old)]
    new_sections = [section.strip() for section in _SETUP_CFG_SECTION.findall(new)]
    if old_sections == new_sections:
        return new
    return "\n".join([_SETUP_CFG_SECTION.sub("", new), *old_sections, ""])


def _with_old_keys(old: dict[str, Any], new: dict[str, Any], keys: list[str]) -> dict[str, Any]:
    kept = {key: value for key, value in new.items() if key not in keys}
    restored = {key: value for key, value in old.items() if key in keys}
    return kept | restored


_MERGERS: dict[str, Callable[[str, str], str]] = {
    "pyproject.toml": _merge_pyproject,
    "package.json": _merge_package_json,
    "setup.cfg": _merge_setup_cfg,
}
