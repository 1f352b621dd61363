"""Turns Claude Code's many ways of failing into a status, a cause and a next step."""

import importlib.util
import json
import re
import shlex
import sys
import time
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from msgspec import Struct

from planexec.cost.money import dollars
from planexec.errors import RESUME, Status, Stop

if TYPE_CHECKING:
    from claude_agent_sdk import ResultMessage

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

CREDENTIALS = (
    "Set PLANEXEC_API_KEY (create a key at https://platform.claude.com), or set up a cloud provider."
    " A model with a `base-url` takes its key from `key-env`."
    " Anthropic's terms limit the use of a subscription's login: https://code.claude.com/docs/en/legal-and-compliance."
    " `planexec demo` needs no key."
)
_RAISE_THE_BUDGET = "Continue with `planexec resume RUN --budget USD`, giving a new total, or none for no limit."
_CHECK_THE_CONNECTION = f"Check the network, and any ANTHROPIC_BASE_URL or `base-url`. {RESUME}"


class ApiError(Struct, frozen=True):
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
    def asks_for_a_newer_client(self) -> bool:
        return self.code == "claude_code_version_too_old" or "claude update" in self.message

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


class RateLimited(Stop):
    """A limit that ends by itself, at `resets_at` if the API has said when."""

    def __init__(self, cause: str, advice: str, resets_at: float | None) -> None:
        super().__init__(Status.API_ERROR, cause, advice)
        self.resets_at = resets_at


class SpendCapReached(RateLimited):
    """A monthly limit, so trying again is of no use before its end."""


def from_api_error(error: ApiError, model: str, *, resets_at: float | None = None, advice: str = RESUME) -> Stop:
    """Return the stop for a request that is given up on, with the API's own message."""
    if error.is_no_connection:
        reason = error.message or str(error)
        return Stop(Status.API_ERROR, f"The API cannot be reached: {reason}.", _CHECK_THE_CONNECTION)

    said = ""  # not "the API said", since Claude Code rewords a few messages
    if error.message:
        said = f" The message: {error.message}."
    if error.asks_for_a_newer_client:
        cause = f"The API refuses {model} to the Claude Code inside planexec, which is too old."
        return Stop(Status.API_ERROR, cause, f"Upgrade it with `{upgrade_command()}`. {RESUME}")
    if error.is_spend_cap:
        cause = f"The API's spend limit is reached (HTTP {error.status}).{said}"
        advice = "Once the limit is raised or has reset, continue with `planexec resume RUN`."
        return SpendCapReached(cause, advice, error.access_returns_at)
    if error.is_rate_limit:
        cause = f"The API's rate limit is reached (HTTP 429); it resets {_when(resets_at)}.{said}"
        return RateLimited(cause, "Continue with `planexec resume RUN`; add --wait to sit it out.", resets_at)
    if error.rejects_credentials:
        cause = f"The API rejected the credentials for {model} (HTTP {error.status}).{said}"
        return Stop(Status.API_ERROR, cause, f"{CREDENTIALS} {RESUME}")
    return Stop(Status.API_ERROR, f"The API failed for {model}: {error}.{said}", advice)


def _when(resets_at: float | None) -> str:
    if resets_at:
        return time.strftime("at about %H:%M on %Y-%m-%d", time.localtime(resets_at))
    return "at an unstated time"


def from_result(result: "ResultMessage", model: str, resets_at: float | None) -> Stop | None:
    """Return the failure in a turn's result, if any. The SDK raises nothing, and even calls its subtype "success"."""
    if result.stop_reason == "refusal":
        return Stop(Status.REFUSED, f"{model} declined the task.", "Reword it, and start a new `planexec run`.")
    if not result.is_error:
        return None
    text = result.result or "; ".join(result.errors or ()) or result.subtype
    message = one_line(text)
    advice = RESUME
    if "/login" in message:
        advice = f"{CREDENTIALS} {RESUME}"
    status = result.api_error_status
    if not status:
        return Stop(Status.API_ERROR, f"{model} failed: {message}.", advice)
    error = ApiError.of_response(status, message.removeprefix(f"API Error: {status} "))
    return from_api_error(error, model, resets_at=resets_at, advice=advice)


def from_set_model(error: Exception, model: str, advice: str) -> Stop:
    """Tell from its message why `set_model` failed, since it raises a bare Exception for everything."""
    api_error = ApiError.from_probe(error)
    if api_error:  # first, because the API's words may be any of those below
        return from_api_error(api_error, model, advice=advice)
    message = one_line(str(error).removesuffix(" · model not changed"))
    if re.search("restricted|not allowed|availableModels", message):
        cause = f"Claude Code's allowlist (availableModels) excludes {model}."
        return Stop(Status.REFUSED, cause, "Name another model; `planexec doctor` shows which are available.")
    if re.search("hook|blocked", message, re.IGNORECASE):
        return Stop(Status.REFUSED, f"The switch to {model} was refused: {message}.", advice)
    if re.search("authentication|credentials", message, re.IGNORECASE):
        return Stop(Status.API_ERROR, f"The API did not accept the credentials: {message}.", CREDENTIALS)
    return Stop(Status.API_ERROR, f"{model} does not answer: {message}.", advice)


def over_budget(budget: float, spent: float) -> Stop:
    cause = f"The budget of {dollars(budget)} is used up: {dollars(spent)} spent."
    return Stop(Status.OVER_BUDGET, cause, _RAISE_THE_BUDGET)


def wrong_model(served: str, expected: str, cause: str | None) -> Stop:
    cause = cause or "an allowlist, a fallback model or a gateway put it in its place"
    advice = "See `planexec doctor`, then `planexec resume RUN`."
    return Stop(Status.REFUSED, f"{served} answered instead of {expected}: {cause}.", advice)


def upgrade_command() -> str:
    """Return the command that upgrades the SDK, in the way that planexec was installed."""
    environment = Path(sys.prefix)
    if (environment / "uv-receipt.toml").exists():
        return "uv tool upgrade planexec"
    if (environment.parent / "uv.lock").exists():
        return shlex.join(["uv", "sync", "--project", str(environment.parent), "--upgrade-package", "claude-agent-sdk"])
    if importlib.util.find_spec("pip"):
        return shlex.join([sys.executable, "-m", "pip", "install", "--upgrade", "claude-agent-sdk"])
    return shlex.join(["uv", "pip", "install", "--python", sys.executable, "--upgrade", "claude-agent-sdk"])
