"""Tests that live inside source files: Python's doctests and Rust's test modules are parted from the code."""

import ast
import re
from typing import NamedTuple

from planexec.checks import stand_ins

_RUST_TEST_MODULE = re.compile(r"^#\[cfg\(test\)\]\s*mod \w+ \{\n.*?^\}\n?", re.MULTILINE | re.DOTALL)
_RUST_DOC_EXAMPLE = re.compile(r"^ *//[/!] ```.*?^ *//[/!] ```", re.MULTILINE | re.DOTALL)
_OTHER_INLINE_TEST = re.compile(
    r"""
      ^\s*\#\[(?:\w+::)?test\b              # Rust, outside a module that can be cut out
    | import\.meta\.vitest | ['"]node:test['"]
    | ^test[ ]"                             # Zig
    | ^\s*iex>                              # Elixir
    | ^def[ ]test_ | \(unittest\.TestCase\)
    | ^if[ ]__name__[ ]==.*\n(?:[ \t].*\n|\n)*?[ \t]+assert[ ]
    """,
    re.VERBOSE | re.MULTILINE,
)


class Parted(NamedTuple):
    old_code_new_tests: str
    new_code_old_tests: str
    new_tests: str


def part(path: str, old: str, new: str) -> Parted | None:
    """Return the two mixtures of a file, or None if it holds no changed tests that can be cut out."""
    if path.endswith(".py"):
        return _part_python(old, new)
    if path.endswith(".rs"):
        return _part_rust(old, new)
    return None


def are_inseparable(path: str, old: str, new: str) -> bool:
    """Return whether the old file holds tests that may have changed, and that `part` cannot put back."""
    if path.endswith(".py") and ">>>" in old and not (stand_ins.parse_python(old) and stand_ins.parse_python(new)):
        return True
    if path.endswith(".rs"):
        if any(example not in new for example in _RUST_DOC_EXAMPLE.findall(old)):
            return True
        old = _RUST_TEST_MODULE.sub("", old)
    return bool(_OTHER_INLINE_TEST.search(old))


def examples_in(text: str) -> list[tuple[str, str, object]]:
    """Return the doctest examples in a text, each as its source, its expected output and its options."""
    import doctest  # it brings unittest and pdb, which most runs can do without

    try:
        examples = doctest.DocTestParser().get_examples(text)
    except ValueError:
        return [(text, "", None)]
    return [(example.source, example.want, example.options) for example in examples]


def _part_python(old: str, new: str) -> Parted | None:
    old_doctests = _doctests(old)
    new_doctests = _doctests(new)
    added = _missing_from(old_doctests, new_doctests)
    removed = _missing_from(new_doctests, old_doctests)
    if not added and not removed:
        return None
    return Parted(_with_doctests(old, added), _with_doctests(new, removed), "\n".join(added))


def _doctests(text: str) -> list[str]:
    module = stand_ins.parse_python(text)
    if module is None:
        return []
    docstrings = []
    for node in ast.walk(module):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
            docstrings.append(ast.get_docstring(node) or "")
    return [docstring for docstring in docstrings if ">>>" in docstring]


def _missing_from(known: list[str], doctests: list[str]) -> list[str]:
    known_examples = [examples_in(docstring) for docstring in known]
    return [docstring for docstring in doctests if examples_in(docstring) not in known_examples]


def _with_doctests(text: str, doctests: list[str]) -> str:
    """Add doctests to a module through `__test__`, where every doctest runner looks."""
    if not doctests:
        return text
    table = {f"example_{number}": docstring for number, docstring in enumerate(doctests, 1)}
    return stand_ins.append_to_python_module(text, [f"__test__ = {table!r}"])


def _part_rust(old: str, new: str) -> Parted | None:
    old_tests = "".join(_RUST_TEST_MODULE.findall(old))
    new_tests = "".join(_RUST_TEST_MODULE.findall(new))
    if old_tests == new_tests:
        return None
    old_code = _RUST_TEST_MODULE.sub("", old)
    new_code = _RUST_TEST_MODULE.sub("", new)
    return Parted(old_code + new_tests, new_code + old_tests, new_tests)
