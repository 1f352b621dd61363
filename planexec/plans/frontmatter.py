"""The header of a plan. It may be ours, someone else's or broken; only ours changes how a plan is treated."""

import re
import tomllib
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import msgspec

from planexec.plans.outline import Mark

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
_DEPENDS_ON = ("depends_on", "depends-on", "dependsOn")
_NOTHING = ("", "~", "null", "none")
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


class Links(NamedTuple):
    """What a plan calls itself, and the plans that it builds on."""

    id: str = ""
    phase: str = ""
    plan: str = ""
    depends_on: tuple[str, ...] = ()


class Header(NamedTuple):
    length: int = 0
    provenance: Provenance | None = None
    todos: tuple[Todo, ...] = ()
    links: Links = Links()
    files: tuple[str, ...] = ()
    """GSD's `files_modified`."""


def read_header(text: str) -> Header:
    """Return the TOML or YAML front matter of a plan, which is empty if there is none."""
    found = _HEADER.match(text)
    if not found:
        return Header()
    source = found["source"] or ""
    if not _LOOKS_LIKE_DATA.match(source):
        return Header()  # two horizontal rules around prose are no header
    if found["fence"] == "---":
        values_of = partial(_yaml_values, source)
        files = tuple(values_of("files_modified"))
        return Header(found.end(), todos=_read_todos(source), links=_read_links(values_of), files=files)
    return Header(found.end(), provenance=_read_provenance(source), links=_read_links(partial(_toml_values, source)))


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


def _read_links(values_of: Callable[[str], list[str]]) -> Links:
    names = []
    for key in _DEPENDS_ON:
        names += [name.strip() for name in values_of(key)]
    depends_on = dict.fromkeys(name for name in names if name.casefold() not in _NOTHING)
    return Links(
        id=" ".join(values_of("id")),
        phase=" ".join(values_of("phase")),
        plan=" ".join(values_of("plan")),
        depends_on=tuple(depends_on),
    )


def _toml_values(source: str, key: str) -> list[str]:
    try:
        value = tomllib.loads(source).get(key, [])
    except (tomllib.TOMLDecodeError, RecursionError):
        return []
    if isinstance(value, list):
        return [str(item) for item in value]
    return [str(value)]


def _yaml_values(source: str, key: str) -> list[str]:
    """Return the items of one field as they are written, so that `01` and `1.10` stay so.

    A field that cannot be read is returned whole, to be reported as a name that matches nothing.
    """
    found = re.search(rf"^{key}:(?P<value>.*(?:\n(?:[ #\]-].*)?)*)", source, re.MULTILINE)
    if not found:
        return []
    import yaml

    unreadable = [" ".join(found["value"].split())]
    try:
        node = _fields(yaml.compose(found[0], yaml.BaseLoader)).get(key)
    except (yaml.YAMLError, RecursionError):
        return unreadable
    if isinstance(node, yaml.ScalarNode):
        return str(node.value).split(",")
    if isinstance(node, yaml.SequenceNode) and all(isinstance(item, yaml.ScalarNode) for item in node.value):
        return [item.value for item in node.value]
    return unreadable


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
