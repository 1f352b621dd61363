"""What is settled and opened before a plan is paid for: the models, the policy, the sandbox and the relay."""

from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from typing import TYPE_CHECKING, NamedTuple

import anyio

from planexec.checks.runner import CommandRunner, IgnoredFiles
from planexec.claude.process import Unsupported
from planexec.claude.relay import UNCOUNTED, UNDELETED, WITHOUT_PATIENT
from planexec.claude.relaying import environment_to_relay, require_batches
from planexec.errors import Invalid, Stop
from planexec.events import Waiting
from planexec.policy.identity import Proof
from planexec.sandbox.sandbox import Sandbox
from planexec.store import locks
from planexec.store.journal import Journal
from planexec.threads import import_in_thread, in_thread, on_the_loop
from planexec.workflow import worktree
from planexec.workflow.budget import RunBudget, TeamPolicy
from planexec.workflow.checking import Checks
from planexec.workflow.models import ModelChoice
from planexec.workflow.plan_store import PlanStore
from planexec.workflow.run_group import RunGroup
from planexec.workflow.sandboxing import settle_sandbox
from planexec.workspace.workspace import Workspace

if TYPE_CHECKING:
    from planexec.claude.relay.relay import Relay


class Resources(NamedTuple):
    policy: TeamPolicy
    models: ModelChoice
    workspace: Workspace
    checks: Checks
    budget: RunBudget
    relay: "Relay | None"


@asynccontextmanager
async def preflight(
    journal: Journal, plans: PlanStore, run_group: RunGroup, sandbox: Sandbox
) -> AsyncIterator[Resources]:
    """Yield what the phases work with, or raise Stop. The relay closes on leaving."""
    async with AsyncExitStack() as opened:
        background = await opened.enter_async_context(anyio.create_task_group())
        policy = TeamPolicy(journal, run_group.budget.spent_this_month)
        budget = RunBudget(journal, run_group.budget, policy)
        models = ModelChoice(journal, run_group.account, policy, background)
        journal.listeners[:0] = [budget.on_event, policy.on_event, models.on_event]

        relay = await open_relay_if_needed(journal, opened)
        await models.resolve_and_probe()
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

        yield Resources(policy, models, workspace, checks, budget, relay)


async def open_relay_if_needed(journal: Journal, opened: AsyncExitStack) -> "Relay | None":
    """Return a relay that has passed its trial and closes with `opened`, or raise Stop before anything is paid."""
    setup = journal.setup
    try:
        if setup.settings.patient and setup.has_planner and setup.kind != "check":
            if setup.settings.endpoint_of(setup.settings.plan):
                raise Invalid("--patient needs Anthropic's batches, and the planner has a `base-url`.", WITHOUT_PATIENT)
            _warn_if_planner_stays(journal)
            return await _open_relay(journal, opened, on_retry=journal.add)
        if journal.batches.open:
            return await _open_relay_to_collect(journal, opened)
    except Unsupported as unsupported:
        journal.add(unsupported.note("batches"))
    return None


async def _open_relay_to_collect(journal: Journal, opened: AsyncExitStack) -> "Relay | None":
    try:
        return await _open_relay(journal, opened, on_retry=None)  # the run can do without them, so it does not wait
    except Stop as obstacle:
        journal.note(UNCOUNTED, f"the batches from before the resume cannot be collected: {obstacle.cause}")
        return None


async def _open_relay(journal: Journal, opened: AsyncExitStack, on_retry: Callable[[Waiting], None] | None) -> "Relay":
    setup = journal.setup
    environment = await environment_to_relay(setup.origin)
    await import_in_thread("planexec.claude.relay.relay")
    from planexec.claude.relay.relay import open_relay

    proof = Proof(setup.served_as | setup.settings.model_aliases)
    relay = await opened.enter_async_context(open_relay(environment, setup.settings, proof, journal.add))
    await require_batches(relay, setup.origin, on_retry)
    journal.withdraw_notes(UNCOUNTED)
    journal.withdraw_notes(UNDELETED)
    for batch in list(journal.batches.open.values()):
        relay.batches.discard(batch)
    return relay


def _warn_if_planner_stays(journal: Journal) -> None:
    if journal.setup.kind == "run" and journal.setup.settings.via == "stay":
        message = "a planner that stays has to cache its conversation again, live, which can cost all that batches save"
        journal.note("patient-stay", message)
