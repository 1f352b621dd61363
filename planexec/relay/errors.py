"""An HTTP error, from the API or from the relay itself."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

from planexec.relay import Json

_STATUS_OF_ERROR = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "request_too_large": 413,
    "rate_limit_error": 429,
    "timeout_error": 504,
    "overloaded_error": 529,
}
_BAD_GATEWAY = 502
_STATUSES_OF_NO_SUPPORT = (400, 403, 404, 405, 413, 422, 501)
_LONGEST_QUOTE = 200


@dataclass(eq=False)
class HttpError(Exception):
    """An error response, as Claude Code is to get it. It costs nothing."""

    status: int
    body: bytes
    headers: Mapping[str, str] = field(default_factory=lambda: {"content-type": "application/json"})
    connection_error: BaseException | None = None
    """Why no response came. The status is then the relay's own."""

    @classmethod
    def of_result(cls, error: Json) -> Self:
        """Return the response that a live request would have got in place of an errored result."""
        status = _STATUS_OF_ERROR.get(error["error"]["type"], 500)
        return cls(status, json.dumps(error).encode())

    @classmethod
    def of_relay(cls, status: int, message: str) -> Self:
        return cls(status, json.dumps(_api_error(f"planexec's relay: {message}")).encode())

    @classmethod
    def of_no_connection(cls, host: str, cause: BaseException) -> Self:
        error = cls.of_relay(_BAD_GATEWAY, f"no answer from {host}: {cause}")
        error.connection_error = cause
        return error

    @property
    def may_mean_no_support(self) -> bool:
        """Say whether this is how a service would turn down batches, or something in one, that it takes live."""
        return self.status in _STATUSES_OF_NO_SUPPORT

    @property
    def retry_after(self) -> float:
        """Return the seconds that the API has asked to be left alone for, or 0."""
        seconds = self.headers.get("retry-after", "")
        if not seconds.isdecimal():
            return 0.0
        return float(seconds)

    @property
    def document(self) -> Json:
        """Return the body in the API's own form, which a gateway's error page may not have."""
        text = self.body.decode(errors="replace")
        try:
            error: Json = json.loads(text)
            if error["type"] == "error" and isinstance(error["error"]["message"], str):
                return error
        except (ValueError, LookupError, TypeError):
            pass
        return _api_error(text)

    def __str__(self) -> str:
        message = " ".join(self.document["error"]["message"].split())
        return f"HTTP {self.status}: {message[:_LONGEST_QUOTE].rstrip('.')}"


def _api_error(message: str) -> Json:
    return {"type": "error", "error": {"type": "api_error", "message": message}}
