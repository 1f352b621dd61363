"""Finds out, without a request to any model, whether Claude Code sends its shell commands through our wrapper."""

from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

import anyio
from claude_agent_sdk import AssistantMessage, ClaudeSDKClient

from planexec.files import bundled, replace_bytes
from planexec.sandbox.launchers import Launchers

SKILL = "planexec-wrapper-trial"
_SECONDS = 20


class WrapperTrial:
    """A skill's `!` command goes the same way as the Bash tool's, and needs no model to start it."""

    def __init__(self, folder: Path) -> None:
        """Write the skill into `folder`, which the session must have among its directories."""
        skill = bundled("templates") / "wrapper-trial.md"
        replace_bytes(folder / ".claude/skills" / SKILL / "SKILL.md", skill.read_bytes())
        self._launchers = Launchers(folder)
        self._launchers.set_usual("exit 1")
        self.variables = self._launchers.variables({})

    async def run(self, client: ClaudeSDKClient) -> bool | None:
        """Return whether the wrapper was called, or None if Claude Code's settings kept the command from running."""

        async def message() -> AsyncIterator[dict[str, Any]]:
            yield {"type": "user", "message": {"role": "user", "content": f"/{SKILL}"}, "shouldQuery": False}

        has_run = False
        with anyio.move_on_after(_SECONDS):
            await client.query(message())
            async for response in client.receive_response():
                if isinstance(response, AssistantMessage) and "Shell command failed" in str(response.content):
                    has_run = True
        if self._launchers.was_called:
            return True
        return False if has_run else None
