"""What is settled and opened before anything is spent: the models, the policy, the sandbox and the worktree."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import NamedTuple

from planexec import events
from planexec.store import locks
from planexec.store.journal import Journal
from planexec.store.workspace.workspace import Workspace
from planexec.workflow import worktree
from planexec.workflow.judging.checks import Checks
from planexec.workflow.preflight.batching import open_relay_if_needed
from planexec.workflow.preflight.models import ModelChoice
from planexec.workflow.preflight.sandboxing import prepare_sandbox, settle_sandbox
from planexec.workflow.shared.budget import RunBudget
from planexec.workflow.shared.commands import CommandRunner
from planexec.workflow.shared.ignored_files import IgnoredFiles
from planexec.workflow.shared.plan_store import PlanStore
from planexec.workflow.shared.run_group import RunGroup
from planexec.workflow.shared.sessions import Sessions, open_sessions
from planexec.workflow.shared.team_policy import TeamPolicy
from planexec.workflow.shared.threads import in_thread, on_the_loop


class Opened(NamedTuple):
    policy: TeamPolicy
    models: ModelChoice
    workspace: Workspace
    checks: Checks
    sessions: Sessions


@asynccontextmanager
async def preflight(journal: Journal, plans: PlanStore, run_group: RunGroup) -> AsyncIterator[Opened]:
    """Yield what the phases work with, or raise Stop. The sessions and the sandbox close on leaving."""
    policy = TeamPolicy(journal, run_group.budget.spent_this_month)
    budget = RunBudget(journal, run_group.budget, policy)
    models = ModelChoice(journal, run_group.account, policy)
    journal.listeners[:0] = [budget.on_event, policy.on_event, models.on_event]

    journal.add(events.PhaseBegan("preflight"))
    async with AsyncExitStack() as opened:
        relay = await open_relay_if_needed(journal, opened)
        sandbox = await opened.enter_async_context(prepare_sandbox(journal))
        await models.choose()
        await settle_sandbox(journal, sandbox, run_group.account.extras)
        if journal.setup.started.worktree:
            await worktree.make_worktree(journal)
        if journal.setup.worktree and journal.setup.started.parent:  # its family shares the worktree
            opened.enter_context(locks.hold_tree(journal.setup.project, f"run {journal.folder.id}"))

        workspace = Workspace(journal, on_the_loop(journal.add))
        runner = await in_thread(CommandRunner, journal, sandbox, IgnoredFiles(journal, workspace))
        checks = Checks(journal, plans, workspace, runner)
        if journal.setup.worktree:
            await worktree.prepare_worktree(journal, checks)

        sessions = await opened.enter_async_context(open_sessions(journal, run_group, budget, runner, relay))
        yield Opened(policy, models, workspace, checks, sessions)
