"""The header of a plan. It may be ours, someone else's or broken; only ours changes how a plan is treated."""

import re
import tomllib
from typing import TYPE_CHECKING, NamedTuple

import msgspec

from planexec.plans.marks import Mark

if TYPE_CHECKING:
    import yaml

_HEADER = re.compile(
    r"""
    (?P<fence>\+\+\+|---) [ \t]*\n
    (?:(?P<source>.*?)\n)??
    (?P=fence) [ \t]*(?:\n|\Z)
    """,
    re.DOTALL | re.VERBOSE,
)
# After any comments comes `key:`, `key =`, `[table]` or nothing.
_LOOKS_LIKE_DATA = re.compile(r"\s*(?:#.*\n\s*)*(?:[\w\"'.-]+ *[:=]|\[|\Z)")
# The line `todos:`, and the indented lines and list items below it.
_TODOS = re.compile(r"^todos:.*(?:\n(?:[ -].*)?)*", re.MULTILINE)
_LARGEST_TODO_LIST = 200_000
_DONE_STATUSES = ("completed", "done", "cancelled")


class Provenance(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    planexec: int
    """The format version, which also marks the header as ours."""
    task: str = ""
    planner: str = ""
    labelled: bool = False
    """Its planner was told to label every file, and is held to that."""
    base: str | None = None
    uncommitted: dict[str, str] = {}
    """Checksums of named files that differed from `base` when the plan was written."""


class Todo(NamedTuple):
    title: str
    done: bool
    marks: tuple[Mark, ...]
    """Its status, if it has one that can be rewritten in place."""


class Header(NamedTuple):
    length: int = 0
    provenance: Provenance | None = None
    todos: tuple[Todo, ...] = ()


def read_header(text: str) -> Header:
    """Return the TOML or YAML front matter of a plan, which is empty if there is none."""
    found = _HEADER.match(text)
    if not found:
        return Header()
    source = found["source"] or ""
    if not _LOOKS_LIKE_DATA.match(source):
        return Header()  # two horizontal rules around prose are no header
    if found["fence"] == "---":
        return Header(found.end(), todos=_read_todos(source))
    return Header(found.end(), provenance=_read_provenance(source))


def write_header(provenance: Provenance) -> str:
    """Return the front matter that marks a plan as planexec's own."""
    import tomli_w

    # Strings stay on one line, so that no task can hold a line that closes the header.
    source = tomli_w.dumps(msgspec.to_builtins(provenance))
    return f"+++\n{source}+++\n"


def _read_provenance(source: str) -> Provenance | None:
    try:
        return msgspec.convert(tomllib.loads(source), Provenance)
    except (tomllib.TOMLDecodeError, msgspec.ValidationError, RecursionError):
        return None


def _read_todos(source: str) -> tuple[Todo, ...]:
    # The list alone, since the prose fields beside it are often not valid YAML.
    found = _TODOS.search(source)
    if not found or len(found[0]) > _LARGEST_TODO_LIST:
        return ()
    import yaml

    try:
        document = yaml.compose(found[0], yaml.BaseLoader)  # nodes, which know their places and build no objects
    except (yaml.YAMLError, RecursionError):
        return ()
    entries = _fields(document).get("todos")
    if not isinstance(entries, yaml.SequenceNode):
        return ()
    lines = found[0].split("\n")
    first_line = 2 + source.count("\n", 0, found.start())
    todos = []
    for entry in entries.value:
        fields = _fields(entry)
        if "content" not in fields:
            return ()
        title = fields["content"].value
        status = fields.get("status")
        if isinstance(title, str):
            is_done = status is not None and status.value in _DONE_STATUSES
            todos.append(Todo(title, is_done, _status_marks(status, lines, first_line)))
    return tuple(todos)


def _fields(node: "yaml.Node | None") -> "dict[str, yaml.Node]":
    import yaml

    if not isinstance(node, yaml.MappingNode):
        return {}
    return {key.value: value for key, value in node.value if isinstance(key, yaml.ScalarNode)}


def _status_marks(status: "yaml.Node | None", lines: list[str], first_line: int) -> tuple[Mark, ...]:
    """Return where a status is written, unless it is empty or is more than a word in or out of quotes."""
    if status is None or not status.value or not isinstance(status.value, str):
        return ()
    row = status.start_mark.line
    column = status.start_mark.column
    line = "".join(lines[row : row + 1])
    if line.startswith(("'", '"'), column):
        column += 1
    if not line.startswith(status.value, column):
        return ()
    is_done = status.value in _DONE_STATUSES
    return (Mark(first_line + row, column, status.value, is_done, "status", "completed", "pending"),)
