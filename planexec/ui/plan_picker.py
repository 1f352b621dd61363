"""Finds the plans that were written last, and asks which to hand off."""

import time
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from planexec.errors import Invalid, Stop
from planexec.plans import document
from planexec.project import Project
from planexec.ui.asking import ask_for_text
from planexec.ui.console import err, say
from planexec.ui.wording import one_line, plural

_MOST_PLANS = 5
_SECONDS_IN = {"day": 86_400, "hour": 3_600, "minute": 60}
_WIDTH_BESIDE_TITLE = len("  10 ") + len("  59 minutes ago")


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


async def pick_plan(groups: Mapping[str, Sequence[FoundPlan]], project: Project) -> Path | None:
    """List the plans under their headings, and return the one that is chosen, or None."""
    paths: dict[str, Path] = {}
    for heading, plans in groups.items():
        if plans:
            say(err, (heading, "bold"))
        for plan in plans:
            number = str(len(paths) + 1)
            paths[number] = plan.path
            _show_plan(number, plan, project)

    while True:
        try:
            reply = await ask_for_text("Execute which plan? Its number, or Enter for none:")
        except Stop:  # the input was closed
            return None
        if not reply or reply in paths:
            return paths.get(reply)


def _show_plan(number: str, plan: FoundPlan, project: Project) -> None:
    title = one_line(plan.title, err.width - _WIDTH_BESIDE_TITLE)
    say(err, (f"{number:>4} ", "bold cyan"), title, (f"  {_age(plan.modified)}", "dim"))
    path = Path(project.display(plan.path))
    if path.is_relative_to(Path.home()):
        path = "~" / path.relative_to(Path.home())
    say(err, (f"     {path}", "dim"))


def _age(modified: float) -> str:
    seconds = time.time() - modified
    for unit, length in _SECONDS_IN.items():
        if seconds >= length:
            return f"{plural(int(seconds // length), unit)} ago"
    return "just now"
