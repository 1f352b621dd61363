"""Gathers what the forecast needs: from a run, or from a plan alone."""

import time

import anyio

from planexec.claude.probe import open_probe
from planexec.config.load import Config
from planexec.config.schema import Via
from planexec.cost.forecast import Situation
from planexec.cost.prices import Prices
from planexec.cost.sizing import size_up
from planexec.names import same_model
from planexec.plans.document import Plan
from planexec.plans.lint import lint
from planexec.plans.targets import files_to_change, find_targets
from planexec.plans.tree import Tree
from planexec.policy import trust
from planexec.results import SUBSCRIPTION, Quote, Tokens
from planexec.store.journal import Journal
from planexec.workflow.shared.batch import Account
from planexec.workflow.shared.plan_store import PlanStore

_CACHE_SECONDS = 300
_HOUR_CACHE_SECONDS = 3600


class Quoter:
    def __init__(self, journal: Journal, plans: PlanStore, account: Account) -> None:
        self._journal = journal
        self._plans = plans
        self._account = account

    async def quote(self, via: Via | None = None) -> Quote:
        """Price the open steps on each route, and choose one as `via` or the settings say."""
        setup = self._journal.setup
        planning = self._journal.planning
        prices = Prices(setup.settings.models)
        executor = setup.models.executor
        planner = setup.models.planner or executor

        last = planning.last_request
        hour_cache = self._account.payer == SUBSCRIPTION or (last is not None and last.hour_cache)
        cache_seconds = _HOUR_CACHE_SECONDS if hour_cache else _CACHE_SECONDS
        first_prompt = planning.first_request.tokens.prompt if planning.first_request else None
        files = files_to_change((await self._plans.files()).targets)
        steps = len(self._journal.progress.open_steps) if self._plans.plan.steps else 0
        situation = Situation(
            planner=prices.pricing(planner.id),
            executor=prices.pricing(executor.id),
            same_model=same_model(planner.id, executor.id),
            context=last.tokens.prompt + last.tokens.output if last else 0,
            cache_warm=last is not None and time.time() - last.at < cache_seconds,
            work=size_up(self._plans.plan, Tree(setup.project), steps, files, first_prompt, hour_cache),
            spent=self._journal.spent_usd,
        )
        if setup.kind == "handoff" or self._journal.execution.has_begun:
            via = "handoff"  # there is no planner's session to carry on in
        policy = setup.settings.policy
        return situation.quote(via or setup.settings.via, policy.max_switch_usd if policy else None)


def quote_alone(config: Config, plan: Plan, context: int, *, cache_warm: bool) -> Quote:
    """Price a plan on each route, as if a planner with this much context had just written it."""
    settings = config.settings
    tree = Tree(config.project)
    prices = Prices(settings.models)
    planner, executor, hour_cache = anyio.run(_ask_claude_code, config, trust.is_trusted(config.project))
    scope = plan.select(None)
    targets = find_targets(plan, scope, lint(plan, tree).resolved, tree)
    situation = Situation(
        planner=prices.pricing(planner),
        executor=prices.pricing(executor),
        same_model=same_model(planner, executor),
        context=context,
        cache_warm=cache_warm,
        work=size_up(plan, tree, len(scope), files_to_change(targets), None, hour_cache),
        spent=_least_cost_of_planning(prices, planner, context, hour_cache),
    )
    return situation.quote(settings.via, settings.policy.max_switch_usd if settings.policy else None)


async def _ask_claude_code(config: Config, trusted: bool) -> tuple[str, str, bool]:
    """Return the planner's id, the executor's, and whether the cache lasts an hour."""
    async with open_probe(config.project, trusted=trusted) as claude:
        planner = await claude.resolve(config.settings.plan)
        executor = await claude.resolve(config.settings.exec)
        return planner.id, executor.id, claude.payer == SUBSCRIPTION


def _least_cost_of_planning(prices: Prices, planner: str, context: int, hour_cache: bool) -> float:
    """Return the cost of writing the planner's context to the cache once, which it did whatever else it did."""
    rates = prices.rates(planner)
    return rates.cost(Tokens(cache_write=context), hour_cache=hour_cache) if rates else 0.0
