"""Every tool call passes here: the lock, the protections, subagent routing and the user's permission."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from claude_agent_sdk import (
    ClaudeSDKClient,
    PermissionResult,
    PermissionResultAllow,
    PermissionResultDeny,
    ToolUseBlock,
)

from planexec.claude import lock, options
from planexec.claude.brief import Duty, Equipment, Host
from planexec.claude.process import reply
from planexec.errors import RESUME_WITH_ANSWER, Status, Stop
from planexec.events import Asked, Denied
from planexec.files import replace_bytes
from planexec.policy.commands import is_a_check
from planexec.policy.readonly import is_read_only
from planexec.policy.subagents import explores
from planexec.results import Model, Question

_OWN = f"mcp__{options.SERVER}__"
_DETAILS = ("command", "file_path", "notebook_path", "pattern", "url", "query", "description", "skill")


def detail(arguments: dict[str, Any], cwd: Path) -> str:
    value = str(next((arguments[key] for key in _DETAILS if arguments.get(key)), ""))
    return "the plan" if value.endswith(".md") and lock.is_plan_draft(Path(value)) else value.removeprefix(f"{cwd}/")


class Gate:
    def __init__(self, host: Host, duty: Duty, equipment: Equipment) -> None:
        self.duty = duty
        self.aliases = options.session_aliases(duty, host)
        self.draft: Path | None = None
        """Claude Code's own copy of the plan."""
        self.assigned: dict[str, Model] = {}
        """The model that each Agent call was sent to."""
        self.finished = False
        """The turn has what it was for, and the model need not be asked again."""
        self.stop: Stop | None = None
        self._host = host
        self._final_tools = {_OWN + tool.name for tool in equipment.own if tool.ends_turn}
        self._own_tools = {_OWN + tool.name for tool in equipment.own}
        self._reported: set[str] = set()
        self._concerns: dict[str, str] = {}

    async def before_tool(self, event: dict[str, Any], client: ClaudeSDKClient) -> dict[str, Any]:
        """As a PreToolUse hook this holds against allow rules, and in subagents."""
        tool, arguments, duty = event["tool_name"], event["tool_input"], self.duty
        cwd = Path(event.get("cwd") or self._host.project.workdir)
        if tool in self._own_tools:
            if event.get("agent_id") or duty.locked != (tool in self._final_tools):
                return _decide("deny", self._host.say("denied.md", why="out-of-turn"))
            return _decide("allow", "planexec's own tool")
        if tool == "ExitPlanMode":
            return self._take_plan(arguments)
        if tool in lock.EDITS and duty.on_plan and lock.is_plan_draft(path := lock.edited_path(arguments, cwd)):
            self.draft = path
            return {}
        if duty.locked:
            if tool.startswith("mcp__"):
                if not await _is_marked_read_only(tool, client):
                    return self._ask(event, "this session is read-only, and the tool does not say that it only reads")
            elif reason := lock.objection(tool, arguments, self._host.project):
                self._report(tool, arguments, f"read-only: {reason}")
                return _decide("deny", self._host.say("denied.md", why="locked", reason=reason, phase=duty.phase))
        elif risk := self._at_risk(tool, arguments, cwd):
            return self._ask(event, f"it would remove or overwrite {risk}, which `undo` could not bring back")
        if tool in lock.AGENTS:
            return reply("PreToolUse", updatedInput=self._routed(event["tool_use_id"], arguments))
        return {}

    def after_batch(self, event: dict[str, Any]) -> None:
        for call in event["tool_calls"]:
            self._concerns.pop(call["tool_use_id"], None)

    async def permit(self, tool: str, arguments: dict[str, Any], context: Any) -> PermissionResult:
        """Whatever Claude Code would have asked a person."""
        host = self._host
        if tool == "AskUserQuestion":
            return await self._put_questions(arguments)
        concern = self._concerns.pop(context.tool_use_id, None)
        line = arguments.get("command", "") if tool == "Bash" else None
        is_harmless = line and (
            is_a_check(line, self.duty.checks) or (self.duty.locked and is_read_only(line, inside=True))
        )
        if not concern and (is_harmless or host.settings.permissions == "bypass"):
            return PermissionResultAllow()
        if await host.user.permit(self._describe(tool, arguments), concern or context.decision_reason or ""):
            return PermissionResultAllow()
        self._report(tool, arguments, concern or ("declined" if host.user.present else "no allow rule covers it"))
        return PermissionResultDeny(message=host.say("denied.md", why="declined", reason=concern))

    def report_denials(self, denials: Iterable[dict[str, Any]]) -> None:
        """Those by the user's own rules and hooks, which never reach us."""
        for denial in () if self.stop else denials:
            tool, arguments = denial["tool_name"], denial["tool_input"]
            is_ours = tool in ("ExitPlanMode", "AskUserQuestion", *self._own_tools)
            if not is_ours and self._describe(tool, arguments) not in self._reported:
                self._report(tool, arguments, "by your Claude Code settings")

    def salvage_plan(self, calls: list[ToolUseBlock]) -> None:
        """At its budget Claude Code drops the last response's tool calls, though a plan in them is paid for."""
        for call in calls if self.duty.on_plan and not self.finished else ():
            if call.name == "Write" and lock.is_plan_draft(path := Path(call.input.get("file_path", ""))):
                replace_bytes(path, call.input.get("content", "").encode(errors="replace"))
                self.draft = path
            elif call.name == "ExitPlanMode":
                self._take_plan(call.input)

    def _at_risk(self, tool: str, arguments: dict[str, Any], cwd: Path) -> str | None:
        assert self.duty.protection
        if tool in lock.EDITS:
            self.duty.on_edit(str(path := lock.edited_path(arguments, cwd)))
            return self.duty.protection.at_risk_from_write(path)
        return self.duty.protection.at_risk_from_shell(arguments.get("command", ""), cwd) if tool == "Bash" else None

    def _ask(self, event: dict[str, Any], concern: str) -> dict[str, Any]:
        self._concerns[event["tool_use_id"]] = concern
        return _decide("ask", concern)

    def _take_plan(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """Taken here rather than at the permission prompt, which a user's own hook could answer."""
        if not self.duty.on_plan:
            return _decide("deny", self._host.say("denied.md", why="out-of-turn"))
        if lock.is_plan_draft(named := Path(arguments.get("planFilePath") or "")):
            self.draft = named
        on_disk = self.draft.read_text("utf-8", errors="replace") if self.draft and self.draft.is_file() else ""
        if not (text := on_disk.strip() or str(arguments.get("plan") or "").strip()):
            return _decide("deny", self._host.say("denied.md", why="no-plan"))
        self.finished = True
        self.duty.on_plan(text + "\n")
        return _decide("deny", self._host.say("denied.md", why="plan-taken"))

    def _routed(self, call: str, arguments: dict[str, Any]) -> dict[str, Any]:
        model = self._host.cast.scout if explores(arguments) else self.duty.model
        self.assigned[call] = model
        # `isolation` would make a branch in the user's repository, or leave this machine.
        kept = {key: value for key, value in arguments.items() if key not in ("isolation", "effort")}
        return kept | {"model": self.aliases[model.id]} | ({"effort": model.effort} if model.effort else {})

    async def _put_questions(self, arguments: dict[str, Any]) -> PermissionResult:
        host = self._host
        questions = tuple(
            Question(asked.get("header", ""), asked["question"], tuple(o["label"] for o in asked.get("options", ())))
            for asked in arguments["questions"]
        )
        if self.duty.phase != "check" and (answers := await host.user.answer(questions)) is not None:
            answered = {asked.question: answer for asked, answer in zip(questions, answers, strict=True)}
            return PermissionResultAllow(updated_input={**arguments, "answers": answered})
        if not self.duty.locked:
            host.emit(Asked(questions))
            cause = "The executor has a question, and nobody is here to answer it."
            self.stop = Stop(Status.UNDERSPECIFIED, cause, RESUME_WITH_ANSWER)
        return PermissionResultDeny(message=host.say("denied.md", why="nobody", phase=self.duty.phase))

    def _describe(self, tool: str, arguments: dict[str, Any]) -> str:
        shown = str(arguments) if tool.startswith("mcp__") else detail(arguments, self._host.project.workdir)
        return f"{tool}({shown})"

    def _report(self, tool: str, arguments: dict[str, Any], reason: str) -> None:
        self._reported.add(call := self._describe(tool, arguments))
        self._host.emit(Denied(call[:300], reason))


def _decide(decision: str, reason: str) -> dict[str, Any]:
    return reply("PreToolUse", permissionDecision=decision, permissionDecisionReason=reason)


async def _is_marked_read_only(tool: str, client: ClaudeSDKClient) -> bool:
    def plain(name: str) -> str:
        return "".join(c if c.isalnum() or c == "-" else "_" for c in name)

    return any(
        offered.get("annotations", {}).get("readOnly")
        for server in (await client.get_mcp_status())["mcpServers"]
        for offered in server.get("tools", ())
        if plain(f"mcp__{server['name']}__{offered['name']}") == tool
    )
