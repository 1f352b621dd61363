"""Decides where each shell command of a session runs, and tells the model what the sandbox stopped."""

from pathlib import Path

import anyio
from msgspec.structs import replace

from planexec.claude.calls import ToolCall
from planexec.claude.context import SessionContext, SessionRole, WriteAccess
from planexec.config import claude_files
from planexec.errors import Status, Stop
from planexec.events import Obstructed
from planexec.policy.commands import is_a_check, is_covered, is_forbidden, is_read_only, searches_folders
from planexec.results import Obstacle
from planexec.sandbox import obstacles, places
from planexec.sandbox.confinement import Confinement
from planexec.sandbox.launchers import Launchers


def concern_about(at_risk: str) -> str:
    return f"it would remove or overwrite {at_risk}, which `undo` could not bring back"


class Shell:
    def __init__(self, context: SessionContext) -> None:
        self._context = context
        self._sandbox = context.sandbox
        self._launchers = Launchers(context.sandbox.folder)
        if context.sandbox.credentials.are_any:
            self._launchers.scrub_failures(context.settings.key_variables)
        self._confined: dict[str, tuple[ToolCall, Confinement, list[Path]]] = {}
        """Each confined call that is running, with the places for Claude Code's settings that were empty before."""
        self._has_released = False

    @property
    def variables(self) -> dict[str, str]:
        """Return what Claude Code needs in its environment to send every command through the wrapper."""
        variables = self._launchers.variables(self._sandbox.environment)
        if self._sandbox.is_on:
            variables["CLAUDE_CODE_TMPDIR"] = str(self._sandbox.claudes_temporary)
        return variables

    def confines(self, role: SessionRole) -> bool:
        """Return whether the role's commands are confined, unless something releases one."""
        return self._sandbox.is_on and (role.is_read_only or self._context.settings.permissions != "bypass")

    def is_released(self, command: str, access: WriteAccess) -> bool:
        """Return whether the user has let this command run unconfined, as a check or by a rule."""
        allow = [*self._context.settings.allow, *access.granted_rules]
        held_back = []
        for settings in claude_files.all_settings(self._context.project).values():
            allow += claude_files.rules(settings, "allow")
            held_back += claude_files.rules(settings, "ask")
            held_back += claude_files.rules(settings, "deny")
        if is_forbidden(command, held_back):
            return False
        hides_files = any(rule.startswith("Read") for rule in held_back)
        if hides_files and searches_folders(command) and command not in access.checks:
            return False  # only the sandbox keeps it from those files
        return is_a_check(command, access.checks) or is_covered(command, allow)

    def release(self, call: ToolCall) -> ToolCall:
        """Return the call with a ticket in its command, on which it runs unconfined."""
        self._confined.pop(call.id, None)
        self._has_released = True
        launcher = self._sandbox.launcher(None, self._context.project)
        command = self._launchers.issue_ticket(call.id, call.command, launcher)
        return replace(call, arguments={**call.arguments, "command": command})

    async def prepare(self, call: ToolCall, role: SessionRole) -> None:
        """Set how the commands of a call will be started: a Bash call's own, or those in a skill."""
        project = self._context.project
        confinement = await self._confinement(role)
        launcher = await anyio.to_thread.run_sync(self._sandbox.launcher, confinement, project)
        self._launchers.set_usual(launcher)
        if confinement and call.command:
            missing = [] if role.is_read_only else places.missing_claude_config(project)
            self._confined[call.id] = (call, confinement, missing)

    async def finish(self, call_id: str, output: str, role: SessionRole, *, succeeded: bool) -> str:
        """Tidy up after a call. Return what the model should be told about the sandbox, if anything."""
        self._launchers.withdraw_ticket(call_id)
        if call_id not in self._confined:
            return ""
        call, confinement, missing = self._confined.pop(call_id)
        if succeeded and not self._launchers.was_called:
            cause = "Claude Code ran a command without planexec's wrapper, and so outside the sandbox."
            raise Stop(Status.REFUSED, cause, "To go on without one: `planexec resume RUN --sandbox false`.")

        found = await anyio.to_thread.run_sync(self._obstacles, call.command, output, confinement, missing)
        if not found:
            return ""
        for obstacle in found:
            if obstacle.is_certain and role.write_access:
                self._context.emit(Obstructed(obstacles.with_rules(obstacle)))
        return self._context.templates.render(
            "confined.md", obstacles=found, read_only=role.is_read_only, attended=self._context.user.present
        )

    def is_anything_running(self) -> bool:
        """Say whether a command has left a process behind. Only the sandbox sees one that has closed its files."""
        return self._launchers.is_any_command_running or self._sandbox.sees_a_command_running

    async def stop_all_commands(self, role: SessionRole) -> bool:
        """End what an executor's commands have left running. Return False if only the end of its process can."""
        if self._has_released or not self.confines(role):
            return False
        return await anyio.to_thread.run_sync(self._sandbox.stop_background_commands)

    async def close(self, role: SessionRole) -> None:
        if role.write_access:
            await anyio.to_thread.run_sync(self._sandbox.stop_background_commands)

    async def _confinement(self, role: SessionRole) -> Confinement | None:
        if not self.confines(role):
            return None
        if role.write_access:
            return await role.write_access.confinement()
        return await anyio.to_thread.run_sync(self._sandbox.for_reading, self._context.project)

    def _obstacles(self, command: str, output: str, confinement: Confinement, missing: list[Path]) -> list[Obstacle]:
        project = self._context.project
        found = places.set_aside_claude_config(command, missing, project, self._sandbox.folder.parent)
        if is_read_only(command):
            output = ""  # any error message in it is the text of some file
        return found + obstacles.find(command, output, confinement, project, has_network=self._sandbox.has_network)
