"""A run and its follow-ups. They form a line: each follow-up builds on the last one that has not been undone."""

from collections.abc import Iterable, Iterator
from itertools import takewhile
from typing import NamedTuple

from planexec.results import Result
from planexec.store.runs import RunFolder, Runs
from planexec.workspace.workspace import open_for_reading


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


def follow_ups_after(runs: Runs, folder: RunFolder) -> list[RunFolder]:
    """Return the later runs of `folder`'s family, oldest first."""
    line = [member.folder for member in members(runs, folder)]
    position = [member.id for member in line].index(folder.id)
    return line[position + 1 :]


def _has_changes(member: Member) -> bool:
    ledger = open_for_reading(member.folder).ledger
    return bool(ledger.own_changes(with_unclaimed=True)) and not ledger.is_undone


def _runs_since(runs: Runs, folder: RunFolder) -> Iterator[Member]:
    """Yield the runs from the day before `folder`'s on. Ids are in local time, which can be set back."""
    earliest = folder.started_at() - 86_400
    newest_first = (Member(*pair) for pair in runs.results())
    return takewhile(lambda member: member.result.started >= earliest, newest_first)
