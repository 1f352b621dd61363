"""Answers whatever Claude Code would have asked a person, and lists what was denied."""

import shlex
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from claude_agent_sdk import PermissionResult, PermissionResultAllow, PermissionResultDeny

from planexec.claude.calls import ToolCall, WritingCalls
from planexec.claude.context import SessionContext, SessionRole, WriteAccess
from planexec.claude.shell import Shell, concern_about
from planexec.config import claude_files
from planexec.errors import RESUME_WITH_ANSWER, Invalid, Status, Stop
from planexec.events import Asked, Denied, Released, RulesGranted, Told
from planexec.policy.commands import is_a_check, is_edit_named, is_forbidden, is_read_only, rules_for
from planexec.policy.shell import split
from planexec.results import Question
from planexec.user import Refuse

_LONGEST_CALL = 300


class Permissions:
    def __init__(self, context: SessionContext, writing: WritingCalls, shell: Shell) -> None:
        self._context = context
        self._writing = writing
        self._shell = shell
        self._folders: dict[str, Path] = {}
        self._concerns: dict[str, str] = {}
        self._accounted_for: set[str] = set()

    def require_person(self, call: ToolCall, concern: str) -> None:
        """Note why a call must not run without a person's word, whatever the rules say."""
        self._concerns[call.id] = concern

    def note_folder(self, call: ToolCall) -> None:
        """Remember where a command would run, which Claude Code does not say when it asks."""
        self._folders[call.id] = call.cwd

    def report(self, call: ToolCall, reason: str, rules: tuple[str, ...] = ()) -> None:
        """List a denied call on the receipt, with the allow rules that would have let it run."""
        self.pass_over(call)
        self._context.emit(Denied(call.describe(self._context.project.workdir)[:_LONGEST_CALL], reason, rules))

    def pass_over(self, call: ToolCall) -> None:
        """Keep a call off the receipt: planexec denies it only to steer the turn."""
        self._accounted_for.add(call.id)

    def was_denied(self, call_id: str) -> bool:
        return call_id in self._accounted_for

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
        if call.command and role.write_access and self._shell.confines(role):
            return await self._decide_on_leaving(call, role.write_access)
        if not concern and self._runs_unasked(call, role, reason):
            return PermissionResultAllow()

        # What the user saves while the prompt is on the screen is not the call's doing.
        await self._writing.end(call.id)
        user = self._context.user
        if await user.permit(call.describe(self._context.project.workdir), concern or reason):
            if role.write_access:
                await self._writing.begin(call, role.write_access)
            return PermissionResultAllow()
        if call.is_edit and role.write_access and not user.present:
            await self._stop_if_planned(call, role.write_access, concern)
        self._report_refusal(call, concern, could_be_allowed=not role.is_read_only)
        return self._deny(why="declined", reason=concern)

    async def _stop_if_planned(self, call: ToolCall, access: WriteAccess, concern: str | None) -> None:
        """Stop the run at a denied edit that its plan requires, since no try could then succeed."""
        if not await access.is_required(call.edited_path):
            return
        path = self._context.project.display(call.edited_path)
        if concern:
            self.report(call, concern)
            raise Invalid(f"The plan changes {path}, but {concern}.", "Run `planexec resume RUN` at a terminal.")
        rule = f"Edit({path})"
        self.report(call, "only a person, or a rule that names the file or its folder, can allow it", (rule,))
        cause = f"The plan changes {path}, which Claude Code lets no model change unasked."
        raise Invalid(cause, f"Allow it with `planexec resume RUN --allow {shlex.quote(rule)}`.")

    async def _decide_on_leaving(self, call: ToolCall, access: WriteAccess) -> PermissionResult:
        """Ask whether a command may run outside the sandbox, as all that a person approves does."""
        await self._writing.end(call.id)
        at_risk = await access.at_risk_from_shell(call.command, self._folders.pop(call.id, call.cwd))
        concern = concern_about(at_risk) if at_risk else None
        reason = "it would run outside the sandbox"
        if concern:
            reason += f", and {concern}"
        rules = rules_for(call.command)
        answer = await self._context.user.permit_unconfined(call.command, reason, rules)
        if isinstance(answer, Refuse):
            self._report_refusal(call, concern, could_be_allowed=call.asks_to_leave_sandbox)
            if answer.reason:
                self._context.emit(Told(f"Not `{call.command[:_LONGEST_CALL]}`: {answer.reason}"))
                return self._deny(why="refused", reason=answer.reason)
            return self._deny(why="declined", reason=concern)
        self._context.emit(Released(call.command))
        if answer.for_run:
            self._context.emit(RulesGranted(rules))
        await self._writing.begin(call, access)
        return PermissionResultAllow(updated_input=self._shell.release(call).arguments)

    def _report_refusal(self, call: ToolCall, concern: str | None, *, could_be_allowed: bool) -> None:
        if concern:
            self.report(call, concern)
        elif self._context.user.present:
            self.report(call, "declined")
        elif call.command and could_be_allowed:
            self.report(call, "no allow rule covers it", rules_for(call.command))
        else:
            self.report(call, "no allow rule covers it")

    def _runs_unasked(self, call: ToolCall, role: SessionRole, reason: str) -> bool:
        if self._context.settings.permissions == "bypass":
            return True
        if not call.command:
            # The user's own ask rules give no reason.
            return bool(reason) and (self._reads_beside_the_plan(call) or self._is_named_by_a_rule(call, role))
        if self._shell.confines(role):
            return not self._user_wants_to_be_asked(call.command, reason)
        if role.write_access:
            return is_a_check(call.command, role.write_access.checks)
        return is_read_only(call.command, inside=True)

    def _user_wants_to_be_asked(self, command: str, reason: str) -> bool:
        """Tell the user's rules and hooks from plan mode, which asks even about a command that a hook has allowed."""
        project = self._context.project
        if is_forbidden(command, claude_files.all_rules(project, "ask")):
            return True
        if reason:
            return False
        # Rules and hooks give no reason, but neither does plan mode for a line of several commands.
        is_compound = len(split(command) or ()) > 1
        return not is_compound or claude_files.may_have_hooks_before_commands(project)

    def _is_named_by_a_rule(self, call: ToolCall, role: SessionRole) -> bool:
        """Say whether the user has allowed an edit of a sensitive file, which Claude Code asks about regardless."""
        project = self._context.project
        rules = [*self._context.settings.allow, *claude_files.all_rules(project, "allow")]
        path = project.display(call.edited_path.resolve())
        return call.is_edit and not role.is_read_only and is_edit_named(path, rules)

    def _reads_beside_the_plan(self, call: ToolCall) -> bool:
        """Say whether a call reads a Markdown file in the folder of the plan, which may be outside the tree."""
        plan_file = self._context.plan_file
        if call.tool != "Read" or plan_file is None:
            return False
        path = (call.cwd / str(call.arguments.get("file_path"))).resolve()
        return path.suffix == ".md" and path.parent == plan_file.parent

    async def _put_questions(self, call: ToolCall, role: SessionRole) -> PermissionResult:
        self.pass_over(call)
        questions = tuple(_question(asked) for asked in call.arguments["questions"])
        answers = None
        if role.phase != "check":  # a cold reader's questions belong in its verdict
            answers = await self._context.user.answer(questions)
        if answers is not None:
            answered = {asked.question: answer for asked, answer in zip(questions, answers, strict=True)}
            if role.write_access:  # a planner puts its answers in the plan
                self._context.emit(Told("\n".join(f"{question}\n{answer}" for question, answer in answered.items())))
            return PermissionResultAllow(updated_input={**call.arguments, "answers": answered})
        if role.is_read_only:
            return self._deny(why="nobody", phase=role.phase)
        self._context.emit(Asked(questions))
        cause = "The executor has a question, and nobody is here to answer it."
        raise Stop(Status.UNDERSPECIFIED, cause, RESUME_WITH_ANSWER)

    def _deny(self, **values: object) -> PermissionResultDeny:
        return PermissionResultDeny(message=self._context.templates.render("denied.md", **values))


def _question(asked: dict[str, Any]) -> Question:
    options = asked.get("options", ())
    labels = tuple(option["label"] for option in options)
    descriptions = tuple(option.get("description", "") for option in options)
    return Question(asked.get("header", ""), asked["question"], labels, descriptions)
