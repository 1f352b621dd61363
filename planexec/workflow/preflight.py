"""What is settled and opened before anything is spent: the models, the policy, the sandbox and the relay."""

import importlib
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from typing import TYPE_CHECKING, NamedTuple

import anyio
from msgspec.structs import replace

from planexec import events, prompts
from planexec.checks.runner import CommandRunner, IgnoredFiles
from planexec.claude import faults
from planexec.claude.probe import Extras, open_probe
from planexec.claude.relay import UNCOUNTED
from planexec.claude.relaying import environment_to_relay, require_batches
from planexec.config.schema import Settings
from planexec.cost.prices import Prices
from planexec.errors import Invalid, Status, Stop, unwrapping_groups
from planexec.events import Waiting
from planexec.names import canonical, describe_lost_effort, same_model
from planexec.policy.proof import Proof
from planexec.results import Model, Models, Tokens
from planexec.sandbox.confinement import Unavailable
from planexec.sandbox.sandbox import Sandbox
from planexec.store import locks
from planexec.store.journal import Journal
from planexec.store.state import Setup
from planexec.threads import in_thread, on_the_loop
from planexec.workflow import worktree
from planexec.workflow.budget import RunBudget, TeamPolicy
from planexec.workflow.checking import Checks
from planexec.workflow.plan_store import PlanStore
from planexec.workflow.sessions import Account, RunGroup, Sessions, open_sessions
from planexec.workspace.workspace import Workspace

if TYPE_CHECKING:
    from planexec.claude.relay.relay import Relay


_TYPICAL_REQUEST = Tokens(output=439, cache_read=60_000, cache_write=1_800)

_NOT_WRAPPED = "Claude Code does not call planexec's wrapper: see whether managed settings set CLAUDE_CODE_SHELL_PREFIX"


class _Names(NamedTuple):
    """The run's models as the user wrote them."""

    planner: str | None
    executor: str
    scout: str
    advisor: str | None
    reviewer: str | None
    ladder: tuple[str, ...]

    @classmethod
    def of(cls, setup: Setup) -> "_Names":
        settings = setup.settings
        planner = settings.plan if setup.has_planner else None
        stays = settings.via == "stay" and setup.kind in ("run", "plan")
        executor = settings.plan if stays else settings.exec
        scout = settings.scout or executor
        if not setup.executes:
            return cls(planner, executor, scout, None, None, ())
        return cls(planner, executor, scout, settings.advisor, settings.review, settings.escalate)

    def each(self) -> list[str]:
        names = [self.planner, self.executor, self.scout, self.advisor, self.reviewer, *self.ladder]
        return [name for name in dict.fromkeys(names) if name]

    def resolved(self, known: Mapping[str, Model]) -> Models:
        return Models(
            planner=known.get(self.planner or ""),
            executor=known[self.executor],
            scout=known[self.scout],
            advisor=known.get(self.advisor or ""),
            reviewer=known.get(self.reviewer or ""),
            ladder=tuple(known[name] for name in self.ladder),
        )


