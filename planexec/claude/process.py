"""Starting and stopping a Claude Code process."""

import logging
import shlex
import shutil
from collections import deque
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

import claude_agent_sdk
from claude_agent_sdk import ClaudeAgentOptions, ClaudeSDKClient, ClaudeSDKError, HookMatcher

from planexec import guard
from planexec.errors import RESUME, Invalid, Status, Stop

Hook = Callable[[dict[str, Any]], Awaitable[dict[str, Any]]]
_HOOK_SECONDS = 24 * 3600  # a hook may be holding the next request back for a rate limit

# The SDK logs what it also raises, and Python would print that over the live view.
logging.getLogger("claude_agent_sdk").addHandler(logging.NullHandler())


class SessionGone(Stop):
    """Claude Code no longer has the conversation that we asked to resume."""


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
