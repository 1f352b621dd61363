"""What is known about a request that failed, from each of the places where Claude Code reports one."""

import json
import re
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Self

TOO_MANY_REQUESTS = 429
_REJECTED_CREDENTIALS = (401, 403)
_REQUEST_TIMEOUT = 408
_FIRST_SERVER_ERROR = 500
_KINDS = {TOO_MANY_REQUESTS: "rate_limit", 529: "overloaded"}
_UNKNOWN = "unknown"
_LONGEST_MESSAGE = 500

_SPEND_CAP_CODE = "enforced_spend_limit_reached"
# "You have reached your API usage limits", or "... your specified workspace API usage limits" for one that is set
_SPEND_CAP_WORDS = re.compile(r"reached your (specified )?(workspace )?API usage limits")
# "You will regain access on 2026-09-01 at 00:00 UTC"
_REGAINING_ACCESS = re.compile(r"regain access on (?P<day>\d{4}-\d\d-\d\d) at (?P<time>\d\d:\d\d) UTC")
# "API error: 429 Slow down", as `set_model` raises it
_PROBE_RESPONSE = re.compile(r"API error: (?P<status>\d{3})\b(?P<message>.*)", re.DOTALL)
_PROBE_WITHOUT_RESPONSE = ("Network error", "API error", "Couldn't confirm model")  # the last is a time-out


@dataclass(frozen=True)
class ApiError:
    status: int | None
    """None if no response came, or if one broke off after its HTTP 200."""
    kind: str = _UNKNOWN
    """Claude Code's word for it, such as `overloaded`."""
    message: str = ""
    code: str = ""
    """The API's `details.error_code`, which only a transcript has."""
    retry_after: float = 0.0
    """The seconds that the API has asked to be left alone for, where that is known."""

    @classmethod
    def of_response(cls, status: int, message: str, retry_after: float = 0.0) -> Self:
        return cls(status, _KINDS.get(status, _UNKNOWN), one_line(message), retry_after=retry_after)

    @classmethod
    def from_probe(cls, error: Exception) -> Self | None:
        """Return the failed request behind an exception of `set_model`, or None if it has another cause."""
        text = str(error).removesuffix(" · model not changed")
        response = _PROBE_RESPONSE.match(text)
        if response:
            return cls.of_response(int(response["status"]), response["message"])
        if text.startswith(_PROBE_WITHOUT_RESPONSE):
            return cls(None, message=one_line(text))
        return None

    @classmethod
    def from_transcript(cls, recorded: dict[str, Any], kind: str) -> Self:
        """Return the error that an `api_error` entry holds. Its message is a status and then the response's body."""
        status = recorded.get("status")
        _, brace, rest = str(recorded.get("message")).partition("{")
        try:
            stated = json.loads(brace + rest)["error"]
            details = stated.get("details") or {}
            return cls(status, kind, one_line(stated["message"]), details.get("error_code", ""))
        except (ValueError, KeyError, TypeError, AttributeError):  # a gateway's body, or none
            summary = str(recorded.get("formatted", "")).removeprefix(f"{status} ")
            return cls(status, kind, one_line(summary))

    def __str__(self) -> str:
        """Return a few words, such as "rate limit (HTTP 429)"."""
        if self.is_no_connection:
            return "no connection"
        if self.kind == _UNKNOWN:
            return f"HTTP {self.status}"
        kind = self.kind.replace("_", " ")
        if self.status:
            return f"{kind} (HTTP {self.status})"
        return f"{kind} (in mid-response)"

    @property
    def is_no_connection(self) -> bool:
        return self.status is None and self.kind == _UNKNOWN

    @property
    def is_rate_limit(self) -> bool:
        return self.status == TOO_MANY_REQUESTS

    @property
    def rejects_credentials(self) -> bool:
        return self.status in _REJECTED_CREDENTIALS

    @property
    def is_spend_cap(self) -> bool:
        return self.code == _SPEND_CAP_CODE or bool(_SPEND_CAP_WORDS.search(self.message))

    @property
    def may_pass(self) -> bool:
        """Say whether the same request may well succeed a little later."""
        if self.is_spend_cap:
            return False
        if self.status is None:
            return True
        return self.status in (_REQUEST_TIMEOUT, TOO_MANY_REQUESTS) or self.status >= _FIRST_SERVER_ERROR

    @property
    def access_returns_at(self) -> float | None:
        """Return the time that a spend cap's message gives, if it gives one."""
        stated = _REGAINING_ACCESS.search(self.message)
        if not stated:
            return None
        try:
            return datetime.fromisoformat(f"{stated['day']}T{stated['time']}Z").timestamp()
        except ValueError:
            return None


def one_line(message: str) -> str:
    """Return a message fit to end a sentence of ours. A gateway may have sent a whole web page."""
    words = " ".join(message.split()).rstrip(".")
    if len(words) > _LONGEST_MESSAGE:
        return words[:_LONGEST_MESSAGE] + "…"
    return words
