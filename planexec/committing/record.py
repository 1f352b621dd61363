"""What earlier calls of `commit` did with a run. It is a hint about the repository, and is checked against it."""

from pathlib import Path

import msgspec

from planexec.store import lines
from planexec.store.git import Git
from planexec.store.journal import Journal


class _Committed(msgspec.Struct, frozen=True, tag="committed"):
    commit: str
    checkpoint: int


_DECODER = msgspec.json.Decoder(_Committed)


def save_commit(journals: list[Journal], commit: str) -> None:
    for journal in journals:
        lines.append(_file(journal), _Committed(commit, journal.ledger.checkpoint))


def committed_edits(git: Git, journal: Journal) -> int | None:
    """Return how many of the run's edits are in commits that HEAD descends from, or None if there is no such commit."""
    for entry in reversed(list(lines.read(_file(journal), _DECODER))):
        if git.ask("merge-base", "--is-ancestor", entry.commit, "HEAD") is not None:
            return entry.checkpoint
    return None


def _file(journal: Journal) -> Path:
    return journal.folder.path / "commits.jsonl"
