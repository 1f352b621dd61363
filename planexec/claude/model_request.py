"""Calls `set_model` through passing faults. It sends a one-token request, which Claude Code hardly retries."""

import itertools
from collections.abc import Callable

import anyio
from claude_agent_sdk import ClaudeSDKClient

from planexec.claude.api_errors import ApiError
from planexec.claude.outage import Contact, Outage, Retry, back_off
from planexec.events import Event, Waiting

_LONGEST_WAIT_SECONDS = 30


async def set_model_with_retries(
    client: ClaudeSDKClient, model: str, contact: Contact, emit: Callable[[Event], None]
) -> None:
    """Set the model, showing each wait. Raise the SDK's last exception if it is not worth another try."""
    outage = Outage(contact)
    for attempt in itertools.count(1):
        try:
            await client.set_model(model)
            return
        except Exception as exception:
            error = ApiError.from_probe(exception)
            if error is None or not error.may_pass:
                raise
            retry = Retry(error, attempt, min(back_off(attempt), _LONGEST_WAIT_SECONDS))
            if not outage.is_worth_waiting_for(retry, anyio.current_time()):
                raise
        emit(Waiting(str(retry.error), retry.seconds))
        await anyio.sleep(retry.seconds)
