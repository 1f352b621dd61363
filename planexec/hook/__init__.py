"""`planexec-hook`: the policy inside interactive Claude Code. Each event imports only what it needs."""

import json
import os
import select
import sys
import time
from typing import Any

_MOST_BYTES = 1024 * 1024
_STDIN_SECONDS = 2


def _read_event() -> dict[str, Any]:
    data, deadline = b"", time.monotonic() + _STDIN_SECONDS
    while len(data) <= _MOST_BYTES and select.select([0], [], [], max(0.0, deadline - time.monotonic()))[0]:
        if not (chunk := os.read(0, 65536)):
            break
        data += chunk
    if len(data) > _MOST_BYTES:
        raise ValueError("the event is larger than 1 MiB")
    return dict(json.loads(data))


def _respond(event: dict[str, Any]) -> dict[str, Any]:
    match event["hook_event_name"], event.get("tool_name"):
        case "PreToolUse", "Agent" | "Task":
            from planexec.hook.subagent import before_subagent

            return before_subagent(event)
        case "PreToolUse", "ExitPlanMode":
            from planexec.hook.plan_export import save_plan

            return save_plan(event)
        case "PreModelSwitch", _:
            from planexec.hook.switch import before_switch

            return before_switch(event)
        case "PostModelSwitch" | "SessionStart", _:
            from planexec.hook.switch import after_landing

            return after_landing(event)
    return {}


def main() -> None:
    if os.environ.get("PLANEXEC_INSIDE_RUN"):
        return
    name = sys.argv[1] if sys.argv[1:] else None
    try:
        event = _read_event()
        name = event.get("hook_event_name", name)
        response = _respond(event)
    except Exception as error:
        # Only a switch fails closed: the policy that we could not read may forbid it.
        response = {} if name == "PreToolUse" else {"systemMessage": f"planexec: {error}"}
        if name == "PreModelSwitch":
            reason = f"planexec cannot apply the team's policy: {error}"
            decision = {"hookEventName": name, "permissionDecision": "deny", "permissionDecisionReason": reason}
            response["hookSpecificOutput"] = decision
    if response:
        print(json.dumps(response))
