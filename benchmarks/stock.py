"""Claude Code as it comes: plan mode, the plan accepted, the work done.

Usage: stock.py TASK MODEL [EXECUTOR]. With an executor it is the barest script that switches with `set_model`.
"""

import sys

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


async def take_turn(client: ClaudeSDKClient, text: str) -> ResultMessage:
    """Send a message, and return the result that ends the model's turn."""
    await client.query(text)
    messages = [message async for message in client.receive_response()]
    return messages[-1]


async def main(task: str, model: str, executor: str | None = None) -> None:
    async def permit(tool: str, _arguments: dict, _context: ToolPermissionContext) -> PermissionResult:
        if tool != "ExitPlanMode":
            return PermissionResultAllow()
        if executor:
            return PermissionResultDeny(interrupt=True)
        accept = PermissionUpdate(type="setMode", mode="acceptEdits", destination="session")
        return PermissionResultAllow(updated_permissions=[accept])

    options = ClaudeAgentOptions(
        model=model,
        permission_mode="plan",
        system_prompt={"type": "preset", "preset": "claude_code"},
        settings='{"useAutoModeDuringPlan": false}',
        can_use_tool=permit,
        wait_for_background_agents=True,
    )
    async with ClaudeSDKClient(options) as client:
        result = await take_turn(client, task)
        if executor:
            await client.set_model(executor)
            await client.set_permission_mode("acceptEdits")
            result = await take_turn(client, "The plan is approved. Carry it out.")
    print(result.total_cost_usd)


if __name__ == "__main__":
    anyio.run(main, *sys.argv[1:])
