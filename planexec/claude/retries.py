"""Follows the retries of a session: shows them, finds the API's own message, and says when to give up."""

import json
import time
from typing import Any

import anyio

from planexec.claude import faults
from planexec.claude.api_errors import ApiError
from planexec.claude.context import SessionContext
from planexec.claude.outage import LONGEST_RATE_LIMIT_SECONDS, FailedRequest, Outage
from planexec.claude.probe import open_probe
from planexec.cost import transcripts
from planexec.errors import Stop
from planexec.events import Waiting
from planexec.results import Model

_ATTEMPT_THAT_SUGGESTS_A_CAP = 2
"""Only its message tells a spend cap from a rate limit, and a single 429 is not worth the look."""
_TRANSCRIPT_SECONDS = 1.0  # Claude Code writes its transcript about ten times a second
_POLL_SECONDS = 0.02
_PROBE_SECONDS = 15


class RetryWatcher:
    def __init__(self, context: SessionContext) -> None:
        self.outage = Outage(context.reachability)
        self._context = context
        self._latest: dict[str | None, FailedRequest] = {}
        """For the main conversation, and for each subagent."""

    async def judge(self, event: dict[str, Any], model: Model) -> Stop | None:
        """Take in an `api_retry` event for a request to `model`. Return the reason to give up, or None to go on."""
        retry = FailedRequest.from_event(event)
        agent = event.get("parent_tool_use_id")
        previous = self._latest.get(agent)
        self._latest[agent] = retry
        if previous and retry.only_repeats(previous):
            return None

        if not self.outage.is_worth_waiting_for(retry, anyio.current_time()):
            resets_at = retry.resets_at(time.time())
            error = await self._with_message(retry.error, event, model)
            return faults.from_api_error(error, model.id, resets_at=resets_at)

        if retry.error.is_rate_limit and retry.attempt == _ATTEMPT_THAT_SUGGESTS_A_CAP:
            error = await self._with_message(retry.error, event, model)
            if error.is_spend_cap:
                return faults.from_api_error(error, model.id)

        self._context.emit(Waiting(str(retry.error), retry.seconds))
        if retry.error.is_rate_limit:
            self._context.budget.hold_back(min(retry.seconds, LONGEST_RATE_LIMIT_SECONDS))
        return None

    async def _with_message(self, error: ApiError, event: dict[str, Any], model: Model) -> ApiError:
        """Return the error with the API's message, if that can be found. A subagent's is in no transcript."""
        if not event.get("parent_tool_use_id"):
            recorded = await _wait_for_record(event)
            if recorded:
                return ApiError.from_transcript(recorded, error.kind)
        probed = await self._probe(model)
        if probed and probed.status == error.status:
            return ApiError(error.status, error.kind, probed.message)
        return error

    async def _probe(self, model: Model) -> ApiError | None:
        """Ask in a new process, since a session never probes the model that it is on."""
        with anyio.move_on_after(_PROBE_SECONDS):
            async with open_probe(self._context.project) as claude:
                return await claude.error_from(model)
        return None


async def _wait_for_record(event: dict[str, Any]) -> dict[str, Any] | None:
    with anyio.move_on_after(_TRANSCRIPT_SECONDS):
        while True:
            recorded = await anyio.to_thread.run_sync(_find_record, event)
            if recorded:
                return recorded
            await anyio.sleep(_POLL_SECONDS)
    return None


def _find_record(event: dict[str, Any]) -> dict[str, Any] | None:
    """Return the error that the session's transcript holds for a retry, once it is written."""
    for transcript in transcripts.paths_of(str(event.get("session_id"))):
        whole_lines = transcript.read_bytes().split(b"\n")[:-1]
        for line in reversed(whole_lines):
            entry = _api_error_entry(line)
            if entry and _is_of_retry(entry, event):
                return dict(entry["error"])
    return None


def _api_error_entry(line: bytes) -> dict[str, Any] | None:
    if b'"subtype":"api_error"' not in line:
        return None
    try:
        return dict(json.loads(line))
    except ValueError:  # a kill has torn it
        return None


def _is_of_retry(entry: dict[str, Any], event: dict[str, Any]) -> bool:
    """Say whether an entry records this retry. They share no id, but each wait has a random length."""
    is_same_attempt = entry.get("retryAttempt") == event.get("attempt")
    return is_same_attempt and entry.get("retryInMs") == event.get("retry_delay_ms")
