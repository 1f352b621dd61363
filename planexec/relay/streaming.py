"""Turns a finished message into the events in which the Messages API would have streamed it."""

import json
from collections.abc import Iterator

from planexec.relay.outcomes import Json

_KNOWN_ONLY_AT_THE_END = ("stop_reason", "stop_sequence", "stop_details", "container")
_CALLS = ("tool_use", "server_tool_use", "mcp_tool_use")


def frame(event: Json) -> bytes:
    return f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode()


def events_of(message: Json) -> Iterator[Json]:
    """Yield the stream. A field or a kind of block that is not known here goes whole into the event that opens it."""
    ending = {name: message[name] for name in _KNOWN_ONLY_AT_THE_END if name in message}
    yield {"type": "message_start", "message": {**message, **dict.fromkeys(ending), "content": []}}
    for index, block in enumerate(message["content"]):
        opening, deltas = _split(block)
        yield {"type": "content_block_start", "index": index, "content_block": opening}
        for delta in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}

    closing = {"type": "message_delta", "delta": ending, "usage": message["usage"]}
    if "context_management" in message:
        closing["context_management"] = message["context_management"]
    yield closing
    yield {"type": "message_stop"}


def _split(block: Json) -> tuple[Json, list[Json]]:
    """Return a block as it opens, and the deltas that fill it. Claude Code takes these fields from deltas alone."""
    if block["type"] == "text":
        return {**block, "text": ""}, [{"type": "text_delta", "text": block["text"]}]
    if block["type"] == "thinking":
        deltas = [
            {"type": "thinking_delta", "thinking": block["thinking"]},
            {"type": "signature_delta", "signature": block["signature"]},
        ]
        return {**block, "thinking": "", "signature": ""}, deltas
    if block["type"] in _CALLS:
        return {**block, "input": {}}, [{"type": "input_json_delta", "partial_json": json.dumps(block["input"])}]
    return block, []
