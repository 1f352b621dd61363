"""Marks each session whose spending may not all be in its run's journal yet, in case planexec is killed."""

from pathlib import Path
from typing import Any

import msgspec

from planexec.files import replace_bytes
from planexec.project import user_state_dir
from planexec.store import lines


class Unsettled(msgspec.Struct, frozen=True):
    session: str
    run_folder: str
    phase: str
    since: float
    """Up to this time, the journal agrees with Claude Code's own totals."""
    totals: dict[str, Any]
    """Those totals."""

    def save(self) -> None:
        replace_bytes(_file_of(self.session), lines.encode(self))


def clear(session: str) -> None:
    _file_of(session).unlink(missing_ok=True)


def find_all() -> list[Unsettled]:
    """Return the marks of every project. There are none unless a run is going, or was killed."""
    decoder = msgspec.json.Decoder(Unsettled)
    marks: list[Unsettled] = []
    for file in _folder().glob("*.json"):
        marks += lines.read(file, decoder)
    return marks


def _folder() -> Path:
    return user_state_dir() / "unsettled"


def _file_of(session: str) -> Path:
    return _folder() / f"{session}.json"
