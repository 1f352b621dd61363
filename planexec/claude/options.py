"""How a session is set up. Most lines answer something that Claude Code was seen to do."""

import json
from collections.abc import Iterator
from typing import Any

from claude_agent_sdk import ClaudeAgentOptions, PermissionMode, SdkMcpTool, create_sdk_mcp_server

from planexec.claude.brief import Duty, Equipment, Host, Tool
from planexec.config import claude_files
from planexec.names import FAMILIES
from planexec.policy.subagents import aliases_for

SERVER = "planexec"
LOOKING = ("Read", "Glob", "Grep")
WORKING = ("Read", "Bash", "Edit", "Write", "Agent", "AskUserQuestion")
"""Searching goes through Bash, as it does in Claude Code's default set."""
PLANNING = (*WORKING, "ExitPlanMode")


def mode_for(duty: Duty, host: Host) -> PermissionMode:
    if duty.locked:
        return "plan" if duty.on_plan else "default"
    # Our `bypass` is the callback saying yes. Claude Code's own would skip our protections, and fails as root.
    return "auto" if host.settings.permissions == "auto" else "acceptEdits"


def session_aliases(duty: Duty, host: Host) -> dict[str, str]:
    models = [duty.model, *([host.cast.executor] if duty.on_plan else []), host.cast.scout]
    return aliases_for([model.id for model in models])


def build(duty: Duty, equipment: Equipment, host: Host, aliases: dict[str, str]) -> ClaudeAgentOptions:
    is_worker = "Bash" in equipment.built_in
    options = ClaudeAgentOptions(
        cwd=host.project.workdir,
        add_dirs=[host.project.root] if host.project.root != host.project.workdir else [],
        model=duty.model.id,
        effort=duty.model.effort,  # type: ignore[arg-type]
        permission_mode=mode_for(duty, host),
        system_prompt={"type": "preset", "preset": "claude_code"},
        tools=[*equipment.built_in, *(_optional_tools(host) if is_worker else ())],
        skills=list(host.extras.skills) if is_worker and host.extras.skills else None,  # not the bundled ones
        strict_mcp_config=not is_worker,
        settings=json.dumps(_settings(host, aliases)),
        include_partial_messages=True,  # a response's true output count is only in its stream
        forward_subagent_text=True,  # so that a subagent's text-only turns are proven too
        wait_for_background_agents=True,
        ask_when_auto_mode_cannot_check=True,
    )
    if (left := host.budget_left()) and left > 0 and not host.settings.models:
        # We check before every request, but only Claude Code sees a subagent's output as it is paid for.
        options.max_budget_usd = left
    if equipment.plan_instructions:
        options.extra_args["plan-mode-instructions"] = equipment.plan_instructions
    if equipment.own:
        server: Any = create_sdk_mcp_server(SERVER, tools=[_as_mcp(tool) for tool in equipment.own])
        options.mcp_servers = {SERVER: server | {"alwaysLoad": True}}
    return options


def _optional_tools(host: Host) -> Iterator[str]:
    """Every tool is paid for in every request, so these come only where they can be used."""
    rules = [*host.settings.allow, *claude_files.all_rules(host.project, "allow")]
    can_be_permitted = host.user.present or host.settings.permissions != "edits"
    for tool in ("WebFetch", "WebSearch"):
        if can_be_permitted or any(rule.startswith(tool) for rule in rules):
            yield tool
    if host.extras.skills:
        yield "Skill"
    if host.extras.mcp_servers:
        yield "ToolSearch"  # without it, every MCP tool is loaded into every request
    if host.extras.notebooks:
        yield "NotebookEdit"


def _settings(host: Host, aliases: dict[str, str]) -> dict[str, Any]:
    scout = host.cast.scout.id
    pinned = dict.fromkeys(FAMILIES, scout) | {alias: model for model, alias in aliases.items()}
    variables = {
        # Every alias, and so every subagent and side request, lands on a model that the user named.
        **{f"ANTHROPIC_DEFAULT_{alias.upper()}_MODEL": model for alias, model in pinned.items()},
        "ANTHROPIC_SMALL_FAST_MODEL": scout,
        "CLAUDE_CODE_SUBAGENT_MODEL": "",
        "CLAUDE_CODE_SUBAGENT_MODEL_FORCE": "",
        # A background subagent costs its parent an idle turn, and wakes the planner after its plan is taken.
        "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",
        # Reports each failure with the wait that the API asked for, so that we decide when to give up.
        "CLAUDE_CODE_RETRY_WATCHDOG": "1",
        "GIT_OPTIONAL_LOCKS": "0",  # or `git status` would rewrite the user's index
    }
    if any(model.effort for _, model in host.cast.roles):
        variables["CLAUDE_CODE_EFFORT_LEVEL"] = ""  # or the user's would beat the efforts that they named
    if not host.extras.memories:
        variables["CLAUDE_CODE_DISABLE_AUTO_MEMORY"] = "1"  # its instructions are a third of the system prompt
    if host.extras.mcp_servers:
        variables["ENABLE_TOOL_SEARCH"] = claude_files.environment(host.project).get("ENABLE_TOOL_SEARCH", "auto:1")
    return {
        "env": variables,  # here rather than in the process's environment, which the user's settings would beat
        "permissions": {"allow": list(host.settings.allow), "deny": ["Agent(statusline-setup)"]},
        "includeGitInstructions": False,  # no session of ours commits
        "attribution": {"commit": "", "pr": ""},
        "plansDirectory": "",  # the planner's draft stays out of the working tree
        "useAutoModeDuringPlan": False,  # its classifier is missing on most providers
        "switchModelsOnFlag": False,
        "fastMode": False,
    }


def _as_mcp(tool: Tool) -> SdkMcpTool[Any]:
    async def handler(arguments: dict[str, Any]) -> dict[str, Any]:
        return {"content": [{"type": "text", "text": await tool.run(arguments)}]}

    return SdkMcpTool(tool.name, tool.description, tool.schema, handler)
