"""Control requests that Claude Code answers and the SDK has no method for. Tests hold each to the bundled binary."""

from typing import Any

from claude_agent_sdk import ClaudeSDKClient

from planexec.cost.usage import Totals

_SIDE_QUESTION_SECONDS = 600


async def ask_aside(client: ClaudeSDKClient, question: str) -> None:
    """Put a question to a copy of the conversation, as /btw does. It works while a turn runs, and leaves no trace."""
    await _request(client, {"subtype": "side_question", "question": question}, timeout=_SIDE_QUESTION_SECONDS)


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
