"""Gathers what the forecast needs: from a run, or from a plan alone."""

import time
from collections.abc import Collection, Mapping

import anyio
from msgspec.structs import replace

from planexec.claude.probe import open_probe
from planexec.config.load import Config
from planexec.config.schema import Settings, Via
from planexec.cost.forecast import Situation, Workload
from planexec.cost.prices import Prices, is_cache_warm
from planexec.names import same_model
from planexec.plans import sizing
from planexec.plans.document import Plan
from planexec.plans.lint import lint
from planexec.plans.targets import Target, files_to_change, find_targets
from planexec.plans.tree import Tree
from planexec.policy import trust
from planexec.results import SUBSCRIPTION, Quote, Tokens
from planexec.store.state import RunState
from planexec.threads import in_thread
from planexec.workflow.plan_size import goes_in_parts
from planexec.workflow.plan_store import PlanFiles, PlanStore, steps_of


async def quote_run(state: RunState, plans: PlanStore, via: Via | None = None) -> Quote:
    """Price the open steps on each route, and choose one as `via` or the settings say."""
    setup = state.setup
    situation = await in_thread(_situation_of, state, plans, await plans.files())
    if setup.kind == "handoff" or state.execution.has_begun:
        via = "handoff"  # there is no planner's session to carry on in
    return _choose_route(situation, via or setup.settings.via, setup.settings)


def _choose_route(situation: Situation, via: Via, settings: Settings) -> Quote:
    if via != "stay" and settings.endpoint_of(settings.plan) != settings.endpoint_of(settings.exec):
        quote = situation.quote("handoff", None)
        return replace(quote, reason="the executor is on another endpoint")
    return situation.quote(via, settings.policy.max_switch_usd if settings.policy else None)


def _situation_of(state: RunState, plans: PlanStore, files: PlanFiles) -> Situation:
    setup = state.setup
    prices = Prices(setup.settings.models)
    executor = setup.models.executor
    planner = setup.models.planner or executor

    context = 0
    cache_warm = False
    hour_cache = state.result.payer == SUBSCRIPTION
    last = state.planning.last_request
    if last:
        context = last.tokens.prompt + last.tokens.output
        hour_cache = hour_cache or last.hour_cache
        cache_warm = is_cache_warm(time.time() - state.planning.cache_used_at, hour_cache=hour_cache)
        if last.order:
            cache_warm = False  # live requests cannot read what a batch has cached

    # The run has not settled this yet after `plan`, or for an executor that was chosen at approval.
    executors = [prices.pricing(model.id) for model in (executor, *setup.models.ladder)]
    plan = replace(plans.plan, in_parts=goes_in_parts(plans.plan, plans.steps_to_do, executors))
    steps = [step.number for step in state.progress.open_steps]
    first = state.planning.first_request
    bare_prompt = first.tokens.prompt if first else sizing.BARE_PROMPT
    return Situation(
        planner=prices.pricing(planner.id),
        executor=prices.pricing(executor.id),
        same_model=same_model(planner.id, executor.id),
        context=context,
        cache_warm=cache_warm,
        hour_cache=hour_cache,
        work=_work_of(plan, steps, files.targets, files.lint.resolved, Tree(setup.project), bare_prompt),
        spent=state.spent_usd,
    )


def quote_alone(config: Config, plan: Plan, context: int, *, cache_warm: bool) -> Quote:
    """Price a plan on each route, as if a planner with this much context had just written it."""
    settings = config.settings
    tree = Tree(config.project)
    prices = Prices(settings.models)
    planner, executor, hour_cache = anyio.run(_ask_claude_code, config, trust.is_trusted(config.project))
    scope = plan.select(None)
    plan = replace(plan, in_parts=goes_in_parts(plan, scope, [prices.pricing(executor)]))
    resolved = lint(plan, tree).resolved
    targets = find_targets(plan, scope, resolved, tree)
    steps = [step.number for step in steps_of(plan) if not step.ticked]
    situation = Situation(
        planner=prices.pricing(planner),
        executor=prices.pricing(executor),
        same_model=same_model(planner, executor),
        context=context,
        cache_warm=cache_warm,
        hour_cache=hour_cache,
        work=_work_of(plan, steps, targets, resolved, tree, sizing.BARE_PROMPT),
        spent=_least_cost_of_planning(prices, planner, context, hour_cache),
    )
    return _choose_route(situation, settings.via, settings)


def _work_of(
    plan: Plan,
    steps: Collection[int],
    targets: Collection[Target],
    resolved: Mapping[str, list[str]],
    tree: Tree,
    bare_prompt: int,
) -> Workload:
    """Size up the steps with these numbers."""
    reads = []
    for path, named_by in sizing.named_files(plan, resolved).items():
        if not named_by or not named_by.isdisjoint(steps):
            reads.append(sizing.file_tokens(path, tree))
    if plan.in_parts:
        # A step's text comes with the step, as a file would.
        reads += [sizing.estimate_tokens(plan.text_of(step)) for step in plan.steps if step.number in steps]
    return Workload(
        steps=len(steps) if plan.steps else 0,
        files_to_change=len(files_to_change(targets)),
        plan_tokens=sizing.plan_tokens(plan),
        fresh_prompt=sizing.fresh_prompt(plan, bare_prompt),
        reads=reads,
    )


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
