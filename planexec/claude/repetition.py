"""Notices a model that goes round in circles, since every turn of the circle is paid for."""

import json
import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

from planexec.errors import Status, Stop

MAX_REQUESTS_WITHOUT_NEWS = 20
_NUMBER = re.compile(r"\d+")


class Repetition:
    """A request brings news if one of its calls ran, and has not been made with the same result before."""

    def __init__(self) -> None:
        self._seen: set[int] = set()
        self._requests_without_news: Counter[str | None] = Counter()

    def start_anew(self) -> None:
        """Forget the count, because the model has been told something new."""
        self._requests_without_news.clear()

    def is_going_in_circles(self, subagent: str | None, calls_that_ran: Iterable[dict[str, Any]]) -> bool:
        """Take in the calls of one request, and say whether their agent has now had too many without news."""
        fingerprints = {_fingerprint(call) for call in calls_that_ran}
        if fingerprints <= self._seen:
            self._requests_without_news[subagent] += 1
        else:
            self._requests_without_news[subagent] = 0
        self._seen |= fingerprints
        return self._requests_without_news[subagent] >= MAX_REQUESTS_WITHOUT_NEWS


def went_in_circles(model: str) -> Stop:
    cause = f"{model} made {MAX_REQUESTS_WITHOUT_NEWS} requests in a row that only repeated itself or were denied."
    return Stop(Status.FAILED, cause, "Continue with `planexec resume RUN`, perhaps with --answer or another model.")


def _fingerprint(call: dict[str, Any]) -> int:
    arguments = json.dumps(call["tool_input"], sort_keys=True)
    result = _NUMBER.sub("", str(call.get("tool_response")))  # timings differ each time, and are no news
    return hash((call["tool_name"], arguments, result))
