"""Gathers what the forecast needs: from a run, or from a plan alone."""

import time

import anyio

from planexec.claude.survey import survey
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
from planexec.workflow.run import Run

_CACHE_SECONDS = {False: 300, True: 3600}


def quote_run(run: Run, via: Via | None = None) -> Quote:
    cast, last = run.cast, run.record.last_planned
    planner = cast.planner or cast.executor
    hour_cache = run.pool.payer == SUBSCRIPTION or bool(last and last.hour_cache)
    files = files_to_change(run.targets)
    situation = Situation(
        planner=run.prices.pricing(planner.id),
        executor=run.prices.pricing(cast.executor.id),
        same_model=same_model(planner.id, cast.executor.id),
        context=last.tokens.prompt + last.tokens.output if last else 0,
        cache_warm=last is not None and time.time() - last.at < _CACHE_SECONDS[hour_cache],
        work=size_up(run.plan, Tree(run.project), len(run.scope), files, run.record.first_prompt, hour_cache),
        spent=run.record.receipt.known_usd,
    )
    return situation.quote(via or (run.settings.via if cast.planner else "handoff"), run.rules.policy.max_switch_usd)


def quote_alone(config: Config, plan: Plan, context: int, *, cache_warm: bool) -> Quote:
    settings, tree, prices = config.settings, Tree(config.project), Prices(config.settings.models)

    async def resolve() -> tuple[str, str, bool]:
        async with survey(config.project, trusted=trust.is_trusted(config.project)) as claude:
            planner, executor = await claude.resolve(settings.plan), await claude.resolve(settings.exec)
            return planner.id, executor.id, claude.payer == SUBSCRIPTION

    planner, executor, hour_cache = anyio.run(resolve)
    scope = plan.select(None)
    files = files_to_change(find_targets(plan, scope, lint(plan, tree).resolved, tree))
    situation = Situation(
        planner=prices.pricing(planner),
        executor=prices.pricing(executor),
        same_model=same_model(planner, executor),
        context=context,
        cache_warm=cache_warm,
        work=size_up(plan, tree, len(scope), files, None, hour_cache),
        spent=_least_cost_of_planning(prices, planner, context, hour_cache),
    )
    return situation.quote(settings.via, settings.policy.max_switch_usd if settings.policy else None)


def _least_cost_of_planning(prices: Prices, planner: str, context: int, hour_cache: bool) -> float:
    """Whatever else the planner did, it wrote its context to the cache once."""
    rates = prices.rates(planner)
    return rates.cost(Tokens(cache_write=context), hour_cache=hour_cache) if rates else 0.0
