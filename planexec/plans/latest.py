"""Finds the plans that were written last."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from planexec.errors import Invalid
from planexec.plans import document

_MOST_PLANS = 5


class FoundPlan(NamedTuple):
    path: Path
    title: str
    body: str
    modified: float


def latest_plans(folders: Iterable[Path], *, known: Collection[FoundPlan] = ()) -> list[FoundPlan]:
    """Return the newest few plans in these folders, less repeats, copies of `known` ones and unreadable files."""
    bodies = {plan.body for plan in known}
    found: list[FoundPlan] = []
    for modified, path in _newest_first(folders):
        try:
            plan = document.load(path)
        except Invalid:
            continue
        body = plan.body.strip()
        if body not in bodies:
            bodies.add(body)
            found.append(FoundPlan(path, plan.title or path.stem, body, modified))
        if len(found) == _MOST_PLANS:
            break
    return found


def _newest_first(folders: Iterable[Path]) -> list[tuple[float, Path]]:
    files = []
    for folder in folders:
        for path in folder.glob("*.md"):
            with suppress(OSError):
                if path.is_file():
                    files.append((path.stat().st_mtime, path))
    return sorted(files, reverse=True)
