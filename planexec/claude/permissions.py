"""Answers whatever Claude Code would have asked a person, and lists what was denied."""

from collections.abc import Iterable
from typing import Any

from claude_agent_sdk import PermissionResult, PermissionResultAllow, PermissionResultDeny

from planexec.claude.calls import ToolCall, WritingCalls
from planexec.claude.context import SessionContext, SessionRole
from planexec.errors import RESUME_WITH_ANSWER, Status, Stop
from planexec.events import Asked, Denied
from planexec.policy.commands import is_a_check
from planexec.policy.readonly import is_read_only
from planexec.results import Question

_LONGEST_CALL = 300


class Permissions:
    def __init__(self, context: SessionContext, writing: WritingCalls) -> None:
        self._context = context
        self._writing = writing
        self._concerns: dict[str, str] = {}
        self._accounted_for: set[str] = set()

    def require_person(self, call: ToolCall, concern: str) -> None:
        """Note why a call must not run without a person's word, whatever the rules say."""
        self._concerns[call.id] = concern

    def report(self, call: ToolCall, reason: str) -> None:
        """List a denied call on the receipt."""
        self.pass_over(call)
        self._context.emit(Denied(call.describe(self._context.project.workdir)[:_LONGEST_CALL], reason))

    def pass_over(self, call: ToolCall) -> None:
        """Keep a call off the receipt: planexec denies it only to steer the turn."""
        self._accounted_for.add(call.id)

    def report_others(self, denials: Iterable[dict[str, Any]]) -> None:
        """List the calls that the user's own rules and hooks denied, which never reach us."""
        for denial in denials:
            workdir = self._context.project.workdir
            call = ToolCall(denial["tool_use_id"], denial["tool_name"], denial["tool_input"], workdir)
            if call.id not in self._accounted_for:
                self.report(call, "by your Claude Code settings")

    async def decide(self, call: ToolCall, role: SessionRole, reason: str) -> PermissionResult:
        """Allow or deny a call that no rule covers. `reason` is Claude Code's own for asking."""
        if call.tool == "AskUserQuestion":
            return await self._put_questions(call, role)
        concern = self._concerns.pop(call.id, None)
        if not concern and self._runs_unasked(call, role):
            return PermissionResultAllow()

        # What the user saves while the prompt is on the screen is not the call's doing.
        await self._writing.end(call.id)
        user = self._context.user
        if await user.permit(call.describe(self._context.project.workdir), concern or reason):
            if role.write_access:
                await self._writing.begin(call, role.write_access)
            return PermissionResultAllow()
        self.report(call, concern or ("declined" if user.present else "no allow rule covers it"))
        return self._deny(why="declined", reason=concern)

    def _runs_unasked(self, call: ToolCall, role: SessionRole) -> bool:
        if self._context.settings.permissions == "bypass":
            return True
        if not call.command:
            return False
        if role.write_access:
            return is_a_check(call.command, role.write_access.checks)
        return is_read_only(call.command, inside=True)

    async def _put_questions(self, call: ToolCall, role: SessionRole) -> PermissionResult:
        self.pass_over(call)
        questions = tuple(_question(asked) for asked in call.arguments["questions"])
        answers = None
        if role.phase != "check":  # a cold reader's questions belong in its verdict
            answers = await self._context.user.answer(questions)
        if answers is not None:
            answered = {asked.question: answer for asked, answer in zip(questions, answers, strict=True)}
            return PermissionResultAllow(updated_input={**call.arguments, "answers": answered})
        if role.is_read_only:
            return self._deny(why="nobody", phase=role.phase)
        self._context.emit(Asked(questions))
        cause = "The executor has a question, and nobody is here to answer it."
        raise Stop(Status.UNDERSPECIFIED, cause, RESUME_WITH_ANSWER)

    def _deny(self, **values: object) -> PermissionResultDeny:
        return PermissionResultDeny(message=self._context.templates.render("denied.md", **values))


def _question(asked: dict[str, Any]) -> Question:
    options = tuple(option["label"] for option in asked.get("options", ()))
    return Question(asked.get("header", ""), asked["question"], options)
