"""With no `budget`, each plan may spend a fixed amount."""

import pytest
from world import CHECK, HAIKU, OPUS, fixer

import planexec
from planexec.workflow import budget

pytestmark = pytest.mark.slow


@pytest.fixture
def small_default(monkeypatch):
    monkeypatch.setattr(budget, "DEFAULT_BUDGET_USD", 0.001)


@pytest.mark.parametrize("lifted", [5, "none"])
def test_it_stops_a_run_that_can_then_be_resumed(world, small_default, lifted):
    world.script()
    stopped = world.run()
    assert stopped.status == "over_budget"
    assert world.models == [OPUS]
    assert planexec.resume(budget=lifted).status == "verified"


def test_it_is_for_each_plan(world, monkeypatch):
    world.script()
    one = world.handoff(worktree=True)
    monkeypatch.setattr(budget, "DEFAULT_BUDGET_USD", one.usd * 1.5)
    results = planexec.compare(world.home / "plan.md", [HAIKU] * 3, verify=[CHECK])
    assert [result.status for result in results] == ["verified"] * 3


def test_a_model_with_no_known_price_is_not_refused(world, small_default):
    world.script(local=fixer())
    assert world.handoff(exec="local").status == "verified"


@pytest.mark.parametrize(("given", "value"), [("2.5", 2.5), ("none", "none")])
def test_the_flag_takes_an_amount_or_none(world, given, value):
    _, shown = world.json("presets", "--budget", given)
    assert shown["settings"]["budget"]["value"] == value
