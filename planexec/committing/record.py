"""What earlier calls of `commit` did with a run. It is a hint about the repository, and is checked against it."""

from collections.abc import Sequence
from pathlib import Path

import msgspec

from planexec.store import lines
from planexec.store.git import Git
from planexec.store.journal import Journal


class Committed(msgspec.Struct, frozen=True, tag="committed"):
    commit: str
    checkpoint: int
    left_out: tuple[str, ...] = ()
    """The unclaimed files that it lacks."""


_DECODER = msgspec.json.Decoder(Committed)


def save_commit(journals: list[Journal], commit: str, left_out: Sequence[str]) -> None:
    for journal in journals:
        lines.append(_file(journal), Committed(commit, journal.ledger.checkpoint, tuple(left_out)))


def latest_commit(git: Git, journal: Journal) -> Committed | None:
    """Return the latest commit of the run's edits that HEAD descends from."""
    for entry in reversed(list(lines.read(_file(journal), _DECODER))):
        if git.ask("merge-base", "--is-ancestor", entry.commit, "HEAD") is not None:
            return entry
    return None


def _file(journal: Journal) -> Path:
    return journal.folder.path / "commits.jsonl"
