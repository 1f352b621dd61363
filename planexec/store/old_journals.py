"""Journals of earlier releases: the events that only they have, and what those mean today."""

from collections.abc import Iterable, Iterator
from typing import Literal

from msgspec.structs import replace

from planexec import events
from planexec.errors import Status
from planexec.results import AttemptSummary
from planexec.work import WHOLE_PLAN, Attempt, Described, Verdict


class Snapshotted(events.Event, frozen=True):
    """`workspace/old_snapshots.py` turns these into edits."""

    moment: Literal["before", "after"]
    snapshot: str


class Intervened(events.Event, frozen=True):
    paths: tuple[str, ...]


class Littered(events.Event, frozen=True):
    blobs: dict[str, str]


class Excused(events.Event, frozen=True):
    path: str
    reason: str


class Judged(events.Event, frozen=True):
    attempt: AttemptSummary


def upgrade(stored: Iterable[events.Event]) -> Iterator[events.Event]:
    """Yield today's events unchanged, and in the place of each older one those that now say the same."""
    for event in _keeping_checks_confined(_without_time_for_snapshots(stored)):
        for upgraded in _upgrade_one(event):
            yield upgraded if upgraded is event else replace(upgraded, run=event.run, at=event.at)


def _without_time_for_snapshots(stored: Iterable[events.Event]) -> Iterator[events.Event]:
    """Date events back by the time that snapshots took, which release 0.1 did not count as the run's."""
    uncounted = 0.0
    previous_at = 0.0
    for event in stored:
        if isinstance(event, Snapshotted):
            uncounted += event.at - previous_at
        elif isinstance(event, events.Resumed | events.Ended):
            uncounted = 0.0
        previous_at = event.at
        yield replace(event, at=event.at - uncounted) if uncounted else event


def _keeping_checks_confined(stored: Iterable[events.Event]) -> Iterator[events.Event]:
    """Mend the approval that release 0.2 repeated after a cold read, without its list of confined checks."""
    confined: tuple[str, ...] = ()
    is_plan_shown = False
    for event in stored:
        if isinstance(event, events.PhaseBegan):
            is_plan_shown = event.phase == "approve"
        elif isinstance(event, events.Approved):
            is_repeated = not (event.unread or is_plan_shown)
            if is_repeated and confined:
                event = replace(event, confined=confined)
            confined = event.confined
        yield event


def _upgrade_one(event: events.Event) -> list[events.Event]:
    match event:
        case Snapshotted(moment="before"):
            return [events.ExecutionBegan()]
        case Snapshotted() | Intervened():
            return []
        case Littered():
            return [events.ChecksLeft(tuple(event.blobs))]
        case Excused():
            return [events.NotNeeded(WHOLE_PLAN, event.reason, (event.path,))]
        case Judged(attempt=judged):
            attempt = Attempt(step=WHOLE_PLAN, model=judged.model, outcome="done")
            problems = tuple(Described(text, judged.by_reviewer) for text in judged.problems)
            return [events.Attempted(attempt), events.Assessed(Verdict(WHOLE_PLAN, problems))]
        case events.Ended(result=result) if result.status is Status.FAILED and not result.step_results:
            is_preexisting = any(check.preexisting for check in result.checks)
            return [events.GaveUp("preexisting"), event] if is_preexisting else [event]
    return [event]
