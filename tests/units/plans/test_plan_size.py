import pytest

from planexec.cost.prices import Pricing, Rates, Tier
from planexec.plans.document import parse
from planexec.plans.sizing import room_for_plan
from planexec.workflow.plan_size import goes_in_parts, in_groups

PLAN = parse("# P\nShared.\n## Step 1\na\n\n## Step 2\nb\n\n## Step 3\nc\n\n## Risks\nFew.\n")


@pytest.mark.parametrize(
    ("numbers", "middle"), [([], "[…]\n"), ([2], "[…]\n## Step 2\nb\n\n[…]\n"), ([1], "## Step 1\na\n\n[…]\n")]
)
def test_an_excerpt_has_the_shared_text_and_marks_each_gap(numbers, middle):
    steps = [PLAN.steps[number - 1] for number in numbers]
    assert PLAN.excerpt(steps) == f"# P\nShared.\n{middle}## Risks\nFew.\n"


def test_batches_hold_every_step_once_and_as_many_as_fit():
    plan = parse("".join(f"## Step {number}\n{'x' * 400}\n" for number in range(1, 6)))
    groups = in_groups(plan, plan.steps, room=250)
    assert [[step.number for step in group] for group in groups] == [[1, 2], [3, 4], [5]]


@pytest.mark.parametrize(
    ("heading", "windows", "in_parts"),
    [
        ("## Step", [1_000_000], False),
        ("## Step", [1_000_000, 200_000], True),
        ("Part", [200_000], False),
    ],
)
def test_a_plan_goes_in_parts_if_it_has_steps_and_crowds_any_executor(heading, windows, in_parts):
    plan = parse("".join(f"{heading} {number}\n{'x' * 200_000}\n" for number in range(1, 4)))
    executors = [Pricing(None, window) for window in windows]
    assert goes_in_parts(plan, plan.steps, executors) == in_parts


def test_a_step_in_the_price_makes_less_room_comfortable_but_refuses_nothing():
    tiers = (Tier(0, 1, 1, 1, 1, 1), Tier(100_000, 5, 5, 5, 5, 5))
    stepped = room_for_plan(Pricing(Rates(tiers), 1_000_000))
    flat = room_for_plan(Pricing(Rates(tiers[:1]), 1_000_000))
    assert (stepped.comfortable, flat.comfortable) == (43_000, 493_000)
    assert stepped.most == flat.most
