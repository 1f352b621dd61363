"""Receives a session's messages, with the retries of its subagents, which the SDK's own reader drops."""

from collections.abc import AsyncIterator
from typing import Any

from claude_agent_sdk import ClaudeSDKClient, Message, SystemMessage
from claude_agent_sdk._internal.message_parser import parse_message


async def receive_messages(client: ClaudeSDKClient) -> AsyncIterator[Message]:
    assert client._query, "the client is connected"
    async for frame in client._query.receive_messages():
        if frame.get("subagent_retry"):
            yield _as_api_retry(frame)
        elif message := parse_message(frame):
            yield message


def _as_api_retry(progress: dict[str, Any]) -> SystemMessage:
    """Return a subagent's `tool_progress` as the event that the main conversation would have sent."""
    retry = progress["subagent_retry"]
    event = retry | {"error": retry.get("error_category"), "parent_tool_use_id": progress.get("parent_tool_use_id")}
    return SystemMessage("api_retry", event)
