"""Control requests that Claude Code answers and the SDK has no method for. Tests hold each to the bundled binary."""

import json
from typing import Any

from claude_agent_sdk import ClaudeSDKClient

from planexec.cost.usage import Totals

_SIDE_QUESTION_SECONDS = 600


async def ask_aside(client: ClaudeSDKClient, question: str) -> bool:
    """Put a question to a copy of the conversation, as /btw does, and say whether the model answered it in words.

    It works while a turn runs, and leaves no trace.
    """
    request = {"subtype": "side_question", "question": question}
    answer = await _request(client, request, timeout=_SIDE_QUESTION_SECONDS)
    return not answer["synthetic"]


async def cancel(client: ClaudeSDKClient, request_id: str) -> None:
    """End a request that is under way. Whoever is waiting for it gets an error."""
    assert client._query, "the client is connected"
    message = {"type": "control_cancel_request", "request_id": request_id}
    await client._query.transport.write(json.dumps(message) + "\n")


async def force_subagent_model(client: ClaudeSDKClient, model: str | None) -> None:
    """Run every subagent on a model from now on, whichever it names. None lifts that."""
    variables = {"CLAUDE_CODE_SUBAGENT_MODEL": model or "", "CLAUDE_CODE_SUBAGENT_MODEL_FORCE": "1" if model else ""}
    await _request(client, {"subtype": "apply_flag_settings", "settings": {"env": variables}})


async def totals(client: ClaudeSDKClient) -> Totals:
    """Return the tokens that each model has used so far, as a turn's result would."""
    usage = await _request(client, {"subtype": "get_usage", "skip_behaviors": True})
    by_model: Totals = usage["session"]["model_usage"]
    return by_model


async def configured_variables(client: ClaudeSDKClient) -> dict[str, Any]:
    """Return the `env` of all the settings that apply, managed ones included."""
    settings = await _request(client, {"subtype": "get_settings"})
    return dict(settings["effective"].get("env") or {})


async def _request(client: ClaudeSDKClient, request: dict[str, Any], **options: float) -> dict[str, Any]:
    assert client._query, "the client is connected"
    response: dict[str, Any] = await client._query._send_control_request(request, **options)
    return response
