"""Turns Claude Code's many ways of failing into a status, a cause and a next step."""

import math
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
LONGEST_WAIT = 90
_RETRIES = 5


class RateLimited(Stop):
    def __init__(self, until: float | None) -> None:
        when = time.strftime("at about %H:%M on %Y-%m-%d", time.localtime(until)) if until else "at an unstated time"
        super().__init__(Status.API_ERROR, f"The API's rate limit is reached (HTTP 429); it resets {when}.", RESUME)


def describe_retry(retry: dict[str, Any]) -> str:
    status = retry.get("error_status")
    return f"{str(retry.get('error')).replace('_', ' ')} (HTTP {status})" if status else "no connection"


def from_retry(retry: dict[str, Any]) -> Stop | None:
    """Whether to give up on a request that Claude Code is about to try again."""
    status, wait = retry.get("error_status"), retry.get("retry_delay_ms", 0) / 1000
    if status in (401, 403):
        return Stop(Status.API_ERROR, f"The API rejected the credentials (HTTP {status}).", f"{CREDENTIALS} {RESUME}")
    patience = os.environ.get("CLAUDE_CODE_MAX_RETRIES", "")
    is_last = retry.get("attempt", 0) > (int(patience) if patience.isdigit() else _RETRIES)
    if not (is_last or wait > LONGEST_WAIT):
        return None
    if status == 429:
        stated = retry.get("usage_limit", {}).get("resets_at")
        return RateLimited(stated or (time.time() + wait if wait > 1 else None))
    return Stop(Status.API_ERROR, f"The API keeps failing: {describe_retry(retry)}.", RESUME)


def from_result(result: ResultMessage, model: str, resets_at: float | None) -> Stop | None:
    """An API failure raises nothing, and its result even has the subtype "success"."""
    if result.stop_reason == "refusal":
        return Stop(Status.REFUSED, f"{model} declined the task.", "Reword it, and start a new `planexec run`.")
    if not result.is_error:
        return None
    if result.api_error_status == 429:
        return RateLimited(resets_at)
    said = " ".join((result.result or "; ".join(result.errors or ()) or result.subtype).split()).rstrip(".")
    status = f" (HTTP {result.api_error_status})" if result.api_error_status else ""
    lacks_login = result.api_error_status in (401, 403) or "/login" in said
    return Stop(
        Status.API_ERROR, f"{model} failed{status}: {said}.", f"{CREDENTIALS} {RESUME}" if lacks_login else RESUME
    )


def from_set_model(error: Exception, model: str, advice: str) -> Stop:
    """`set_model` raises a bare Exception for everything."""
    said = str(error).removesuffix(" · model not changed").rstrip(".")
    if re.search("restricted|not allowed|availableModels", said):
        cause = f"Claude Code's allowlist (availableModels) excludes {model}."
        return Stop(Status.REFUSED, cause, "Name another model; `planexec doctor` shows which are available.")
    if re.search("hook|blocked", said, re.IGNORECASE):
        return Stop(Status.REFUSED, f"The switch to {model} was refused: {said}.", advice)
    if re.search("authentication|credentials", said, re.IGNORECASE):
        return Stop(Status.API_ERROR, f"The API did not accept the credentials: {said}.", CREDENTIALS)
    return Stop(Status.API_ERROR, f"{model} does not answer: {said}.", advice)


def over_budget(budget: float, spent: float) -> Stop:
    cause = f"The budget of {dollars(budget)} is used up: {dollars(spent)} spent."
    return Stop(Status.OVER_BUDGET, cause, "Continue with `planexec resume RUN --budget USD`, giving a new total.")


def stalled(seconds: float) -> Stop:
    return Stop(Status.API_ERROR, f"The API stalled: nothing came for {math.ceil(seconds)} s (stall-timeout).", RESUME)


def wrong_model(served: str, expected: str, cause: str | None) -> Stop:
    cause = cause or "an allowlist, a fallback model or a gateway put it in its place"
    advice = "See `planexec doctor`, then `planexec resume RUN`."
    return Stop(Status.REFUSED, f"{served} answered instead of {expected}: {cause}.", advice)
