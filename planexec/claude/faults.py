"""Turns Claude Code's many ways of failing into a status, a cause and a next step."""

import re
import time

from claude_agent_sdk import ResultMessage

from planexec.claude.api_errors import ApiError, one_line
from planexec.cost.money import dollars
from planexec.errors import RESUME, Status, Stop

CREDENTIALS = (
    "Set ANTHROPIC_API_KEY (create a key at https://platform.claude.com), or set up a cloud provider."
    " Anthropic's terms limit the use of a subscription's login: https://code.claude.com/docs/en/legal-and-compliance."
    " `planexec demo` needs no key."
)
_CHECK_THE_CONNECTION = f"Check the network, and ANTHROPIC_BASE_URL if it is set. {RESUME}"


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


def from_result(result: ResultMessage, model: str, resets_at: float | None) -> Stop | None:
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
    return Stop(Status.OVER_BUDGET, cause, "Continue with `planexec resume RUN --budget USD`, giving a new total.")


def wrong_model(served: str, expected: str, cause: str | None) -> Stop:
    cause = cause or "an allowlist, a fallback model or a gateway put it in its place"
    advice = "See `planexec doctor`, then `planexec resume RUN`."
    return Stop(Status.REFUSED, f"{served} answered instead of {expected}: {cause}.", advice)
