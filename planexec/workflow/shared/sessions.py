"""Opens a run's Claude Code sessions, and makes sure that they all close."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

import anyio
from anyio.abc import TaskGroup

from planexec.claude.context import SessionContext, SessionRole, SessionTools, Tool
from planexec.claude.session import Session
from planexec.cost.prices import Prices
from planexec.policy.proof import Proof
from planexec.prompts import Templates
from planexec.store.journal import Journal
from planexec.workflow.shared import lost_spending
from planexec.workflow.shared.budget import RunBudget
from planexec.workflow.shared.commands import CommandRunner
from planexec.workflow.shared.plan_location import plan_location
from planexec.workflow.shared.run_group import RunGroup
from planexec.workflow.shared.threads import in_thread, on_the_loop

if TYPE_CHECKING:
    from planexec.relay.relay import Relay


class Sessions:
    def __init__(
        self,
        journal: Journal,
        run_group: RunGroup,
        budget: RunBudget,
        runner: CommandRunner,
        relay: "Relay | None",
        tasks: TaskGroup,
    ) -> None:
        settings = journal.setup.settings
        self.templates = Templates(settings.templates_folder(journal.setup.origin.workdir))
        self._journal = journal
        self._run_group = run_group
        self._budget = budget
        self._runner = runner
        self._relay = relay
        self._tasks = tasks
        self._proof = Proof(journal.setup.served_as | settings.model_aliases)
        self._opened: list[Session] = []

    @property
    def is_attended(self) -> bool:
        return self._run_group.user.present

    @property
    def has_mcp_servers(self) -> bool:
        return self._run_group.account.extras.mcp_servers

    def render_prompt(self, template: str, /, **values: object) -> str:
        return self.templates.render(template, **values)

    async def open(self, role: SessionRole, tools: SessionTools, resume: str | None = None) -> Session:
        session = Session(self._context(), role, tools, resume)
        self._opened = [*(earlier for earlier in self._opened if not earlier.is_closed), session]
        await session.open(self._tasks)
        return session

    async def ask_for(self, tool: Tool, session: Session, prompt: str) -> bool:
        """Send a prompt that is to be answered by a call of `tool`, and say whether it was. Prose gets one reminder."""
        turn = await session.send(prompt)
        if not turn.handed_in:
            turn = await session.send(self.render_prompt("insist.md", tool=tool.name))
        return turn.handed_in

    async def close_all(self) -> None:
        while self._opened:
            await self._opened.pop().close()

    def _context(self) -> SessionContext:
        setup = self._journal.setup
        return SessionContext(
            project=setup.project,
            settings=setup.settings,
            models=setup.models,
            extras=self._run_group.account.extras,
            reachability=self._run_group.account.reachability,
            user=self._run_group.user,
            prices=Prices(setup.settings.models),
            proof=self._proof,
            templates=self.templates,
            budget=self._budget,
            sandbox=self._runner.sandbox,
            emit=self._journal.add,
            folder=self._journal.folder,
            environment=self._runner.environment,
            plan_file=plan_location(self._journal),
            relay=self._relay,
        )


@asynccontextmanager
async def open_sessions(
    journal: Journal, run_group: RunGroup, budget: RunBudget, runner: CommandRunner, relay: "Relay | None"
) -> AsyncIterator[Sessions]:
    async with anyio.create_task_group() as tasks:
        sessions = Sessions(journal, run_group, budget, runner, relay, tasks)
        try:
            yield sessions
        finally:
            await sessions.close_all()
            with anyio.CancelScope(shield=True):
                await in_thread(lost_spending.recover, journal, on_the_loop(journal.add))
