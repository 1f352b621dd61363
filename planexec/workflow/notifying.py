"""Runs the user's `notify` command when a run ends or needs them. Its facts go in variables, never in its text."""

import os
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal

import anyio

from planexec.config import layers
from planexec.config.credentials import Credentials
from planexec.results import Question
from planexec.store.state import RunState
from planexec.threads import in_thread
from planexec.user import Allow, Decision, Pause, Proposal, Refuse, Remedy, Steer, User

_MOST_SECONDS = 15
_LONGEST_VALUE = 2_000


class Notifier:
    def __init__(self, state: RunState) -> None:
        self._state = state
        self._command = ""

    async def load(self) -> None:
        """Read the command. It is kept out of the journal, since it may hold the secret of a webhook."""
        if self._state.setup.kind != "check":
            table = await in_thread(layers.user_table)
            self._command = str(table.get("notify", ""))

    async def tell_of_end(self) -> None:
        result = self._state.result
        await self._tell("ended", result.error or f"{result.status}: {len(result.changed)} file(s) changed")

    async def call_for(self, need: str) -> None:
        await self._tell("needs_you", need)

    async def _tell(self, event: Literal["ended", "needs_you"], message: str) -> None:
        if not self._command:
            return
        with anyio.move_on_after(_MOST_SECONDS), suppress(OSError):
            await anyio.run_process(
                ["bash", "-c", self._command],
                env=self._environment(event, message),
                cwd=Path.home(),  # so that the project's files cannot stand in for a module or a script
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=None,
                check=False,
            )

    def _environment(self, event: str, message: str) -> dict[str, str]:
        result = self._state.result
        facts = {
            "PLANEXEC_EVENT": event,
            "PLANEXEC_MESSAGE": message,
            "PLANEXEC_RUN": self._state.folder.id,
            "PLANEXEC_STATUS": str(result.status) if event == "ended" else "running",
            "PLANEXEC_TASK": result.task or result.plan or "",
            "PLANEXEC_PROJECT": str(self._state.setup.origin.workdir),
            "PLANEXEC_USD": "" if result.usd is None else f"{result.usd:.4f}",
        }
        credentials = Credentials(os.environ, self._state.setup.settings.key_variables)
        environment = {name: value for name, value in os.environ.items() if name not in credentials.names}
        for name, value in facts.items():
            environment[name] = credentials.redact(value).replace("\0", "")[:_LONGEST_VALUE]
        return environment


class NotifiedUser(User):
    """Calls for the user before each question, since they may have walked away."""

    def __init__(self, user: User, notifier: Notifier) -> None:
        self.present = user.present
        self.approves = user.approves
        self._user = user
        self._notifier = notifier

    async def approve(self, proposal: Proposal) -> Decision:
        await self._call_for("The plan is ready for approval.")
        return await self._user.approve(proposal)

    async def approve_commands(self, commands: Sequence[str]) -> bool:
        await self._call_for("The plan's checks need approval.")
        return await self._user.approve_commands(commands)

    async def permit(self, call: str, reason: str) -> bool:
        await self._call_for(f"The model asks to use {call}.")
        return await self._user.permit(call, reason)

    async def permit_unconfined(self, command: str, reason: str, rules: Sequence[str]) -> Allow | Refuse:
        await self._call_for(f"The model asks to run `{command}` outside the sandbox.")
        return await self._user.permit_unconfined(command, reason, rules)

    async def answer(self, questions: Sequence[Question]) -> list[str] | None:
        await self._call_for(" ".join(asked.question for asked in questions))
        return await self._user.answer(questions)

    async def remedy(self, plan: Path, questions: Sequence[Question]) -> Remedy:
        await self._call_for("The plan did not pass its check.")
        return await self._user.remedy(plan, questions)

    async def steer(self, pause: Pause) -> Steer:
        return await self._user.steer(pause)

    async def _call_for(self, need: str) -> None:
        if self.present:  # otherwise the run goes on, or ends and says so
            await self._notifier.call_for(need)
