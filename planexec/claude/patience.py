"""How long the API is waited for. Long thinking looks the same as a hang, so there are two limits."""

import math

from planexec.errors import RESUME, Status, Stop

TIMEOUTS_WITHOUT_PROGRESS = 3
"""A response may think for this many stall timeouts."""


class StallTimer:
    def __init__(self, stall_timeout: float, now: float) -> None:
        self._stall_timeout = stall_timeout
        self._heard_at = now
        self._progressed_at = now
        self._next_try_at = now

    def hear_ping(self, now: float) -> None:
        self._heard_at = now

    def hear_progress(self, now: float) -> None:
        self._heard_at = now
        self._progressed_at = now

    def expect_retry(self, at: float) -> None:
        """Stop both clocks until a failed request is made again."""
        self._next_try_at = max(self._next_try_at, at)

    def deadline(self, *, expects_pings: bool) -> float:
        """Return when to give up. A subagent's pings are not passed on, so its silence means nothing."""
        deadline = max(self._progressed_at, self._next_try_at) + TIMEOUTS_WITHOUT_PROGRESS * self._stall_timeout
        if expects_pings:
            return min(deadline, max(self._heard_at, self._next_try_at) + self._stall_timeout)
        return deadline

    def stalled(self, now: float) -> Stop:
        seconds = math.floor(now - self._progressed_at)
        return Stop(Status.API_ERROR, f"The API stalled: no answer came for {seconds} s (stall-timeout).", RESUME)
