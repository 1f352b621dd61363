"""How long a request that keeps failing is tried again."""

import itertools
import os
from collections.abc import Awaitable, Callable
from typing import Any, Self

import anyio
from msgspec import Struct

from planexec.claude.faults import ApiError
from planexec.events import Waiting

OUTAGE_SECONDS = 300
"""The first failure that comes this long after the first one is the last."""
LONGEST_RATE_LIMIT_SECONDS = 90
"""A longer one is for `wait`, which closes the sessions meanwhile."""
RETRIES_WITHOUT_CONTACT = 3
_FIRST_BACK_OFF_SECONDS = 0.5
_LONGEST_OWN_BACK_OFF_SECONDS = 30
_REMINDER_SECONDS = 30
_PADDING = 1.25  # Claude Code adds up to a quarter to each wait


def back_off(attempt: int) -> float:
    """Return the seconds to wait after a failure that names no time, doubling as Claude Code does."""
    return float(min(_FIRST_BACK_OFF_SECONDS * 2 ** (attempt - 1), OUTAGE_SECONDS))


class FailedRequest(Struct, frozen=True):
    """A request that has failed, and is about to be made again."""

    error: ApiError
    attempt: int
    """How often it has failed, this time included."""
    seconds: float
    """The wait until the next try."""
    usage_resets_at: float | None = None

    @classmethod
    def from_event(cls, event: dict[str, Any]) -> Self:
        """Read Claude Code's `api_retry` event, which lacks the API's message."""
        return cls(
            error=ApiError(event.get("error_status"), str(event.get("error"))),
            attempt=event.get("attempt", 1),
            seconds=event.get("retry_delay_ms", 0) / 1000,
            usage_resets_at=event.get("usage_limit", {}).get("resets_at"),
        )

    @property
    def is_long_rate_limit(self) -> bool:
        """Say whether the API has asked for a long wait. Claude Code's own back-off grows long too, in the end."""
        longest_back_off = _PADDING * back_off(self.attempt)
        return self.error.is_rate_limit and self.seconds > max(LONGEST_RATE_LIMIT_SECONDS, longest_back_off)

    def only_repeats(self, previous: Self) -> bool:
        """Say whether this is no new failure: Claude Code reports the rest of a long wait every half minute."""
        return self.attempt == previous.attempt and previous.seconds - self.seconds > _REMINDER_SECONDS - 1

    def resets_at(self, now: float) -> float | None:
        """Return the time by which the limit will have ended, if the API has said so."""
        if self.usage_resets_at:
            return self.usage_resets_at
        if self.is_long_rate_limit:
            return now + self.seconds
        return None


class Reachability(Struct):
    """Whether the API has answered this command at all. Until it has, the address may simply be wrong."""

    has_answered: bool = False


class Outage:
    """The failures of a session or a probe since it last got somewhere."""

    def __init__(self, reachability: Reachability) -> None:
        self._reachability = reachability
        self._began: float | None = None

    def end(self) -> None:
        self._began = None

    def is_worth_waiting_for(self, retry: FailedRequest, now: float) -> bool:
        """Take in a failure, and say whether to let the next try go."""
        if self._began is None:
            self._began = now
        if not retry.error.is_no_connection:
            self._reachability.has_answered = True

        if retry.error.rejects_credentials or retry.is_long_rate_limit:
            return False
        if not self._reachability.has_answered and retry.attempt > RETRIES_WITHOUT_CONTACT:
            return False
        most_retries = os.environ.get("CLAUDE_CODE_MAX_RETRIES", "")
        if most_retries.isdecimal() and retry.attempt > int(most_retries):
            return False
        return now - self._began < OUTAGE_SECONDS and retry.seconds <= _PADDING * OUTAGE_SECONDS


async def with_retries(
    request: Callable[[], Awaitable[None]],
    read_error: Callable[[Exception], ApiError | None],
    reachability: Reachability,
    emit: Callable[[Waiting], None],
) -> None:
    """Make a request that Claude Code does not retry for us, showing each wait.

    Raise its last exception once that is not worth another try, or if `read_error` does not know it.
    """
    outage = Outage(reachability)
    for attempt in itertools.count(1):
        try:
            await request()
            return
        except Exception as exception:
            error = read_error(exception)
            if error is None or not error.may_pass:
                raise
            seconds = error.retry_after or min(back_off(attempt), _LONGEST_OWN_BACK_OFF_SECONDS)
            if not outage.is_worth_waiting_for(FailedRequest(error, attempt, seconds), anyio.current_time()):
                raise
        emit(Waiting(str(error), seconds))
        await anyio.sleep(seconds)
