"""What a file's name suggests. It is a first hint: `sides` decides, and what stays in doubt is tried both ways."""

import posixpath
import re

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
_SOURCE = re.compile(
    r"\.(?:pyi?|[cm]?[jt]sx?|vue|svelte|go|rs|[ch]|cc|[ch]pp|java|kt|scala|cs|swift|rb|php|lua|pl|exs?|zig|dart|hs|ml)$"
)
_SCRIPT = re.compile(r"\.(?:sh|bash|awk|sed)$|(?:^|/)[^./]+$")
_CHECKING_WORD = re.compile(r"(?<![a-z])(?:tests?|checks?|verify|smoke|ci)(?![a-z])")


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


def is_source(path: str) -> bool:
    return bool(_SOURCE.search(path))


def is_script(path: str) -> bool:
    """Return whether the file is in a language that serves for glue as often as for the product."""
    return bool(_SCRIPT.search(path))


def suggests_checking(path: str) -> bool:
    return bool(_CHECKING_WORD.search(posixpath.basename(path).lower()))
