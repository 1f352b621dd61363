"""Claude Code as it comes: plan mode, the plan accepted, the work done.

Usage: stock.py TASK MODEL [EXECUTOR]. With an executor it is the barest script that switches with `set_model`.
"""

import sys

import anyio
from claude_agent_sdk import (
    ClaudeAgentOptions,
    ClaudeSDKClient,
    PermissionResultAllow,
    PermissionResultDeny,
    PermissionUpdate,
)


async def main(task, model, executor=None):
    async def permit(tool, _arguments, _context):
        if tool != "ExitPlanMode":
            return PermissionResultAllow()
        if executor:
            return PermissionResultDeny(interrupt=True)
        accept = PermissionUpdate(type="setMode", mode="acceptEdits", destination="session")
        return PermissionResultAllow(updated_permissions=[accept])

    async def turn(text):
        await client.query(text)
        return [message async for message in client.receive_response()][-1]

    options = ClaudeAgentOptions(
        model=model,
        permission_mode="plan",
        system_prompt={"type": "preset", "preset": "claude_code"},
        settings='{"useAutoModeDuringPlan": false}',
        can_use_tool=permit,
        wait_for_background_agents=True,
    )
    async with ClaudeSDKClient(options) as client:
        result = await turn(task)
        if executor:
            await client.set_model(executor)
            await client.set_permission_mode("acceptEdits")
            result = await turn("The plan is approved. Carry it out.")
    print(result.total_cost_usd)


if __name__ == "__main__":
    anyio.run(main, *sys.argv[1:])
