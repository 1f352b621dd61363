"""What earlier calls of `commit` did with a run. It is a hint about the repository, and is checked against it."""

from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from planexec.changes import FileChange
from planexec.committing.repository import Repository
from planexec.store import lines
from planexec.store.git import Git
from planexec.store.journal import Journal
from planexec.store.workspace.blobs import Blobs

if TYPE_CHECKING:
    from planexec.committing.contents import Contents


class _Committed(msgspec.Struct, frozen=True, tag="committed"):
    commit: str
    checkpoint: int


class _Rewritten(msgspec.Struct, frozen=True, tag="rewritten"):
    """A hook, such as a formatter, changed the run's files and refused the commit."""

    changes: tuple[FileChange, ...]


_DECODER: msgspec.json.Decoder[_Committed | _Rewritten] = msgspec.json.Decoder(_Committed | _Rewritten)


def save_commit(journals: list[Journal], commit: str) -> None:
    for journal in journals:
        lines.append(_file(journal), _Committed(commit, journal.ledger.checkpoint))


def committed_edits(git: Git, journal: Journal) -> int | None:
    """Return how many of the run's edits are in commits that HEAD descends from, or None if there is no such commit."""
    entries = list(lines.read(_file(journal), _DECODER))
    for entry in reversed(entries):
        if isinstance(entry, _Committed) and git.ask("merge-base", "--is-ancestor", entry.commit, "HEAD") is not None:
            return entry.checkpoint
    return None


def save_rewrites(repository: Repository, journal: Journal, contents: "Contents") -> list[str]:
    """Keep what a hook has made of the files that held nothing but the run's work. Return their paths.

    Otherwise its changes would count as the user's, and every later commit would be refused for the same reason.
    """
    now = [FileChange(path, contents.final[path], repository.on_disk(path)) for path in contents.wholly_the_runs]
    changes = [change for change in now if change.old != change.new]
    if changes:
        Blobs(repository.project, journal.folder.snapshots).copy_changes(repository.blobs, changes)
        lines.append(_file(journal), _Rewritten(tuple(changes)))
    return sorted(change.path for change in changes)


def rewrites(repository: Repository, journal: Journal) -> dict[str, list[FileChange]]:
    """Return the hooks' rewrites of each file, oldest first."""
    source = Blobs(repository.project, journal.folder.snapshots)
    by_path = defaultdict(list)
    for entry in lines.read(_file(journal), _DECODER):
        if isinstance(entry, _Rewritten):
            repository.blobs.copy_changes(source, entry.changes)
            for change in entry.changes:
                by_path[change.path].append(change)
    return by_path


def _file(journal: Journal) -> Path:
    return journal.folder.path / "commits.jsonl"
