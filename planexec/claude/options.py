"""How a session is set up. Most lines answer something that Claude Code was seen to do."""

import json
from collections.abc import Awaitable, Callable, Iterator
from typing import Any

from claude_agent_sdk import ClaudeAgentOptions, PermissionMode, SdkMcpTool, create_sdk_mcp_server

from planexec.claude.context import Arguments, SessionContext, SessionRole, SessionTools, Tool
from planexec.config import claude_files
from planexec.config.schema import Settings
from planexec.cost.usage import BATCH_SHARE_OF_PRICE
from planexec.names import FAMILIES
from planexec.policy.subagents import aliases_for
from planexec.results import Models

ToolRunner = Callable[[Tool, Arguments], Awaitable[str]]

SERVER = "planexec"
_OWN_TOOL_MILLISECONDS = 7 * 24 * 3600 * 1000
"""A report waits for its check, however short the user's limit on other servers' tools is."""
LOOKING = ("Read", "Glob", "Grep")
WORKING = ("Read", "Bash", "Edit", "Write", "Agent", "AskUserQuestion")
"""Searching goes through Bash, as it does in Claude Code's default set."""
PLANNING: tuple[str, ...] = (*WORKING, "ExitPlanMode")
PLANNING_UNATTENDED = tuple(tool for tool in PLANNING if tool != "AskUserQuestion")
WITHHELD_FROM_PLANNERS = ("Plan", "claude")
"""Kinds of subagent. A planner's all run on the scout, so they are to look, and the design is not theirs."""


def mode_for(role: SessionRole, settings: Settings) -> PermissionMode:
    if role.is_in_plan_mode:
        return "plan"
    if role.is_read_only:
        return "default"
    # Our `bypass` is the callback saying yes. Claude Code's own would skip our protections, and fails as root.
    return "auto" if settings.permissions == "auto" else "acceptEdits"


def session_aliases(role: SessionRole, models: Models) -> dict[str, str]:
    """Return the alias by which the session's subagents reach each model that they may run on."""
    ids = [role.model.id]
    if role.is_planner:
        ids.append(models.executor.id)  # after a switch
    return aliases_for([*ids, models.scout.id])


def build(
    context: SessionContext,
    role: SessionRole,
    tools: SessionTools,
    aliases: dict[str, str],
    shell_variables: dict[str, str],
    run_tool: ToolRunner,
) -> ClaudeAgentOptions:
    """Return the SDK's options for a session, less its callbacks."""
    options = ClaudeAgentOptions(
        cwd=context.project.workdir,
        model=role.model.id,
        effort=role.model.effort,  # type: ignore[arg-type]
        permission_mode=mode_for(role, context.settings),
        system_prompt={"type": "preset", "preset": "claude_code"},
        tools=list(tools.built_in),
        strict_mcp_config=True,
        settings=json.dumps(_settings(context, role, aliases, shell_variables)),
        include_partial_messages=True,  # a response's true output count is only in its stream
        forward_subagent_text=True,  # so that a subagent's text-only turns are proven too
        wait_for_background_agents=True,
        ask_when_auto_mode_cannot_check=True,
    )
    if context.project.root != context.project.workdir:
        options.add_dirs = [context.project.root]
    if "Bash" in tools.built_in:  # it does real work, and gets what the user has added to Claude Code
        options.tools = [*tools.built_in, *_optional_tools(context)]
        options.skills = list(context.extras.skills) or None  # not the bundled ones
        options.strict_mcp_config = False
    left = context.budget.left()
    if left is not None and left > 0 and not context.settings.models:
        # We check before every request, but only Claude Code sees a subagent's output as it is paid for.
        options.max_budget_usd = left
        if context.relay and role.is_planner:
            options.max_budget_usd = left / BATCH_SHARE_OF_PRICE  # it takes a batched response to cost the full price
    if tools.plan_instructions:
        options.extra_args["plan-mode-instructions"] = tools.plan_instructions
    if tools.own:
        server: Any = create_sdk_mcp_server(SERVER, tools=[_as_mcp(tool, run_tool) for tool in tools.own])
        options.mcp_servers = {SERVER: server | {"alwaysLoad": True, "timeout": _OWN_TOOL_MILLISECONDS}}
    return options


