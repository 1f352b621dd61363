"""`wait`: sitting out a rate or usage limit, with no session open and nothing spent."""

import time

import anyio

from planexec import events
from planexec.claude.faults import RateLimited, SpendCapReached
from planexec.store.journal import Journal

_FIRST_PAUSE_SECONDS = 2.0
_LONGEST_PAUSE_SECONDS = 900.0
_LOOK_AT_THE_CLOCK_SECONDS = 10.0


class LimitWaiter:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._waited = 0.0
        self._pause = _FIRST_PAUSE_SECONDS
        """For a limit that has no stated end, or outlasts it. A request that is refused costs nothing."""

    async def sit_out(self, limit: RateLimited) -> bool:
        """Wait until it is worth trying again. Return False at once if the settings do not allow that."""
        settings = self._journal.setup.settings
        if not settings.wait:
            return False
        now = time.time()
        if isinstance(limit, SpendCapReached) and not _has_end_in_sight(limit, now):
            self._journal.note("wait-hours", "the spend limit has no end in sight, so it is not waited for")
            return False
        until = max(limit.resets_at or 0.0, now + self._pause)
        if self._waited + until - now > settings.wait_hours * 3600:
            self._journal.note("wait-hours", f"the limit outlasts `wait-hours` ({settings.wait_hours:g})")
            return False

        self._waited += until - now
        self._pause = min(2 * self._pause, _LONGEST_PAUSE_SECONDS)
        self._journal.add(events.PhaseBegan("wait"))
        self._journal.add(events.WaitingForLimit(until))
        while time.time() < until:  # a timer would stand still while a laptop sleeps
            await anyio.sleep(min(until - time.time(), _LOOK_AT_THE_CLOCK_SECONDS))
        return True


def _has_end_in_sight(cap: SpendCapReached, now: float) -> bool:
    """Say whether the cap's stated end is still to come, or has only just passed. It may otherwise last a month."""
    return cap.resets_at is not None and now < cap.resets_at + _LONGEST_PAUSE_SECONDS