class ModelChoice:
    """Resolves the models, applies the policy, and makes sure that the executor answers before a plan is paid for."""

    def __init__(self, journal: Journal, account: Account, policy: TeamPolicy) -> None:
        self._journal = journal
        self._account = account
        self._policy = policy
        self._prices = Prices(journal.setup.settings.models)

    async def choose(self) -> None:
        """Record the models that the settings now name, or raise Stop if they cannot be used."""
        names = _Names.of(self._journal.setup)
        async with self._account.asking:
            if any(name not in self._account.models for name in names.each()):
                with unwrapping_groups():
                    async with anyio.create_task_group() as group:
                        # The price list and the prompts load while Claude Code starts.
                        group.start_soon(in_thread, self._prices.rates, "claude-opus-5")
                        group.start_soon(in_thread, prompts.compile_bundled)
                        await self._ask_claude_code(names)
        models = names.resolved(self._account.models)
        self._apply_policy(models)
        self._require_prices_for_budget(models)
        self._journal.add(events.Ready(models, self._account.payer))
        self._warn_of_lost_efforts(names)
        self._warn_if_no_cheaper(models)

    def on_event(self, event: events.Event) -> None:
        """Warn if an executor's opaque name turns out to be served by the planner's own model."""
        if not isinstance(event, events.Spent) or event.phase != "execute" or canonical(event.named):
            return
        planner = self._journal.setup.models.planner
        if planner and event.named != planner.id and same_model(event.model, planner.id):
            self._journal.note("no-cheaper", f"{event.named} is served by the planner's own model, {event.model}")

    async def _ask_claude_code(self, names: _Names) -> None:
        async with open_probe(self._journal.setup.origin) as claude:
            if not claude.payer:
                raise Stop(Status.API_ERROR, "Claude Code has no credentials.", faults.CREDENTIALS)
            claude.retry_passing_faults(self._account.reachability, self._journal.add)
            resolved = {name: await claude.resolve(name) for name in names.each()}
            models = names.resolved(resolved)
            self._apply_policy(models)  # before even a one-token request
            for model in resolved.values():
                await claude.check_allowed(model)
            if self._journal.setup.kind == "run" and not self._journal.planning.saved:
                await claude.check_answers(models.executor)
            self._account.models |= resolved
            self._account.payer = claude.payer
            self._account.extras = await claude.extras()

    def _apply_policy(self, models: Models) -> None:
        if self._journal.execution.has_begun:
            # A planner that has used up its month is no reason to strand the execution.
            models = replace(models, planner=None)
        refusal = self._policy.rules.against_models(models)
        if refusal:
            model, reason = refusal
            self._policy.record_refusal(model, reason)
            raise Stop(Status.REFUSED, f"Policy: {reason}.", "Name another model, or see `planexec policy allow`.")

    def _require_prices_for_budget(self, models: Models) -> None:
        if self._journal.setup.settings.budget is None:
            return
        for _, model in models.roles:
            if not self._prices.rates(model.id):
                cause = f"A budget cannot be kept, because the price of {model.id} is unknown."
                raise Invalid(cause, "Give its price or `same-as` under [tool.planexec.models]; see docs/providers.md.")

    def _warn_of_lost_efforts(self, names: _Names) -> None:
        self._journal.withdraw_notes("effort")
        for name in names.each():
            model = self._account.models[name]
            warning = describe_lost_effort(name, model.id, model.effort)
            if warning:
                self._journal.note("effort", warning)

    def _warn_if_no_cheaper(self, models: Models) -> None:
        setup = self._journal.setup
        planner = models.planner
        executor = models.executor
        self._journal.withdraw_notes("no-cheaper")
        if not planner or setup.kind != "run" or setup.settings.via == "stay":
            return
        if same_model(planner.id, executor.id) and planner.effort != executor.effort:
            return
        planners_rates = self._prices.rates(planner.id)
        executors_rates = self._prices.rates(executor.id)
        if not (planners_rates and executors_rates):
            return
        if executors_rates.cost(_TYPICAL_REQUEST) >= planners_rates.cost(_TYPICAL_REQUEST):
            self._journal.note("no-cheaper", f"the executor, {executor.id}, is no cheaper than the planner")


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
    if setup.settings.patient and setup.has_planner and setup.kind != "check":
        _warn_if_planner_stays(journal)
        return await _open(journal, opened, on_retry=journal.add)
    if not journal.batches.open:
        return None
    try:
        return await _open(journal, opened, on_retry=None)  # the run can do without them, so it does not wait
    except Stop as obstacle:
        journal.note(UNCOUNTED, f"the batches from before the resume cannot be collected: {obstacle.cause}")
        return None


async def _open(journal: Journal, opened: AsyncExitStack, on_retry: Callable[[Waiting], None] | None) -> "Relay":
    setup = journal.setup
    environment = await environment_to_relay(setup.origin)
    await in_thread(importlib.import_module, "planexec.claude.relay.relay")  # it would hold the event loop for seconds
    from planexec.claude.relay.relay import open_relay

    proof = Proof(setup.served_as | setup.settings.model_aliases)
    relay = await opened.enter_async_context(open_relay(environment, setup.settings, proof, journal.add))
    await require_batches(relay, setup.origin, on_retry)
    journal.withdraw_notes(UNCOUNTED)
    for batch in list(journal.batches.open.values()):
        relay.batches.discard(batch)
    return relay


def _warn_if_planner_stays(journal: Journal) -> None:
    if journal.setup.kind == "run" and journal.setup.settings.via == "stay":
        message = "a planner that stays has to cache its conversation again, live, which can cost all that batches save"
        journal.note("patient-stay", message)