def _optional_tools(context: SessionContext) -> Iterator[str]:
    """Yield the tools that can be used here. Each is paid for in every request."""
    rules = [*context.settings.allow, *claude_files.all_rules(context.project, "allow")]
    can_be_permitted = context.user.present or context.settings.permissions != "edits"
    for tool in ("WebFetch", "WebSearch"):
        if can_be_permitted or any(rule.startswith(tool) for rule in rules):
            yield tool
    if context.extras.skills:
        yield "Skill"
    if context.extras.mcp_servers:
        yield "ToolSearch"  # without it, every MCP tool is loaded into every request
    if context.extras.notebooks:
        yield "NotebookEdit"


def _settings(
    context: SessionContext, role: SessionRole, aliases: dict[str, str], shell_variables: dict[str, str]
) -> dict[str, Any]:
    scout = context.models.scout.id
    pinned = dict.fromkeys(FAMILIES, scout) | {alias: model for model, alias in aliases.items()}
    variables = {
        **context.environment,
        **shell_variables,
        # Every alias, and so every subagent and side request, lands on a model that the user named.
        **{f"ANTHROPIC_DEFAULT_{alias.upper()}_MODEL": model for alias, model in pinned.items()},
        "ANTHROPIC_SMALL_FAST_MODEL": scout,
        "CLAUDE_CODE_SUBAGENT_MODEL": "",
        "CLAUDE_CODE_SUBAGENT_MODEL_FORCE": "",
        "CLAUDE_CODE_FORK_SUBAGENT": "0",  # a fork runs on its parent's model, whatever it is told
        # A background subagent costs its parent an idle turn, and wakes the planner after its plan is taken.
        "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",
        # Reports each failure with the wait that the API asked for, so that we decide when to give up.
        "CLAUDE_CODE_RETRY_WATCHDOG": "1",
        "GIT_OPTIONAL_LOCKS": "0",  # or `git status` would rewrite the user's index
    }
    withheld_agents = ["statusline-setup"]
    if role.is_planner:
        withheld_agents += WITHHELD_FROM_PLANNERS
    if any(model.effort for _, model in context.models.roles):
        variables["CLAUDE_CODE_EFFORT_LEVEL"] = ""  # or the user's would beat the efforts that they named
    if not context.extras.memories:
        variables["CLAUDE_CODE_DISABLE_AUTO_MEMORY"] = "1"  # its instructions are a third of the system prompt
    if context.extras.mcp_servers:
        variables["ENABLE_TOOL_SEARCH"] = claude_files.environment(context.project).get("ENABLE_TOOL_SEARCH", "auto:1")
    settings: dict[str, Any] = {
        "env": variables,  # here rather than in the process's environment, which the user's settings would beat
        "permissions": {"allow": list(context.settings.allow), "deny": [f"Agent({kind})" for kind in withheld_agents]},
        "includeGitInstructions": False,  # no session of ours commits
        "attribution": {"commit": "", "pr": ""},
        "plansDirectory": "",  # the planner's draft stays out of the working tree
        "useAutoModeDuringPlan": False,  # its classifier is missing on most providers
        "switchModelsOnFlag": False,
        "fastMode": False,
    }
    if context.sandbox.is_on:
        settings["sandbox"] = {"enabled": False}  # Claude Code's own cannot start inside ours
    return settings


def _as_mcp(tool: Tool, run_tool: ToolRunner) -> SdkMcpTool[Any]:
    async def handler(arguments: dict[str, Any]) -> dict[str, Any]:
        answer = await run_tool(tool, arguments)
        return {"content": [{"type": "text", "text": answer}]}

    return SdkMcpTool(tool.name, tool.description, tool.schema, handler)
