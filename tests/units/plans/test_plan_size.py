import pytest

from planexec.cost.prices import Pricing, Rates, Tier
from planexec.cost.sizing import room_for_plan
from planexec.plans.document import parse
from planexec.workflow.shared.plan_size import in_batches

PLAN = parse("# P\nShared.\n## Step 1\na\n\n## Step 2\nb\n\n## Step 3\nc\n\n## Risks\nFew.\n")


@pytest.mark.parametrize(
    ("numbers", "middle"), [([], "[…]\n"), ([2], "[…]\n## Step 2\nb\n\n[…]\n"), ([1], "## Step 1\na\n\n[…]\n")]
)
def test_an_excerpt_has_the_shared_text_and_marks_each_gap(numbers, middle):
    steps = [PLAN.steps[number - 1] for number in numbers]
    assert PLAN.excerpt(steps) == f"# P\nShared.\n{middle}## Risks\nFew.\n"


def test_batches_hold_every_step_once_and_as_many_as_fit():
    plan = parse("".join(f"## Step {number}\n{'x' * 400}\n" for number in range(1, 6)))
    batches = in_batches(plan, plan.steps, room=250)
    assert [[step.number for step in batch] for batch in batches] == [[1, 2], [3, 4], [5]]


def test_a_step_in_the_price_makes_less_room_comfortable_but_refuses_nothing():
    tiers = (Tier(0, 1, 1, 1, 1, 1), Tier(100_000, 5, 5, 5, 5, 5))
    stepped = room_for_plan(Pricing(Rates(tiers), 1_000_000))
    flat = room_for_plan(Pricing(Rates(tiers[:1]), 1_000_000))
    assert (stepped.comfortable, flat.comfortable) == (43_000, 493_000)
    assert stepped.most == flat.most
