"""Which files make up a project's tests, and which tell their runner what to do."""

import json
import re
import tomllib
from collections.abc import Iterable

from planexec.policy.shell import split

_TEST = re.compile(
    r"(?:^|/)(?:tests?|specs?|__tests__|__snapshots__|testdata|e2e)/(?!.*\.md$)|(?:^|/)(?:test_[^/]*|tests?\.\w+)$"
    r"|[._](?:test|spec)\.\w+$|[a-z]Tests?\.(?:java|kt|cs|php|swift|scala)$"
)
_RUNNER_FILE = re.compile(
    r"conftest\.py|sitecustomize\.py|\.?pytest\.(?:ini|toml)|tox\.(?:ini|toml)|noxfile\.py|\.coveragerc|\.rspec"
    r"|(?:jest|vitest|playwright|karma|cypress|ava)\.(?:config|conf|setup|workspace)\.\w+|\.mocharc\..*|phpunit\.xml.*"
    r"|\.?ruff\.toml|\.?mypy\.ini|pyproject\.toml|setup\.cfg|package\.json"
)
_TASK_FILES = {"make": ("makefile", "gnumakefile"), "just": ("justfile",), "rake": ("rakefile",)}
_INTERPRETER = re.compile(r"python[\d.]*|sh|bash|node|ruby|perl|lua|php")
_PYTHON_TOOLS = ("pytest", "tox", "coverage", "ruff", "mypy", "pyright")


def is_test(path: str) -> bool:
    return bool(_TEST.search(path))


def configures_runner(path: str, checks: Iterable[str]) -> bool:
    name = path.rpartition("/")[2]
    for command in (command for check in checks for command in split(check) or () if command.words):
        program = command.words[0].rpartition("/")[2]
        scripts = command.words[:2] if _INTERPRETER.fullmatch(program) else command.words[:1]
        is_the_script = any(f"/{path}".endswith(f"/{script.removeprefix('./')}") for script in scripts)
        if is_the_script or name.lower() in _TASK_FILES.get(program, ()):
            return True
    return bool(_RUNNER_FILE.fullmatch(name))


def runner_part(path: str, content: bytes) -> object:
    """The part of a file that the runner reads. A new dependency in pyproject.toml bends no test."""
    name, text = path.rpartition("/")[2], content.decode("utf-8-sig", errors="replace")
    try:
        if name == "pyproject.toml":
            return [tomllib.loads(text).get("tool", {}).get(tool) for tool in _PYTHON_TOOLS]
        if name == "package.json":
            package = json.loads(text or "{}")
            scripts = {
                key: value for key, value in package.get("scripts", {}).items() if re.search("test|lint|check", key)
            }
            return [scripts, *map(package.get, ("jest", "mocha", "ava"))]
    except (ValueError, AttributeError):
        return content
    if name == "setup.cfg":
        return re.findall(r"^\[(?:tool:pytest|coverage:|tox:|mypy|flake8).*?(?=^\[|\Z)", text, re.MULTILINE | re.DOTALL)
    return content
