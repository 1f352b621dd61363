"""Resolves the models, applies the policy, and has the executor answer one token before a plan is paid for."""

from collections.abc import Mapping
from contextlib import AsyncExitStack
from typing import NamedTuple

from anyio.abc import TaskGroup, TaskStatus
from msgspec.structs import replace

from planexec import events
from planexec.claude import endpoints, faults
from planexec.claude.probe import ClaudeProbe, open_probe
from planexec.config import claude_files
from planexec.cost.prices import Prices, load_price_list
from planexec.errors import Invalid, Status, Stop
from planexec.names import canonical, describe_lost_effort, same_model
from planexec.plans.outline import markdown_parser
from planexec.prompts import compile_bundled_prompts
from planexec.results import Model, Models, Tokens
from planexec.store.journal import Journal
from planexec.store.state import Setup
from planexec.threads import in_thread
from planexec.workflow.budget import TeamPolicy
from planexec.workflow.run_group import Account

_NOT_CLAUDES_ACCOUNT = "each model's own endpoint"
_TYPICAL_REQUEST = Tokens(output=439, cache_read=60_000, cache_write=1_800)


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

    def __init__(self, journal: Journal, account: Account, policy: TeamPolicy, background: TaskGroup) -> None:
        self._journal = journal
        self._background = background
        self._account = account
        self._policy = policy
        self._prices = Prices(journal.setup.settings.models)

    async def resolve_and_probe(self) -> None:
        """Record the models that the settings now name, or raise Stop if they cannot be used."""
        names = _Names.of(self._journal.setup)
        async with self._account.asking:
            if any(name not in self._account.models for name in names.each()):
                self._background.start_soon(in_thread, _load_slow_libraries)  # while Claude Code starts
                await self._background.start(self._ask_claude_code, names)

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

    async def _ask_claude_code(self, names: _Names, task_status: TaskStatus[None]) -> None:
        setup = self._journal.setup
        async with open_probe(setup.origin) as claude:
            uses_claudes_endpoint = any(setup.settings.endpoint_of(name) is None for name in names.each())
            if uses_claudes_endpoint and not claude.payer:
                raise Stop(Status.API_ERROR, "Claude Code has no credentials.", faults.CREDENTIALS)
            claude.retry_passing_faults(self._account.reachability, self._journal.add)
            self._account.models |= await self._resolve_and_vet(names, claude)
            self._account.payer = str(claude.payer) if uses_claudes_endpoint else _NOT_CLAUDES_ACCOUNT
            self._account.extras = await claude.extras()
            may_go_on_at_once = not self._account.extras.mcp_servers  # which may hold a port until they have ended
            if may_go_on_at_once:
                task_status.started()
        if not may_go_on_at_once:
            task_status.started()

    async def _resolve_and_vet(self, names: _Names, claude: ClaudeProbe) -> dict[str, Model]:
        resolved = {name: await claude.resolve(name) for name in names.each()}
        models = names.resolved(resolved)
        self._apply_policy(models)  # before even a one-token request
        is_yet_to_plan = self._journal.setup.kind == "run" and not self._journal.planning.saved
        for model in resolved.values():
            await self._vet(model, claude, is_to_answer=is_yet_to_plan and model == models.executor)
        return resolved

    async def _vet(self, model: Model, claude: ClaudeProbe, *, is_to_answer: bool) -> None:
        """Make sure, on the model's own endpoint, that it is allowed, and perhaps that it answers."""
        setup = self._journal.setup
        endpoint = setup.settings.endpoint_of(model.name)
        async with AsyncExitStack() as opened:
            if endpoint:
                endpoints.require_key(model.name, endpoint, claude_files.environment(setup.origin))
                claude = await opened.enter_async_context(open_probe(setup.origin, endpoint=endpoint))
            await claude.check_allowed(model)
            if is_to_answer:
                await claude.check_answers(model)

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
        if self._journal.setup.settings.stated_budget is None:
            return
        for _, model in models.roles:
            if not self._prices.rates(model.id):
                cause = f"A budget cannot be kept, because the price of {model.id} is unknown."
                raise Invalid(
                    cause, "Give its price or `same-as` under [tool.planexec.models]; see docs/configuration.md."
                )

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


def _load_slow_libraries() -> None:
    """Load the prices, the prompts and the Markdown parser, in the order of their first use."""
    load_price_list()
    compile_bundled_prompts()
    markdown_parser()
