"""What a file's name suggests, and which part of a manifest configures the tests. `sides` has the last word."""

import json
import posixpath
import re
import tomllib
from collections.abc import Callable
from typing import Any

import tomli_w

_TEST = re.compile(
    r"""
      (?:^|/) (?:tests?|specs?|__tests__|__mocks__|e2e|testutils?) / (?!README)      # tests/a.py, not tests/README.md
    | (?:^|/) (?:testdata|fixtures?|goldens?|expected|(?:__)?snapshots(?:__)?) /     # golden/help.txt
    | (?:^|/) (?:test[_-][^/]*|tests?\.\w+|run[_-]?tests?(?:\.\w+)?) $               # test_app.py, run-tests.sh
    | [._-] (?:test|spec) \.\w+ $                                                    # app_test.go, app.spec.ts
    | [a-z] Tests? \. (?:java|kt|cs|php|swift|scala) $                               # AppTest.java
    | \. (?:golden|snap|expected|bats) $
    """,
    re.VERBOSE,
)
_RUNNER_FILE = re.compile(
    r"""
      conftest\.py | sitecustomize\.py | \.?pytest\.(?:ini|toml) | tox\.(?:ini|toml) | noxfile\.py | \.coveragerc
    | \.?ruff\.toml | \.?mypy\.ini | \.mocharc\..* | \.rspec | phpunit\.xml.*
    | (?:jest|vitest|playwright|karma|cypress|ava) \. (?:config|conf|setup|workspace) \.\w+
    """,
    re.VERBOSE,
)
_TASK_FILE = re.compile(r"(?:gnu)?makefile|justfile|rakefile|taskfile\.ya?ml|.*\.mk", re.IGNORECASE)
_DEPENDENCY_LIST = re.compile(r".*\.lock|.*-lock\.(?:json|yaml)|go\.(?:mod|sum)|requirements.*\.txt")
_PROSE = re.compile(
    r"""
      (?:^|/) (?:README|CHANGELOG|CHANGES|NEWS|LICENSE|CONTRIBUTING) (?:\.(?:md|rst|txt))? $
    | (?:^|/) docs?/ .* \.(?:md|rst) $
    """,
    re.VERBOSE,
)
_SCRIPT = re.compile(r"\.(?:sh|bash|awk|sed)$|(?:^|/)[^./]+$")
_CHECKING_WORD = re.compile(r"(?<![a-z])(?:tests?|checks?|verify|smoke|ci)(?![a-z])")

_PACKAGING_TOOLS = ("poetry", "uv", "setuptools", "setuptools_scm", "flit")
_NODE_RUNNER_KEYS = ("scripts", "config", "jest", "mocha", "ava", "c8", "nyc", "eslintConfig")
# From a heading such as [tool:pytest] up to the next heading.
_SETUP_CFG_SECTION = re.compile(r"^\[(?:tool:pytest|coverage:|tox:|mypy|flake8).*?(?=^\[|\Z)", re.MULTILINE | re.DOTALL)


def is_test(path: str) -> bool:
    """Return whether the file is named like a test, a fixture or a golden file."""
    return bool(_TEST.search(path))


def configures_runner(path: str) -> bool:
    return bool(_RUNNER_FILE.fullmatch(posixpath.basename(path)))


def is_task_file(path: str) -> bool:
    return bool(_TASK_FILE.fullmatch(posixpath.basename(path)))


def lists_dependencies(path: str) -> bool:
    return bool(_DEPENDENCY_LIST.fullmatch(posixpath.basename(path)))


def is_prose(path: str) -> bool:
    return bool(_PROSE.search(path))


def is_script(path: str) -> bool:
    """Return whether the file is in a language that serves for glue as often as for the product."""
    return bool(_SCRIPT.search(path))


def suggests_checking(path: str) -> bool:
    return bool(_CHECKING_WORD.search(posixpath.basename(path).lower()))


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


def is_packaging(path: str) -> bool:
    """Return whether the file is a manifest, a list of dependencies or a lock file."""
    return is_manifest(path) or lists_dependencies(path)
