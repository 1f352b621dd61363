"""Marks each session whose spending may not all be in its run's journal yet, in case planexec is killed.

A mark is only a precaution, so one that cannot be written, read or removed stops nothing.
"""

from contextlib import suppress
from pathlib import Path

import msgspec

from planexec.files import replace_bytes
from planexec.project import user_state_dir
from planexec.results import Tokens
from planexec.store import lines


class Unsettled(msgspec.Struct, frozen=True):
    session: str
    run_folder: str
    phase: str
    since: float
    """When the turn began."""
    counted: dict[str, Tokens]
    """For each model, how much of Claude Code's running totals the journal had by then."""

    def save(self) -> None:
        with suppress(OSError):
            replace_bytes(_file_of(self.session), lines.encode(self))


def clear(session: str) -> None:
    with suppress(OSError):
        _file_of(session).unlink()


def find_all() -> list[Unsettled]:
    """Return the marks of every project. There are none unless a run is going, or was killed."""
    decoder = msgspec.json.Decoder(Unsettled)
    marks: list[Unsettled] = []
    for file in _files():
        with suppress(OSError):
            marks += lines.read(file, decoder)
    return marks


def _files() -> list[Path]:
    try:
        return list(_folder().glob("*.json"))
    except OSError:
        return []


def _folder() -> Path:
    return user_state_dir() / "unsettled"


def _file_of(session: str) -> Path:
    return _folder() / f"{session}.json"
