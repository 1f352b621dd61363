"""Claude Code as it comes: plan mode, the plan accepted, the work done.

Usage: stock.py TASK MODEL [EXECUTOR]. With an executor it is the barest script that switches with `set_model`.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import anyio
from claude_agent_sdk import (
    ClaudeAgentOptions,
    ClaudeSDKClient,
    PermissionResult,
    PermissionResultAllow,
    PermissionResultDeny,
    PermissionUpdate,
    ResultMessage,
    ToolPermissionContext,
)


@dataclass(frozen=True)
class Job:
    task: str
    model: str
    executor: str | None = None
    folder: Path | None = None
    review: Callable[[], str | None] = lambda: None
    """Returns the words with which a plan is sent back, or None to accept it."""


async def take_turn(client: ClaudeSDKClient, text: str) -> ResultMessage:
    """Send a message, and return the result that ends the model's turn."""
    await client.query(text)
    messages = [message async for message in client.receive_response()]
    return messages[-1]


async def run(job: Job) -> float:
    """Do the job, and return the dollars that Claude Code says that it has spent."""

    async def permit(tool: str, _arguments: dict, _context: ToolPermissionContext) -> PermissionResult:
        if tool != "ExitPlanMode":
            return PermissionResultAllow()
        feedback = await anyio.to_thread.run_sync(job.review)
        if feedback:
            return PermissionResultDeny(message=feedback)
        if job.executor:
            return PermissionResultDeny(interrupt=True)
        accept = PermissionUpdate(type="setMode", mode="acceptEdits", destination="session")
        return PermissionResultAllow(updated_permissions=[accept])

    options = ClaudeAgentOptions(
        cwd=job.folder,
        model=job.model,
        permission_mode="plan",
        system_prompt={"type": "preset", "preset": "claude_code"},
        settings='{"useAutoModeDuringPlan": false}',
        can_use_tool=permit,
        wait_for_background_agents=True,
    )
    async with ClaudeSDKClient(options) as client:
        result = await take_turn(client, job.task)
        if job.executor:
            await client.set_model(job.executor)
            await client.set_permission_mode("acceptEdits")
            result = await take_turn(client, "The plan is approved. Carry it out.")
    return result.total_cost_usd


if __name__ == "__main__":
    print(anyio.run(run, Job(*sys.argv[1:])))
