"""What earlier calls of `commit` did with a run. It is a hint about the repository, and is checked against it."""

from collections.abc import Sequence
from pathlib import Path

import msgspec

from planexec.store import lines
from planexec.store.git import Git
from planexec.store.runs import RunFolder
from planexec.store.state.run_state import RunState


class Committed(msgspec.Struct, frozen=True, tag="committed"):
    commit: str
    checkpoint: int
    left_out: tuple[str, ...] = ()
    """The unclaimed files that it lacks."""


_DECODER = msgspec.json.Decoder(Committed)


def save_commit(states: Sequence[RunState], commit: str, left_out: Sequence[str]) -> None:
    for state in states:
        lines.append(_file(state.folder), Committed(commit, state.ledger.checkpoint, tuple(left_out)))


def latest_commit(git: Git, folder: RunFolder) -> Committed | None:
    """Return the latest commit of the run's edits that HEAD descends from."""
    for entry in reversed(list(lines.read(_file(folder), _DECODER))):
        if git.ask("merge-base", "--is-ancestor", entry.commit, "HEAD") is not None:
            return entry
    return None


def _file(folder: RunFolder) -> Path:
    return folder.path / "commits.jsonl"
