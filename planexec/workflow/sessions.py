"""Opens a run's Claude Code sessions, and makes sure that they all close."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

import anyio
from anyio.abc import TaskGroup

from planexec.checks.runner import CommandRunner
from planexec.claude import endpoints
from planexec.claude.context import SessionContext, SessionRole, SessionTools, Tool
from planexec.claude.session import Session
from planexec.cost.prices import Prices
from planexec.policy.identity import Proof
from planexec.prompts import Templates
from planexec.results import Model, Models
from planexec.spelling import list_some
from planexec.store.journal import Journal
from planexec.threads import in_thread, on_the_loop
from planexec.workflow import lost_spending
from planexec.workflow.budget import RunBudget
from planexec.workflow.plan_store import PlanStore, plan_location
from planexec.workflow.run_group import RunGroup
from planexec.workspace.workspace import Workspace

if TYPE_CHECKING:
    from planexec.claude.relay.relay import Relay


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

    async def open(self, role: SessionRole, tools: SessionTools, resume: str | None = None) -> Session:
        session = Session(self._context(role.model), role, tools, resume)
        self._opened = [*(earlier for earlier in self._opened if not earlier.is_closed), session]
        await session.open(self._tasks)
        return session

    async def ask_for(self, tool: Tool, session: Session, prompt: str) -> bool:
        """Send a prompt that is to be answered by a call of `tool`, and say whether it was. Prose gets one reminder."""
        turn = await session.send(prompt)
        if not turn.handed_in:
            turn = await session.send(self.templates.render("insist.md", tool=tool.name))
        return turn.handed_in

    async def close_all(self) -> None:
        while self._opened:
            await self._opened.pop().close()

    def models_for(self, own: Model) -> Models:
        """Return the run's models, as a session on `own` can use them."""
        setup = self._journal.setup
        return endpoints.within_reach_of(own, setup.models, setup.settings)

    def _context(self, own: Model) -> SessionContext:
        setup = self._journal.setup
        return SessionContext(
            project=setup.project,
            settings=setup.settings,
            models=self.models_for(own),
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
            users_words=self._journal.words.all,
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


@asynccontextmanager
async def reading_session(
    start: Callable[[], Awaitable[Session]], journal: Journal, workspace: Workspace, plans: PlanStore, during: str
) -> AsyncIterator[Session]:
    """Yield the session that `start` returns, which is only to read, and report what changes while it is in use.

    That is never reverted: it may be the user's own, made while they waited.
    """
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(in_thread, workspace.tracker.catch_up)  # while Claude Code starts
        session = await start()
    seen_before = len(workspace.tracker.outside_edits)
    yield session
    await in_thread(workspace.tracker.catch_up)
    # The baseline may be running meanwhile, and what it writes is no surprise.
    changed = [edit.path for edit in workspace.tracker.outside_edits[seen_before:] if not edit.during_check]
    plan_paths = plans.paths_in_tree
    unexpected = [path for path in dict.fromkeys(changed) if path not in plan_paths]
    if unexpected:
        paths = list_some(unexpected)
        journal.note("tree-changed", f"files changed during {during}, by you or by a hook: {paths}")
