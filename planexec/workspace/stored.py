"""Runs that have stopped: opening one, after putting right what a kill or an upgrade has left, and finding its family.

A run and its follow-ups form a line: each follow-up builds on the last one that has not been undone.
"""

from collections.abc import Iterable, Iterator
from itertools import takewhile
from typing import NamedTuple

from planexec import events
from planexec.results import Result
from planexec.store import locks
from planexec.store.journal import Journal
from planexec.store.runs import RunFolder, Runs
from planexec.store.state import RunState
from planexec.workspace import old_snapshots, tracker
from planexec.workspace.workspace import Workspace


class Reopened(NamedTuple):
    workspace: Workspace
    finished: events.Restored | None
    """The restore during which planexec was killed, if there was one and it was made all the same."""


def reopen(journal: Journal) -> Reopened:
    """Return the run's workspace. The caller holds the run's lock."""
    workspace = _with_complete_ledger(journal)
    unfinished = journal.ledger.unfinished_restore
    written_to = workspace
    if isinstance(unfinished, events.Applied):
        written_to = Workspace(journal, journal.add, project=journal.setup.origin)
    if written_to.finish_restoring():
        return Reopened(workspace, unfinished)
    return Reopened(workspace, None)


def open_for_reading(folder: RunFolder) -> RunState:
    """Return a run's state, with its ledger complete unless the run is still going."""
    if folder.is_running():
        return RunState(folder)
    with locks.hold_run(folder.path):
        journal = Journal(folder)
        _with_complete_ledger(journal)
    return journal


def _with_complete_ledger(journal: Journal) -> Workspace:
    workspace = Workspace(journal, journal.add)
    old_snapshots.migrate(journal, workspace.blobs)
    tracker.record_last_calls(journal, workspace.blobs)
    return workspace


class Member(NamedTuple):
    folder: RunFolder
    result: Result


def group(results: Iterable[tuple[RunFolder, Result]]) -> list[list[Member]]:
    """Sort runs into families, the latest first. In each, the first run leads and its follow-ups come in order."""
    families: list[list[Member]] = []
    family_of: dict[str | None, list[Member]] = {}
    for folder, result in sorted(results, key=lambda run: run[1].started):
        family = family_of.get(result.parent, [])
        if not family:
            families.append(family)
        family.append(Member(folder, result))
        family_of[folder.id] = family
    return families[::-1]


def members(runs: Runs, folder: RunFolder) -> list[Member]:
    """Return the first run of `folder`'s family and all its follow-ups, oldest first."""
    first = Member(folder, folder.result())
    while first.result.parent:
        parent = runs.find(first.result.parent)
        first = Member(parent, parent.result())
    follow_ups = [member for member in _runs_since(runs, first.folder) if member.result.parent]
    return next(family for family in group([first, *follow_ups]) if family[0].folder.id == first.folder.id)


def standing(runs: Runs, folder: RunFolder) -> list[RunFolder]:
    """Return the first run of the family, and those follow-ups that have changes in the tree, oldest first."""
    first, *follow_ups = members(runs, folder)
    return [first.folder, *(member.folder for member in follow_ups if _has_changes(member))]


def _has_changes(member: Member) -> bool:
    ledger = open_for_reading(member.folder).ledger
    return bool(ledger.changes_between(0, with_unclaimed=True)) and not ledger.is_undone


def _runs_since(runs: Runs, folder: RunFolder) -> Iterator[Member]:
    """Yield the runs from the day before `folder`'s on. Ids are in local time, which can be set back."""
    earliest = folder.started_at() - 86_400
    newest_first = (Member(*pair) for pair in runs.results())
    return takewhile(lambda member: member.result.started >= earliest, newest_first)
