"""The audit log: which model ran when, and why something was denied."""

import time
from collections.abc import Iterable, Iterator
from typing import Literal

import msgspec

from planexec.project import Project
from planexec.store import lines


class Entry(msgspec.Struct, frozen=True, kw_only=True):
    at: float = msgspec.field(default_factory=time.time)
    event: Literal["started", "switched", "allow", "ask", "deny"]
    model: str
    previous: str | None = None
    session: str
    """A Claude Code session, or a planexec run."""
    reason: str = ""


def add(project: Project, entry: Entry) -> None:
    lines.append(project.shared_state / "audit.jsonl", entry)


def read(project: Project) -> Iterator[Entry]:
    return lines.read(project.shared_state / "audit.jsonl", msgspec.json.Decoder(Entry))


def running_at(entries: Iterable[Entry], moment: float) -> list[Entry]:
    """For each session that had begun by then, the entry that put it on its model."""
    changes = (entry for entry in entries if entry.event in ("started", "switched") and entry.at <= moment)
    return sorted({entry.session: entry for entry in changes}.values(), key=lambda entry: entry.at)
