"""The header of a plan. It may be ours, someone else's or broken; only ours changes how a plan is treated."""

import re
import tomllib
from typing import Any, NamedTuple

import msgspec

_HEADER = re.compile(r"(\+\+\+|---)[ \t]*\n(?:(.*?)\n)??\1[ \t]*(?:\n|\Z)", re.DOTALL)
_LOOKS_LIKE_DATA = re.compile(r"\s*(?:#.*\n\s*)*(?:[\w\"'.-]+ *[:=]|\[|\Z)")
_TODOS = re.compile(r"^todos:.*(?:\n(?:[ -].*)?)*", re.MULTILINE)
_LARGEST_TODO_LIST = 200_000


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


class Header(NamedTuple):
    length: int = 0
    provenance: Provenance | None = None
    todos: tuple[Todo, ...] = ()


def read_header(text: str) -> Header:
    found = _HEADER.match(text)
    if not found or not _LOOKS_LIKE_DATA.match(source := found[2] or ""):
        return Header()  # two horizontal rules around prose are no header
    if found[1] == "---":
        return Header(found.end(), todos=_todos(source))
    try:
        return Header(found.end(), msgspec.convert(tomllib.loads(source), Provenance))
    except (tomllib.TOMLDecodeError, msgspec.ValidationError, RecursionError):
        return Header(found.end())


def write_header(provenance: Provenance) -> str:
    import tomli_w

    # Strings stay on one line, so that no task can hold a line that closes the header.
    return f"+++\n{tomli_w.dumps(msgspec.to_builtins(provenance))}+++\n"


def _todos(source: str) -> tuple[Todo, ...]:
    # The list alone, since the prose fields beside it are often not valid YAML.
    if not (found := _TODOS.search(source)) or len(found[0]) > _LARGEST_TODO_LIST:
        return ()
    import yaml

    try:
        items: Any = yaml.load(found[0], yaml.BaseLoader)["todos"]  # strings only: no tags, no objects
        todos = [(item["content"], item.get("status") in ("completed", "done", "cancelled")) for item in items]
    except (yaml.YAMLError, LookupError, TypeError, RecursionError):
        return ()
    return tuple(Todo(title, done) for title, done in todos if isinstance(title, str))
