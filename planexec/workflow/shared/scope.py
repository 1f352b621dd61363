"""Which steps of a plan a run has to do, also when the plan changes under it."""

import hashlib
from collections.abc import Sequence

from planexec.plans.document import Plan
from planexec.plans.steps import Step
from planexec.store.state.run_state import RunState
from planexec.work import ScopedStep, StepState

_LONGEST_TITLE = 200


def steps_of(plan: Plan) -> Sequence[Step]:
    """Return the plan's steps. A plan with none is step 1."""
    if plan.steps:
        return plan.steps
    digest = hashlib.sha256(plan.body.encode(errors="replace")).hexdigest()[:16]
    title = plan.title or plan.task.strip().partition("\n")[0][:_LONGEST_TITLE] or "The whole plan"
    return [Step(number=1, title=title, line=1, end=len(plan.lines) + 1, ticked=False, name="", digest=digest)]


def fingerprint(step: Step | ScopedStep) -> str:
    """Return what a later run knows a step by. The digest alone is the same for two steps in the same words."""
    return f"{step.digest} {step.name}"


def scope_of(plan: Plan, state: RunState, *, is_in_tree: bool) -> tuple[ScopedStep, ...]:
    """Return where each step stands, given what the run has done with earlier versions of the plan."""
    done = _done_names(plan, state)
    skipped = _skipped_names(plan, state)
    ticked_in_vain = _names_whose_ticks_do_not_count(state, is_in_tree=is_in_tree)

    def state_of(step: Step) -> StepState:
        if step.name in done:
            return "done"
        if step.ticked and step.name not in ticked_in_vain:
            return "ticked"
        if step.name in skipped:
            return "skipped"
        return "open"

    return tuple(ScopedStep(step.number, step.title, step.name, step.digest, state_of(step)) for step in steps_of(plan))


def _done_names(plan: Plan, state: RunState) -> set[str]:
    progress = state.progress
    steps = steps_of(plan)
    if not progress.steps or not state.execution.has_begun:
        continued = state.execution.continued
        passed_earlier = set(continued.done if continued else ())
        # A journal of the first format has the numbers of the steps that are done, and no steps.
        numbers = set() if progress.steps else progress.done
        return {step.name for step in steps if fingerprint(step) in passed_earlier or step.number in numbers}

    digests = {step.name: step.digest for step in progress.done_steps}
    saved = state.planning.saved
    if saved and saved.by_planner and progress.open_steps:
        return set(digests)  # it amends what remains, and may have put the rest in other words
    return {step.name for step in steps if digests.get(step.name) == step.digest}


def _names_whose_ticks_do_not_count(state: RunState, *, is_in_tree: bool) -> set[str]:
    names: set[str] = set()
    if state.execution.continued:
        names.update(state.execution.continued.unfinished)
    if state.execution.has_begun and not is_in_tree:
        # Outside the tree, a tick that an executor's command made cannot be told from the user's.
        names.update(step.name for step in state.progress.steps_to_do)
    return names


def _skipped_names(plan: Plan, state: RunState) -> set[str]:
    """Return the steps outside `--steps`. Once work has begun they go by name, since an edit may renumber them."""
    if state.execution.has_begun and state.progress.steps:
        return {step.name for step in state.progress.steps if step.state == "skipped"}
    if state.setup.started.steps is None:
        return set()
    selected = {step.number for step in plan.select(state.setup.started.steps)}
    return {step.name for step in plan.steps if step.number not in selected}
