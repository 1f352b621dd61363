"""Which of several plans build on which."""

import re
from collections.abc import Callable, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import takewhile
from os.path import normpath
from pathlib import Path
from typing import NamedTuple

from planexec.errors import Invalid
from planexec.plans.frontmatter import Links
from planexec.spelling import list_some

_WORD = re.compile(r"[^\W_]+")
_FILLERS = ("plan", "md")


class PlanFile(NamedTuple):
    path: Path
    links: Links


class Needs(NamedTuple):
    ancestors: tuple[int, ...]
    """The positions of all the plans that this one builds on, each after those that it builds on itself."""
    absent: tuple[str, ...]
    """The names in its `depends_on` that match none of the plans."""


def resolve(plans: Sequence[PlanFile], *, in_order: bool = False) -> list[Needs]:
    """Return what each plan needs, and refuse a cycle. With `in_order`, one that names none needs all before it."""
    parents: dict[int, list[int]] = {}
    absent: dict[int, list[str]] = {}
    for position, plan in enumerate(plans):
        parents[position] = []
        absent[position] = []
        for name in plan.links.depends_on:
            parent = _find(name, plan, plans)
            found = _plans_of_phase(name, plan, plans) if parent is None else [parent]
            parents[position] += found
            if not found:
                absent[position].append(name)
        if in_order and not parents[position]:
            parents[position] = list(range(position))

    order = _sort(parents, plans)
    ancestors: dict[int, set[int]] = {}
    for position in order:
        inherited = [ancestors[parent] for parent in parents[position]]
        ancestors[position] = set(parents[position]).union(*inherited)

    needs = []
    for position in range(len(plans)):
        earliest_first = tuple(other for other in order if other in ancestors[position])
        needs.append(Needs(earliest_first, tuple(absent[position])))
    return needs


def _sort(parents: Mapping[int, Sequence[int]], plans: Sequence[PlanFile]) -> list[int]:
    try:
        return list(TopologicalSorter(parents).static_order())
    except CycleError as error:
        cycle = " needs ".join(plans[position].path.name for position in reversed(error.args[1]))
        raise Invalid(f"The plans form a cycle: {cycle}.", "Mend their `depends_on`, or their order.") from None


def _find(name: str, asker: PlanFile, plans: Sequence[PlanFile]) -> int | None:
    """Return the position of the plan that `name` means. The more exact ways to match come first."""
    folder = asker.path.parent
    words = _words(name)
    within_phase = (*_numbers(asker)[:-1], *words)
    tests: list[Callable[[PlanFile], bool]] = [
        lambda plan: str(plan.path) == normpath(folder / name),
        lambda plan: plan.path.as_posix().endswith((f"/{name}", f"/{name}.md")),
        lambda plan: plan.links.id == name,
    ]
    if words:
        tests += [
            lambda plan: words in (_words_of_file(plan), _words(plan.links.id)),
            lambda plan: words == _numbers(plan),
            lambda plan: within_phase == _numbers(plan) and plan.path.parent == folder,
        ]

    for test in tests:
        matches = [position for position, plan in enumerate(plans) if test(plan)]
        beside_asker = [position for position in matches if plans[position].path.parent == folder]
        matches = beside_asker or matches
        if len(matches) > 1:
            paths = list_some([str(plans[position].path) for position in matches])
            cause = f"{asker.path.name} depends on {name!r}, which could be any of {paths}."
            raise Invalid(cause, "Give each plan once, and name this one by its path.")
        if matches:
            return matches[0]
    return None


def _plans_of_phase(name: str, asker: PlanFile, plans: Sequence[PlanFile]) -> list[int]:
    """Return the positions of all the plans of the phase that `name` means, unless that is the asker's own."""
    positions = []
    for position, plan in enumerate(plans):
        phase = _words(plan.links.phase)
        is_named = _words(name) in (phase, ("phase", *_leading_numbers(phase)))
        if phase and is_named and phase != _words(asker.links.phase):
            positions.append(position)
    return positions


def _words(name: str) -> tuple[str, ...]:
    """Return a name without its style: `03-01-PLAN.md` and `3.1` both give ("3", "1")."""
    words = [word for word in _WORD.findall(name.casefold()) if word not in _FILLERS]
    return tuple(word.lstrip("0") or "0" for word in words)


def _words_of_file(plan: PlanFile) -> tuple[str, ...]:
    """Return the words of a file's name or, for one like `001-auth/plan.md`, of its folder's."""
    return _words(plan.path.stem) or _words(plan.path.parent.name)


def _numbers(plan: PlanFile) -> tuple[str, ...]:
    """Return the numbers of a plan's phase and of the plan, or else those that open the name of its file."""
    in_file_name = _leading_numbers(_words_of_file(plan))
    own = _leading_numbers(_words(plan.links.plan))
    if not own:
        return in_file_name
    phase = _leading_numbers(_words(plan.links.phase))
    if len(own) > 1:
        return own
    return (*(phase or in_file_name[:-1]), *own)


def _leading_numbers(words: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(takewhile(str.isdigit, words))
