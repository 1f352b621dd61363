"""Which files make up a project's tests, and which tell their runner what to do."""

import json
import posixpath
import re
import tomllib
from collections.abc import Iterable

from planexec.policy.shell import split

_TEST_PATH = re.compile(
    r"""
      (?:^|/) (?:tests?|specs?|__tests__|__snapshots__|testdata|e2e) / (?!.*\.md$)   # tests/a.py, not tests/README.md
    | (?:^|/) (?:test_[^/]*|tests?\.\w+) $                                           # test_app.py, tests.rs
    | [._] (?:test|spec) \.\w+ $                                                     # app_test.go, app.spec.ts
    | [a-z] Tests? \. (?:java|kt|cs|php|swift|scala) $                               # AppTest.java
    """,
    re.VERBOSE,
)
_RUNNER_FILE = re.compile(
    r"""
      conftest\.py | sitecustomize\.py | \.?pytest\.(?:ini|toml) | tox\.(?:ini|toml) | noxfile\.py | \.coveragerc
    | \.?ruff\.toml | \.?mypy\.ini | pyproject\.toml | setup\.cfg
    | (?:jest|vitest|playwright|karma|cypress|ava) \. (?:config|conf|setup|workspace) \.\w+
    | \.mocharc\..* | package\.json
    | \.rspec | phpunit\.xml.*
    """,
    re.VERBOSE,
)
_TASK_FILES = {"make": ("makefile", "gnumakefile"), "just": ("justfile",), "rake": ("rakefile",)}
_INTERPRETER = re.compile(r"python[\d.]*|sh|bash|node|ruby|perl|lua|php")
_PYTHON_TOOLS = ("pytest", "tox", "coverage", "ruff", "mypy", "pyright")
_NODE_TOOLS = ("jest", "mocha", "ava")
_CHECKING_SCRIPT = re.compile("test|lint|check")
# From a heading such as [tool:pytest] up to the next heading.
_SETUP_CFG_SECTION = re.compile(r"^\[(?:tool:pytest|coverage:|tox:|mypy|flake8).*?(?=^\[|\Z)", re.MULTILINE | re.DOTALL)


def is_test(path: str) -> bool:
    return bool(_TEST_PATH.search(path))


def configures_runner(path: str, checks: Iterable[str]) -> bool:
    """Return whether the file is a runner's configuration, or a script or task file that a check runs."""
    if _RUNNER_FILE.fullmatch(posixpath.basename(path)):
        return True
    for check in checks:
        for command in split(check) or []:
            if command.words and _is_run_by(path, command.words):
                return True
    return False


def _is_run_by(path: str, words: list[str]) -> bool:
    program = posixpath.basename(words[0])
    name = posixpath.basename(path)
    if name.lower() in _TASK_FILES.get(program, ()):
        return True

    scripts = words[:1]
    if _INTERPRETER.fullmatch(program):
        scripts = words[:2]
    for script in scripts:
        # The check may run in a subfolder, so only the end of the path has to match.
        ending = "/" + script.removeprefix("./")
        if f"/{path}".endswith(ending):
            return True
    return False


def runner_part(path: str, content: bytes) -> object:
    """Return the part of a file that the runner reads. A new dependency in pyproject.toml weakens no test."""
    name = posixpath.basename(path)
    text = content.decode("utf-8-sig", errors="replace")
    if name == "setup.cfg":
        return _SETUP_CFG_SECTION.findall(text)
    try:
        if name == "pyproject.toml":
            return _pyproject_part(text)
        if name == "package.json":
            return _package_json_part(text)
    except (ValueError, AttributeError):
        pass  # a malformed file counts as a whole
    return content


def _pyproject_part(text: str) -> list[object]:
    tools = tomllib.loads(text).get("tool", {})
    return [tools.get(tool) for tool in _PYTHON_TOOLS]


def _package_json_part(text: str) -> list[object]:
    package = json.loads(text or "{}")
    scripts = package.get("scripts", {})
    checking_scripts = {name: script for name, script in scripts.items() if _CHECKING_SCRIPT.search(name)}
    tool_settings = [package.get(tool) for tool in _NODE_TOOLS]
    return [checking_scripts, *tool_settings]
