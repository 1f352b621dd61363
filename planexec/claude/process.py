"""A Claude Code process: starting and stopping it, and the private requests for which the SDK has no method.

A later SDK may lack any of those, and each caller then does without.
"""

import json
import logging
import shlex
import shutil
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable
from pathlib import Path
from typing import Any

import claude_agent_sdk
from claude_agent_sdk import ClaudeAgentOptions, ClaudeSDKClient, ClaudeSDKError, HookMatcher, Message, SystemMessage

from planexec import guard
from planexec.cost.usage import Totals
from planexec.errors import RESUME, Invalid, Status, Stop
from planexec.events import Noted
from planexec.results import Finding

Hook = Callable[[dict[str, Any]], Awaitable[dict[str, Any]]]
TESTED_SDK = "0.2.205"
"""The latest claude-agent-sdk on which the whole suite has passed."""

_HOOK_SECONDS = 24 * 3600  # a hook may be holding the next request back for a rate limit

_SIDE_QUESTION_SECONDS = 600


# The SDK logs what it also raises, and Python would print that over the live view.
logging.getLogger("claude_agent_sdk").addHandler(logging.NullHandler())


class SessionGone(Stop):
    """Claude Code no longer has the conversation that we asked to resume."""


class Unsupported(Exception):
    """This SDK, or its Claude Code, lacks a private request."""

    def note(self, feature: str) -> Noted:
        message = f"claude-agent-sdk {sdk_version()} lacks {self}, so the run does without {feature}"
        return Noted(Finding("warning", "unsupported", None, message))


def sdk_version() -> str:
    return claude_agent_sdk.__version__


def binary() -> Path:
    bundled = Path(claude_agent_sdk.__file__).parent / "_bundled" / "claude"
    if bundled.is_file():
        return bundled
    if installed := shutil.which("claude"):
        return Path(installed)
    raise Invalid("claude-agent-sdk bundles no Claude Code for this platform.", "Install Claude Code, and try again.")


def bind(**hooks: Hook) -> Any:
    """Return hooks as the SDK wants them, by the names of their events."""
    return {event: [_matcher(event, hook)] for event, hook in hooks.items()}


def _matcher(event: str, hook: Hook) -> HookMatcher:
    async def callback(payload: Any, _tool_use_id: str | None, _context: Any) -> Any:
        return await hook(payload)

    matcher = HookMatcher(hooks=[callback], timeout=_HOOK_SECONDS)
    if event.startswith("Pre"):
        matcher.on_failure = "block"  # a hook that raises would otherwise fail open
    return matcher


def reply(event: str, **fields: Any) -> dict[str, Any]:
    return {"hookSpecificOutput": {"hookEventName": event, **fields}}


class Process:
    def __init__(self, options: ClaudeAgentOptions, stamp: Path | None = None) -> None:
        self._stderr: deque[str] = deque(maxlen=8)
        options.cli_path = Path(__file__).with_name("launch.sh")
        options.stderr = self._stderr.append
        options.max_buffer_size = 256 * 1024 * 1024  # one Edit echoes its whole file
        options.env |= {
            "_PLANEXEC_LAUNCH": shlex.join([*guard.command_line(stamp or ""), str(binary())]),
            "PLANEXEC_INSIDE_RUN": "1",  # installed hooks then leave the deciding to ours
        }
        self.client = ClaudeSDKClient(options)

    async def start(self) -> None:
        try:
            await self.client.connect()
        except ClaudeSDKError as error:
            raise self.explain(error) from error

    async def stop(self) -> None:
        await self.client.disconnect()

    def explain(self, error: Exception) -> Stop:
        """Return why Claude Code exited. The SDK's errors say little; the reason is on stderr."""
        said = " ".join(line for line in self._stderr if not line.startswith("[claude-code:")) or str(error)
        kind = SessionGone if "No conversation found" in f"{said} {error}" else Stop
        return kind(Status.API_ERROR, f"Claude Code exited: {said}.", RESUME)


async def user_message(text: str, **envelope: Any) -> AsyncIterator[dict[str, Any]]:
    """Yield a message for `client.query`. `client_composed` keeps a leading / and any @path from meaning something."""
    yield {"type": "user", "message": {"role": "user", "content": text}, **envelope}


async def ask_aside(client: ClaudeSDKClient, question: str) -> bool:
    """Put a question to a copy of the conversation, as /btw does, and say whether the model answered it in words.

    It works while a turn runs, and leaves no trace.
    """
    request = {"subtype": "side_question", "question": question}
    answer = await _request(client, request, timeout=_SIDE_QUESTION_SECONDS)
    return not answer["synthetic"]


async def cancel(client: ClaudeSDKClient, request_id: str) -> None:
    """End a request that is under way. Whoever is waiting for it gets an error."""
    message = {"type": "control_cancel_request", "request_id": request_id}
    await _internals(client).transport.write(json.dumps(message) + "\n")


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
    try:
        response: dict[str, Any] = await _internals(client)._send_control_request(request, **options)
    except Exception as error:
        if isinstance(error, AttributeError | TypeError) or "Unsupported control request" in str(error):
            raise Unsupported(f"the request `{request['subtype']}`") from error
        raise
    return response


def _internals(client: ClaudeSDKClient) -> Any:
    return client._query


def receive_messages(client: ClaudeSDKClient) -> AsyncIterator[Message]:
    """Return the messages, and among them the retries of subagents, which the SDK would drop."""
    try:
        from claude_agent_sdk._internal.message_parser import parse_message

        frames = _internals(client).receive_messages()
    except (ImportError, AttributeError):
        return client.receive_messages()

    async def messages() -> AsyncIterator[Message]:
        async for frame in frames:
            if frame.get("subagent_retry"):
                yield _as_api_retry(frame)
            elif message := parse_message(frame):
                yield message

    return messages()


def _as_api_retry(progress: dict[str, Any]) -> SystemMessage:
    """Return a subagent's `tool_progress` as the event that the main conversation would have sent."""
    retry = progress["subagent_retry"]
    event = retry | {"error": retry.get("error_category"), "parent_tool_use_id": progress.get("parent_tool_use_id")}
    return SystemMessage("api_retry", event)
