"""Turns Claude Code's many ways of failing into a status, a cause and a next step."""

import os
import re
import time
from typing import Any

from claude_agent_sdk import ResultMessage

from planexec.cost.money import dollars
from planexec.errors import RESUME, Status, Stop

CREDENTIALS = (
    "Set ANTHROPIC_API_KEY (create a key at https://platform.claude.com), or log in to Claude Code."
    " `planexec demo` needs neither."
)
_MAX_WAIT_SECONDS = 90
_DEFAULT_RETRIES = 5
_REJECTED_CREDENTIALS = (401, 403)
_TOO_MANY_REQUESTS = 429


class RateLimited(Stop):
    def __init__(self, resets_at: float | None) -> None:
        self.resets_at = resets_at
        when = "at an unstated time"
        if resets_at:
            when = time.strftime("at about %H:%M on %Y-%m-%d", time.localtime(resets_at))
        cause = f"The API's rate limit is reached (HTTP 429); it resets {when}."
        super().__init__(Status.API_ERROR, cause, "Continue with `planexec resume RUN`; add --wait to sit it out.")


def describe_retry(retry: dict[str, Any]) -> str:
    """Return why Claude Code is trying a request again, such as "rate limit (HTTP 429)"."""
    status = retry.get("error_status")
    if not status:
        return "no connection"
    error = str(retry.get("error")).replace("_", " ")
    return f"{error} (HTTP {status})"


def from_retry(retry: dict[str, Any]) -> Stop | None:
    """Return the reason to give up on a request that Claude Code is about to try again, or None to let it."""
    status = retry.get("error_status")
    if status in _REJECTED_CREDENTIALS:
        return Stop(Status.API_ERROR, f"The API rejected the credentials (HTTP {status}).", f"{CREDENTIALS} {RESUME}")

    wait_seconds = retry.get("retry_delay_ms", 0) / 1000
    has_tries_left = retry.get("attempt", 0) <= _max_retries()
    if has_tries_left and wait_seconds <= _MAX_WAIT_SECONDS:
        return None
    if status != _TOO_MANY_REQUESTS:
        return Stop(Status.API_ERROR, f"The API keeps failing: {describe_retry(retry)}.", RESUME)

    resets_at = retry.get("usage_limit", {}).get("resets_at")
    if not resets_at and wait_seconds > _MAX_WAIT_SECONDS:  # a shorter wait may be only Claude Code's back-off
        resets_at = time.time() + wait_seconds  # at the latest: Claude Code pads `retry-after` by up to a quarter
    return RateLimited(resets_at)


def _max_retries() -> int:
    configured = os.environ.get("CLAUDE_CODE_MAX_RETRIES", "")
    if configured.isdigit():
        return int(configured)
    return _DEFAULT_RETRIES


def from_result(result: ResultMessage, model: str, resets_at: float | None) -> Stop | None:
    """Return the failure in a turn's result, if any. The SDK raises nothing, and even calls its subtype "success"."""
    if result.stop_reason == "refusal":
        return Stop(Status.REFUSED, f"{model} declined the task.", "Reword it, and start a new `planexec run`.")
    if not result.is_error:
        return None
    status = result.api_error_status
    if status == _TOO_MANY_REQUESTS:
        return RateLimited(resets_at)

    text = result.result or "; ".join(result.errors or ()) or result.subtype
    message = " ".join(text.split()).rstrip(".")
    cause = f"{model} failed: {message}."
    if status:
        cause = f"{model} failed (HTTP {status}): {message}."
    if status in _REJECTED_CREDENTIALS or "/login" in message:
        return Stop(Status.API_ERROR, cause, f"{CREDENTIALS} {RESUME}")
    return Stop(Status.API_ERROR, cause, RESUME)


def from_set_model(error: Exception, model: str, advice: str) -> Stop:
    """Tell from its message why `set_model` failed, since it raises a bare Exception for everything."""
    message = str(error).removesuffix(" · model not changed").rstrip(".")
    if re.search("restricted|not allowed|availableModels", message):
        cause = f"Claude Code's allowlist (availableModels) excludes {model}."
        return Stop(Status.REFUSED, cause, "Name another model; `planexec doctor` shows which are available.")
    if re.search("hook|blocked", message, re.IGNORECASE):
        return Stop(Status.REFUSED, f"The switch to {model} was refused: {message}.", advice)
    if re.search("authentication|credentials", message, re.IGNORECASE):
        return Stop(Status.API_ERROR, f"The API did not accept the credentials: {message}.", CREDENTIALS)
    if re.search(r"\b429\b|rate.limit", message, re.IGNORECASE):
        return RateLimited(None)
    return Stop(Status.API_ERROR, f"{model} does not answer: {message}.", advice)


def over_budget(budget: float, spent: float) -> Stop:
    cause = f"The budget of {dollars(budget)} is used up: {dollars(spent)} spent."
    return Stop(Status.OVER_BUDGET, cause, "Continue with `planexec resume RUN --budget USD`, giving a new total.")


def wrong_model(served: str, expected: str, cause: str | None) -> Stop:
    cause = cause or "an allowlist, a fallback model or a gateway put it in its place"
    advice = "See `planexec doctor`, then `planexec resume RUN`."
    return Stop(Status.REFUSED, f"{served} answered instead of {expected}: {cause}.", advice)
