"""Every tool call passes here first. As a PreToolUse hook, this holds against allow rules and every mode."""

import re
from typing import Any

from claude_agent_sdk import ClaudeSDKClient, PermissionResult, PermissionResultAllow
from msgspec.structs import replace

from planexec.claude import options
from planexec.claude.calls import AGENTS, ToolCall, WritingCalls, why_not_read_only
from planexec.claude.context import SessionContext, SessionRole, SessionTools, Tool, WriteAccess
from planexec.claude.permissions import Permissions
from planexec.claude.plan_intake import PlanIntake, changes_a_draft
from planexec.claude.process import Unsupported, force_subagent_model, reply
from planexec.claude.shell import Shell, concern_about
from planexec.config.claude_files import text_or_empty
from planexec.config.credentials import REDACTED
from planexec.errors import Stop
from planexec.policy.subagents import explores
from planexec.results import Model

HookReply = dict[str, Any]


class Gate:
    def __init__(self, context: SessionContext, role: SessionRole, tools: SessionTools) -> None:
        self.role = role
        self.aliases = options.session_aliases(role, context.models)
        self.assigned: dict[str, Model] = {}
        """The model that each Agent call was sent to."""
        self.finished = False
        """The turn has what it was for, and the model need not be asked again."""
        self.skips_queued_calls = False
        """The calls that the model has already made were made too soon."""
        self.last_calls: list[ToolCall] = []
        """Those of the main conversation's latest response."""
        self.stop: Stop | None = None
        self.shell = Shell(context)
        self.writing = WritingCalls(self.shell.is_anything_running)
        self.permissions = Permissions(context, self.writing, self.shell)
        self.plans = PlanIntake(role.on_plan) if role.on_plan else None
        self._context = context
        self._is_scout_forced = False
        self._own_tools = {f"mcp__{options.SERVER}__{tool.name}": tool for tool in tools.own}

    async def decide(self, call: ToolCall, client: ClaudeSDKClient) -> HookReply:
        """Return the hook's reply, which is empty for a call that is left to Claude Code's permission rules."""
        await self.writing.end_those_of(call.subagent)
        if not self.role.may_use_tools:
            self.finished = True
            return self._steer(call, "handing-over")
        if self.skips_queued_calls:
            return self._steer(call, "skipped")
        if call.tool in self._own_tools:
            return self._own_tool(call, self._own_tools[call.tool])
        if call.tool == "ExitPlanMode":
            return await self._take_plan(call)
        if call.tool == "Skill" or call.tool in AGENTS:
            await self.shell.prepare(call, self.role)  # a skill's own commands pass no hook
        if call.tool == "Skill":
            await self._force_scout_while_planning(client)
        if moved := self._moved_to_private_tmp(call):
            return _decision("allow", "in the sandbox's temporary folder", updatedInput=moved)
        if self.role.write_access:
            return await self._while_writing(call, self.role.write_access)
        return await self._while_read_only(call, client)

    async def permit(self, call: ToolCall, reason: str) -> PermissionResult:
        """Answer Claude Code's permission prompt. It asks about any plan's file but the one that it named itself."""
        is_on_file = call.is_edit or call.tool == "Read"
        if is_on_file and self.role.is_planner and self.plans and self.plans.was_offered(call.edited_path):
            return PermissionResultAllow()
        return await self.permissions.decide(call, self.role, reason)

    async def take_written_plan(self) -> None:
        """End a planner's turn if the calls that have just run have only written its whole plan."""
        if self.plans and self.role.is_planner:
            self.finished = await self.plans.take_if_written(self.last_calls)

    async def assign(self, role: SessionRole, client: ClaudeSDKClient) -> None:
        self.role = role
        if self._is_scout_forced and not role.is_planner:
            await force_subagent_model(client, None)
            self._is_scout_forced = False

    async def _force_scout_while_planning(self, client: ClaudeSDKClient) -> None:
        """Overrule the model that a skill names for its subagent, which passes no hook.

        Forced from the start, Claude Code would drop the Agent tool's `model`, which routes an executor's subagents.
        """
        if self._is_scout_forced or not self.role.is_planner:
            return
        try:
            await force_subagent_model(client, self._context.models.scout.id)
            self._is_scout_forced = True
        except Unsupported as unsupported:
            self._context.emit(unsupported.note("putting a skill's subagents on the scout"))

    def _own_tool(self, call: ToolCall, tool: Tool) -> HookReply:
        if call.subagent or tool.ends_turn != self.role.is_read_only:
            return self._steer(call, "out-of-turn")
        return _decision("allow", "planexec's own tool")

    async def _take_plan(self, call: ToolCall) -> HookReply:
        """Take the plan here rather than at the permission prompt, which a user's own hook could answer."""
        if not (self.plans and self.role.is_planner):
            return self._steer(call, "out-of-turn")
        if self.plans.lacks_an_edit(self.last_calls):
            self.permissions.pass_over(call)
            return _decision("deny", self._context.templates.render("edit-failed.md"))
        if not await self.plans.take(call.arguments):
            return self._steer(call, "no-plan")
        self.finished = True
        return self._steer(call, "plan-taken")

    def _moved_to_private_tmp(self, call: ToolCall) -> dict[str, Any] | None:
        """Return a file tool's arguments with `/tmp/x` turned into the file that commands know by that name."""
        if call.tool not in ("Read", "Write", "Edit") or not self.shell.confines(self.role):
            return None
        place = self._context.sandbox.real_place_of(call.edited_path)
        if place is None:
            return None
        return {**call.arguments, "file_path": str(place)}

    async def _while_read_only(self, call: ToolCall, client: ClaudeSDKClient) -> HookReply:
        if call.command:
            await self.shell.prepare(call, self.role)
            if self.shell.confines(self.role):
                return _decision("allow", "confined")  # the user's deny and ask rules still apply
        if self.plans and changes_a_draft(call):
            return {}
        if call.tool.startswith("mcp__"):
            if await _is_marked_read_only(call.tool, client):
                return {}
            return self._ask(call, "this session is read-only, and the tool does not say that it only reads")
        reason = why_not_read_only(call.tool, call.arguments, self._context.project)
        if reason:
            self.permissions.report(call, f"read-only: {reason}")
            return self._deny(why="locked", reason=reason, phase=self.role.phase)
        if call.tool in AGENTS:
            return self._route_subagent(call)
        return {}

    async def _while_writing(self, call: ToolCall, access: WriteAccess) -> HookReply:
        if call.tool in AGENTS:
            return self._route_subagent(call)
        if call.command:
            return await self._command(call, access)
        if call.is_edit and access.is_off_limits(call.edited_path):
            self.permissions.report(call, "it is the user's own copy, outside the tree that this run works in")
            return self._deny(why="off-limits", root=self._context.project.root)
        if call.is_edit and self._would_overwrite_a_secret(call):
            return self._steer(call, "redacted")
        if call.is_edit and (at_risk := await access.at_risk_from_write(call.edited_path)):
            return self._ask(call, concern_about(at_risk))
        await self.writing.begin(call, access)
        return {}

    async def _command(self, call: ToolCall, access: WriteAccess) -> HookReply:
        """Decide on an executor's shell command. Only one that is to run unconfined is judged by its text."""
        call = replace(call, arguments={**call.arguments, "command": access.redirect(call.command)})
        self.permissions.note_folder(call)
        confines = self.shell.confines(self.role)
        is_unconfined = not confines or self.shell.is_released(call.command, access)
        await self.writing.begin(call, access)  # first, since its scan finds the ignored files
        await self.shell.prepare(call, self.role)
        if is_unconfined and (at_risk := await access.at_risk_from_shell(call.command, call.cwd)):
            return self._ask(call, concern_about(at_risk), updatedInput=call.arguments)
        if not confines:
            return reply("PreToolUse", updatedInput=call.arguments)
        if is_unconfined:
            return _decision("allow", "the user allows it", updatedInput=self.shell.release(call).arguments)
        if call.asks_to_leave_sandbox:
            return _decision("ask", "", updatedInput=call.arguments)
        return _decision("allow", "confined", updatedInput=call.arguments)

    def _would_overwrite_a_secret(self, call: ToolCall) -> bool:
        """Say whether a file that the model has read with its secrets redacted is to be written back so."""
        if REDACTED not in str(call.arguments.get("content")):
            return False
        return self._context.sandbox.credentials.appear_in(text_or_empty(call.edited_path))

    def _route_subagent(self, call: ToolCall) -> HookReply:
        model = self._context.models.scout if self.role.is_planner or explores(call.arguments) else self.role.model
        self.assigned[call.id] = model
        arguments = {**call.arguments, "model": self.aliases[model.id]}
        if self.plans and arguments.get("subagent_type") in options.WITHHELD_FROM_PLANNERS:
            arguments["subagent_type"] = "Explore" if self.role.is_planner else "general-purpose"
        arguments.pop("isolation", None)  # it would make a branch in the user's repository, or leave this machine
        arguments.pop("effort", None)
        if model.effort:
            arguments["effort"] = model.effort
        return reply("PreToolUse", updatedInput=arguments)

    def _ask(self, call: ToolCall, concern: str, **more: Any) -> HookReply:
        self.permissions.require_person(call, concern)
        return _decision("ask", concern, **more)

    def _steer(self, call: ToolCall, why: str) -> HookReply:
        """Deny a call that is no fault of the model's, and so is not for the receipt."""
        self.permissions.pass_over(call)
        return self._deny(why=why)

    def _deny(self, **values: object) -> HookReply:
        return _decision("deny", self._context.templates.render("denied.md", **values))


def _decision(decision: str, reason: str, **more: Any) -> HookReply:
    return reply("PreToolUse", permissionDecision=decision, permissionDecisionReason=reason, **more)


async def _is_marked_read_only(tool: str, client: ClaudeSDKClient) -> bool:
    status = await client.get_mcp_status()
    for server in status["mcpServers"]:
        for offered in server.get("tools", ()):
            name = re.sub(r"[^\w-]", "_", f"mcp__{server['name']}__{offered['name']}")
            if name == tool and offered.get("annotations", {}).get("readOnly"):
                return True
    return False
