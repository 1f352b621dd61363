"""PreToolUse on Agent: the subagent's model, from raw tables, since checking them would double its time."""

import os
import time
from pathlib import Path
from typing import Any

from planexec.config import claude_files, layers
from planexec.config.layers import Table
from planexec.names import FAMILIES, family, split_effort
from planexec.policy.identity import identify, pinned_aliases
from planexec.policy.subagents import Routing, route
from planexec.project import Project, claude_home


def before_subagent(event: dict[str, Any]) -> dict[str, Any]:
    call = event["tool_input"]
    cwd = Path(event.get("cwd") or ".").resolve()
    routing = decide(call, cwd, event.get("model"))
    if routing.refused:
        output = {"permissionDecision": "deny", "permissionDecisionReason": f"planexec: {routing.reason}"}
    elif routing.alias and routing.alias != call.get("model"):
        output = {"updatedInput": call | {"model": routing.alias}}  # no `allow`, which would skip the user's prompts
    else:
        return {}
    return {"hookSpecificOutput": {"hookEventName": "PreToolUse", **output}}


def decide(call: dict[str, Any], cwd: Path, parent: str | None) -> Routing:
    """Route a call of the Agent tool, made in the folder `cwd` by a session on the model `parent`."""
    files = layers.file_layers(cwd)
    if not any(file.origin == "project" for file in files):
        return Routing(None, "this repository does not configure planexec")
    variables = layers.variable_layers(["preset", "exec", "scout"], os.environ)
    table = layers.merge(layers.stack(files, variables))

    policy = table.get("policy", {})
    cleared = _cleared_models(policy)
    model_aliases = _model_aliases(table)
    scout, _ = split_effort(table.get("scout") or table.get("exec") or "sonnet")
    default = _custom_agent_model(call, cwd) or os.environ.get("CLAUDE_CODE_SUBAGENT_MODEL") or parent
    return route(
        call,
        default=default,
        scout=model_aliases.get(scout, scout),
        is_cleared=lambda name: _is_cleared(name, cleared, model_aliases),
        by_text=policy.get("route-by-text") is True,
    )


def _cleared_models(policy: Table) -> list[str] | None:
    """Return the policy's models, and those with an exception today. None means that any model will do."""
    if "models" not in policy:
        return None
    today = time.strftime("%Y-%m-%d")
    waived = [waiver["model"] for waiver in policy.get("exceptions", ()) if str(waiver["until"]) >= today]
    return [*policy["models"], *waived]


def _model_aliases(table: Table) -> dict[str, str]:
    """Return the model that each opaque name stands for."""
    aliases = pinned_aliases(os.environ)
    for name, facts in table["models"].items():
        if "same-as" in facts:
            aliases[name] = facts["same-as"]
    return aliases


def _is_cleared(name: str, cleared: list[str] | None, model_aliases: dict[str, str]) -> bool:
    if cleared is None:
        return True
    pinned_ids = {alias: model for model, alias in pinned_aliases(os.environ).items()}
    model = pinned_ids.get(name, name)
    if identify(model, name, model_aliases).is_among(cleared):
        return True
    # An alias is all that the Agent tool takes, so a cleared id clears its family's alias, unless that is pinned.
    return model in FAMILIES and any(family(entry) == model for entry in cleared)


def _custom_agent_model(call: dict[str, Any], cwd: Path) -> str | None:
    """Return the model in the front matter of the custom agent that is called, if it names one."""
    agent = _find_custom_agent(str(call.get("subagent_type")), cwd)
    if not agent:
        return None
    model = claude_files.front_matter_value(agent, "model")
    if model == "inherit":
        return None
    return model


def _find_custom_agent(name: str, cwd: Path) -> Path | None:
    nearest_first = reversed(claude_files.project_folders(Project(cwd)))
    for folder in (*nearest_first, claude_home()):
        for path in (folder / "agents").rglob("*.md"):
            if claude_files.is_named(path, name):
                return path
    return None
