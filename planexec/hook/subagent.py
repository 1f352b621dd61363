"""PreToolUse on Agent: the subagent's model, from raw tables, since checking them would double its time."""

import os
import time
from pathlib import Path
from typing import Any

from planexec.config import claude_files, layers
from planexec.names import FAMILIES, family, split_effort
from planexec.policy.clearance import identify, pinned_aliases
from planexec.policy.subagents import Routing, route
from planexec.project import Project


def decide(call: dict[str, Any], cwd: Path, parent: str | None) -> Routing:
    files = layers.file_layers(cwd)
    if not any(file.origin == "project" for file in files):
        return Routing(None, "this repository does not configure planexec")
    table = layers.merge(layers.stack(files, layers.variable_layers(["preset", "exec", "scout"], os.environ)))
    policy, today = table.get("policy", {}), time.strftime("%Y-%m-%d")
    waived = [waiver["model"] for waiver in policy.get("exceptions", ()) if str(waiver["until"]) >= today]
    cleared = [*policy["models"], *waived] if "models" in policy else None
    pins = pinned_aliases(os.environ)
    behind = pins | {name: facts["same-as"] for name, facts in table.get("models", {}).items() if "same-as" in facts}

    def is_cleared(name: str) -> bool:
        model = next((model for model, alias in pins.items() if alias == name), name)
        if cleared is None or identify(model, name, behind).is_among(cleared):
            return True
        return model in FAMILIES and model in map(family, cleared)  # an alias is all that the Agent tool takes

    scout = split_effort(table.get("scout") or table.get("exec") or "sonnet")[0]
    default = _defined_model(call, cwd) or os.environ.get("CLAUDE_CODE_SUBAGENT_MODEL") or parent
    by_text = policy.get("route-by-text") is True
    return route(call, default=default, scout=behind.get(scout, scout), is_cleared=is_cleared, by_text=by_text)


def _defined_model(call: dict[str, Any], cwd: Path) -> str | None:
    """The model in the front matter of a custom agent."""
    name = str(call.get("subagent_type"))
    folders = [*reversed(claude_files.project_folders(Project(cwd))), claude_files.home()]
    agents = (path for folder in folders for path in (folder / "agents").rglob("*.md"))
    model = next((claude_files.front_matter_value(a, "model") for a in agents if claude_files.is_named(a, name)), None)
    return None if model == "inherit" else model


def before_subagent(event: dict[str, Any]) -> dict[str, Any]:
    call = event["tool_input"]
    routing = decide(call, Path(event.get("cwd") or ".").resolve(), event.get("model"))
    if routing.refused:
        output = {"permissionDecision": "deny", "permissionDecisionReason": f"planexec: {routing.reason}"}
    elif routing.alias and routing.alias != call.get("model"):
        output = {"updatedInput": call | {"model": routing.alias}}  # no `allow`, which would skip the user's prompts
    else:
        return {}
    return {"hookSpecificOutput": {"hookEventName": "PreToolUse", **output}}
