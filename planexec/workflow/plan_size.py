"""How much of a plan each model is sent, when the whole would crowd out its work."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from planexec.cost.prices import Prices, Pricing
from planexec.errors import Invalid
from planexec.plans.document import Plan
from planexec.plans.sizing import Room, estimate_tokens, room_for_plan
from planexec.plans.steps import Step
from planexec.results import Model
from planexec.store.state import RunState, Setup
from planexec.threads import in_thread
from planexec.workflow.plan_store import PlanStore


class PlanText(NamedTuple):
    """The variables of `_plan.md`."""

    task: str
    plan: str
    is_excerpt: bool


def room_of(model: Model, setup: Setup) -> Room:
    return room_for_plan(Prices(setup.settings.models).pricing(model.id))


def goes_in_parts(plan: Plan, steps: Sequence[Step], executors: Iterable[Pricing]) -> bool:
    """Tell whether a plan would crowd out an executor's work, and is smaller a step at a time."""
    comfortable = min(room_for_plan(pricing).comfortable for pricing in executors)
    whole = estimate_tokens(plan.text_for_models)
    return whole > comfortable and _least_room_needed(plan, steps) < whole


async def fit_plan_to_models(setup: Setup, plans: PlanStore) -> None:
    """Settle whether executors get the plan whole or a step at a time, or raise Invalid if neither would fit."""
    models = setup.models
    needed = await in_thread(_least_room_needed, plans.plan, plans.steps_to_do)
    for role, model in models.roles:
        if role not in ("plan", "scout") and needed > room_of(model, setup).most:
            raise _too_large(setup, plans, needed, role, model)

    prices = Prices(setup.settings.models)
    executors = [prices.pricing(model.id) for model in (models.executor, *models.ladder)]
    plans.send_in_parts(await in_thread(goes_in_parts, plans.plan, plans.steps_to_do, executors))


def text_with(plans: PlanStore, steps: Sequence[Step]) -> PlanText:
    """Return the plan as an executor gets it: whole or, if it goes in parts, with only these steps."""
    if not plans.plan.in_parts:
        return PlanText(plans.task, plans.text_for_models, is_excerpt=False)
    return PlanText(plans.task, plans.plan.excerpt(steps), is_excerpt=True)


def text_for(model: Model, setup: Setup, plans: PlanStore, steps: Sequence[Step]) -> PlanText:
    """Return the plan for a model that judges or advises: whole if there is room, else with the first of `steps`."""
    room = room_of(model, setup).comfortable
    if estimate_tokens(plans.text_for_models) <= room or not plans.plan.steps:
        return PlanText(plans.task, plans.text_for_models, is_excerpt=False)
    first_group = next(in_groups(plans.plan, steps, room))
    return PlanText(plans.task, plans.plan.excerpt(first_group), is_excerpt=True)


def steps_by_relevance(state: RunState, plans: PlanStore, paths: Sequence[str]) -> list[Step]:
    """Return the run's steps, with those first whose work is in one of these files."""

    def is_unrelated(step: Step) -> bool:
        checkpoints = state.execution.checkpoints.get(step.name)
        changes = state.ledger.work_between(*checkpoints) if checkpoints else ()
        return all(change.path not in paths for change in changes)

    return sorted(plans.steps_to_do, key=is_unrelated)


def in_groups(plan: Plan, steps: Sequence[Step], room: int) -> Iterator[list[Step]]:
    """Yield the steps, as many at a time as fit beside the shared text. There is always one group."""
    shared = estimate_tokens(plan.excerpt([]))
    # Where the shared text takes most of the room, it is not to be paid for again with every single step.
    room_for_steps = max(room - shared, room // 4)
    group: list[Step] = []
    size = 0
    for step in steps:
        step_size = estimate_tokens(plan.text_of(step))
        if group and size + step_size > room_for_steps:
            yield group
            group = []
            size = 0
        group.append(step)
        size += step_size
    yield group


def _least_room_needed(plan: Plan, steps: Sequence[Step]) -> int:
    """Return the tokens of the shared text and the largest step together, or of the whole plan if that is less."""
    largest = max((estimate_tokens(plan.text_of(step)) for step in steps), default=0)
    return min(estimate_tokens(plan.excerpt([])) + largest, estimate_tokens(plan.text_for_models))


def _too_large(setup: Setup, plans: PlanStore, needed: int, role: str, model: Model) -> Invalid:
    whole = estimate_tokens(plans.text_for_models)
    most = room_of(model, setup).most
    cause = f"The plan is about {whole:,} tokens, and {model.id} has room for {most:,} beside its work."
    if needed < whole:
        cause += f" Its largest step, with the text outside the steps, is still about {needed:,}."
        remedy = "Split its large steps and move its background to files that it names"
    else:
        cause += " It cannot be sent a step at a time, since its text is not divided into several steps."
        remedy = "Divide it under headings such as `### Step 1`"
    return Invalid(cause, f"{remedy}, or name a model with a larger window with --{role}.")
