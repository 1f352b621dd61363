"""`planexec-hook`, which interactive Claude Code runs. Each event imports only what it needs."""

import json
import os
import select
import sys
import time
from typing import Any

_STDIN = 0
_MAX_EVENT_BYTES = 1024 * 1024
_STDIN_TIMEOUT_SECONDS = 2


def main() -> None:
    if os.environ.get("PLANEXEC_INSIDE_RUN"):
        return
    # The argument names the event even when the event itself cannot be read.
    event_name = None
    if len(sys.argv) > 1:
        event_name = sys.argv[1]
    try:
        event = _read_event()
        event_name = event.get("hook_event_name", event_name)
        response = _respond_for_plugin(event) if "--plugin" in sys.argv else _respond(event)
    except Exception as error:
        response = _respond_to_failure(event_name, error)
    if response:
        print(json.dumps(response))


def _read_event() -> dict[str, Any]:
    """Read the event from standard input, within a limit on its size and on the wait."""
    data = b""
    deadline = time.monotonic() + _STDIN_TIMEOUT_SECONDS
    while _stdin_is_ready_by(deadline):
        chunk = os.read(_STDIN, 65536)
        if not chunk:
            break
        data += chunk
        if len(data) > _MAX_EVENT_BYTES:
            raise ValueError("the event is larger than 1 MiB")
    return dict(json.loads(data))


def _stdin_is_ready_by(deadline: float) -> bool:
    seconds_left = max(0.0, deadline - time.monotonic())
    readable, _, _ = select.select([_STDIN], [], [], seconds_left)
    return bool(readable)


def _respond(event: dict[str, Any]) -> dict[str, Any]:
    match event["hook_event_name"], event.get("tool_name"):
        case "PreToolUse", "Agent" | "Task":
            from planexec.hook.subagent import before_subagent

            return before_subagent(event)
        case "PreToolUse", "ExitPlanMode":
            from planexec.hook.plan_export import offer_plan

            return offer_plan(event)
        case "PreModelSwitch", _:
            from planexec.hook.switch import before_switch

            return before_switch(event)
        case "PostModelSwitch" | "SessionStart", _:
            from planexec.hook.switch import after_model_change

            return after_model_change(event)
    return {}


def _respond_for_plugin(event: dict[str, Any]) -> dict[str, Any]:
    """Answer the hooks that only the plugin has, and its mod."""
    from planexec.hook import session

    match event["hook_event_name"]:
        case "UserPromptExpansion":
            from planexec.hook.commands import run_command

            return run_command(event)
        case "SessionStart":
            return session.watch_for_notices(event)
        case "FileChanged":
            return session.show_notice(event)
        case "UserPromptSubmit":
            return session.pass_news_on(event)
        case "PostToolUse":
            return session.withdraw_offer(event)
    return session.find_board(event)


def _respond_to_failure(event_name: str | None, error: Exception) -> dict[str, Any]:
    if event_name == "PreToolUse":
        return {}
    if event_name == "UserPromptExpansion":  # or the command's text would go to the model
        return {"continue": False, "stopReason": f"planexec: {error}"}
    response: dict[str, Any] = {"systemMessage": f"planexec: {error}"}
    # Only a switch fails closed: the policy that we could not read may forbid it.
    if event_name == "PreModelSwitch":
        response["hookSpecificOutput"] = {
            "hookEventName": event_name,
            "permissionDecision": "deny",
            "permissionDecisionReason": f"planexec cannot apply the team's policy: {error}",
        }
    return response
