"""The audit log: which model ran when, and why something was denied."""

import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal

import msgspec

from planexec.project import Project
from planexec.store import lines

EntryKind = Literal["started", "switched", "allow", "ask", "deny"]


class Entry(msgspec.Struct, frozen=True, kw_only=True):
    at: float = msgspec.field(default_factory=time.time)
    event: EntryKind
    model: str
    previous: str | None = None
    session: str
    """A Claude Code session, or a planexec run."""
    reason: str = ""


def add(project: Project, entry: Entry) -> None:
    lines.append(_log_file(project), entry)


def read(project: Project) -> Iterator[Entry]:
    return lines.read(_log_file(project), msgspec.json.Decoder(Entry))


def running_at(entries: Iterable[Entry], moment: float) -> list[Entry]:
    """Return, for each session that had begun by then, the entry that put it on its model."""
    latest_by_session = {}
    for entry in entries:
        if entry.event in ("started", "switched") and entry.at <= moment:
            latest_by_session[entry.session] = entry
    return sorted(latest_by_session.values(), key=lambda entry: entry.at)


def _log_file(project: Project) -> Path:
    return project.shared_state / "audit.jsonl"
