"""What is settled and opened before a plan is paid for: the models, the policy, the sandbox and the relay."""

import importlib
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from typing import TYPE_CHECKING, NamedTuple

import anyio

from planexec import events
from planexec.checks.runner import CommandRunner, IgnoredFiles
from planexec.claude.probe import Extras
from planexec.claude.process import Unsupported
from planexec.claude.relay import UNCOUNTED, UNDELETED, WITHOUT_PATIENT
from planexec.claude.relaying import environment_to_relay, require_batches
from planexec.config.schema import Settings
from planexec.errors import Invalid, Stop
from planexec.events import Waiting
from planexec.policy.identity import Proof
from planexec.sandbox.confinement import Unavailable
from planexec.sandbox.sandbox import Sandbox
from planexec.store import locks
from planexec.store.journal import Journal
from planexec.threads import in_thread, on_the_loop
from planexec.workflow import worktree
from planexec.workflow.budget import RunBudget, TeamPolicy
from planexec.workflow.checking import Checks
from planexec.workflow.models import ModelChoice
from planexec.workflow.plan_store import PlanStore
from planexec.workflow.run_group import RunGroup
from planexec.workspace.workspace import Workspace

if TYPE_CHECKING:
    from planexec.claude.relay.relay import Relay

_NOT_WRAPPED = "Claude Code does not call planexec's wrapper: see whether managed settings set CLAUDE_CODE_SHELL_PREFIX"


class Resources(NamedTuple):
    policy: TeamPolicy
    models: ModelChoice
    workspace: Workspace
    checks: Checks
    budget: RunBudget
    relay: "Relay | None"


@asynccontextmanager
async def preflight(journal: Journal, plans: PlanStore, run_group: RunGroup) -> AsyncIterator[Resources]:
    """Yield what the phases work with, or raise Stop. The sandbox and the relay close on leaving."""
    async with AsyncExitStack() as opened:
        background = await opened.enter_async_context(anyio.create_task_group())
        policy = TeamPolicy(journal, run_group.budget.spent_this_month)
        budget = RunBudget(journal, run_group.budget, policy)
        models = ModelChoice(journal, run_group.account, policy, background)
        journal.listeners[:0] = [budget.on_event, policy.on_event, models.on_event]
        journal.add(events.PhaseBegan("preflight"))

        relay = await open_relay_if_needed(journal, opened)
        sandbox = await opened.enter_async_context(prepare_sandbox(journal))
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


@asynccontextmanager
async def open_sandbox(journal: Journal, extras: Extras) -> AsyncIterator[Sandbox]:
    """Yield the run's sandbox, on or off. On leaving, all that still runs in it is ended."""
    async with prepare_sandbox(journal) as sandbox:
        await settle_sandbox(journal, sandbox, extras)
        yield sandbox


@asynccontextmanager
async def prepare_sandbox(journal: Journal) -> AsyncIterator[Sandbox]:
    """Yield a sandbox that is still off, and whose proof goes on while the caller does other things."""
    setup = journal.setup
    sandbox = await in_thread(Sandbox, setup.origin, setup.settings, journal.folder.path / "sandbox")
    journal.credentials = sandbox.credentials
    try:
        if setup.settings.sandbox:
            sandbox.start_proof()
        yield sandbox
    finally:
        with anyio.CancelScope(shield=True):
            await in_thread(sandbox.close)


async def settle_sandbox(journal: Journal, sandbox: Sandbox, extras: Extras) -> None:
    """Turn the sandbox on if it is wanted and works, and record how commands will run."""
    journal.add(await in_thread(try_to_turn_on, sandbox, journal.setup.settings, extras))


def try_to_turn_on(sandbox: Sandbox, settings: Settings, extras: Extras) -> events.SandboxChosen:
    """Return how commands will run. Raise Invalid if the sandbox is required and does not work."""
    if not settings.sandbox:
        return events.SandboxChosen(None, "`sandbox` is false")
    try:
        if extras.calls_wrapper is False:
            raise Unavailable(_NOT_WRAPPED)
        mechanism = sandbox.turn_on()
    except Unavailable as why:
        if settings.sandbox == "required":
            raise Invalid(f"The sandbox is required, and {why}.", "Then check with `planexec doctor`.") from None
        return events.SandboxChosen(None, str(why))

    remarks = ["with the network" if settings.network else "no network"]
    if settings.permissions == "bypass":
        remarks.append("`bypass` leaves the executor and the checks unconfined")
    if not mechanism.keeps_background_commands:
        remarks.append("no background commands, since `unshare` does not work here")
    return events.SandboxChosen(mechanism.name, "; ".join(remarks))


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
    await in_thread(importlib.import_module, "planexec.claude.relay.relay")  # it would hold the event loop for seconds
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
