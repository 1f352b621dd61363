import pytest
from msgspec.structs import replace

from planexec.config.schema import ModelFacts
from planexec.cost.forecast import Situation, Workload
from planexec.cost.prices import Prices, Pricing
from planexec.plans import document
from planexec.plans.lint import lint
from planexec.plans.sizing import named_files
from planexec.plans.tree import Tree
from planexec.project import Project
from planexec.results import Tokens

OPUS = Prices({}).pricing("claude-opus-5-6")
SONNET = Prices({}).pricing("claude-sonnet-5-6")
HAIKU = Prices({}).pricing("claude-haiku-5-5")
UNKNOWN = Pricing(None, window=200_000)
FREE = Prices({"local": ModelFacts(input=0, output=0)}).pricing("local")

WORK = Workload(steps=4, files_to_change=4, plan_tokens=2_500, fresh_prompt=10_000, reads=[4_000] * 4)
TYPICAL = Situation(
    OPUS, HAIKU, same_model=False, context=40_000, cache_warm=True, hour_cache=False, work=WORK, spent=0.5
)
WARM = replace(TYPICAL, executor=SONNET, context=200_000, work=replace(WORK, steps=1))
COLD = replace(WARM, cache_warm=False)


def test_haiku_costs_five_times_as_much_past_its_price_step():
    assert HAIKU.rates.cost(Tokens(cache_read=100_000)) == pytest.approx(0.001)
    assert HAIKU.rates.cost(Tokens(cache_read=100_001)) == pytest.approx(0.005, rel=0.001)


@pytest.mark.parametrize(
    ("pricing", "context", "expected"),
    [
        pytest.param(HAIKU, 96_000, True, id="near the price step"),
        pytest.param(HAIKU, 60_000, False, id="far from it"),
        pytest.param(SONNET, 96_000, False, id="no price step"),
        pytest.param(UNKNOWN, 150_000, False, id="room in the window"),
        pytest.param(UNKNOWN, 165_000, True, id="near the end of the window"),
    ],
)
def test_a_limit_is_near_if_one_large_read_would_pass_it(pricing, context, expected):
    assert pricing.is_near_a_limit(context) is expected


def test_auto_switches_for_a_small_fee_although_a_handoff_would_be_cheaper():
    quote = replace(TYPICAL, context=70_000).quote("auto")
    assert quote.of("handoff").total_usd < quote.of("switch").total_usd
    assert quote.route == "switch"


@pytest.mark.parametrize(("spent", "route"), [(1.0, "handoff"), (10.0, "switch")])
def test_auto_hands_off_when_the_fee_is_over_a_tenth_of_the_spending(spent, route):
    assert replace(TYPICAL, executor=SONNET, context=250_000, spent=spent).quote("auto").route == route


def test_auto_switches_if_a_handoff_would_have_to_read_it_all_again():
    work = replace(WORK, reads=[24_000] * 10)
    assert replace(TYPICAL, executor=SONNET, context=250_000, work=work).quote("auto").route == "switch"


def test_only_auto_hands_off_near_a_price_step():
    near = replace(TYPICAL, context=95_000)
    assert (near.quote("auto").route, near.quote("switch").route) == ("handoff", "switch")


def test_auto_hands_off_when_a_switch_would_pass_the_ceiling():
    assert TYPICAL.quote("auto", max_switch_usd=0.001).route == "handoff"


def test_auto_switches_to_an_executor_of_unknown_price():
    quote = replace(TYPICAL, executor=UNKNOWN).quote("auto")
    assert quote.route == "switch"
    assert quote.of("switch").total_usd is None


def test_auto_switches_to_a_free_executor_when_nothing_has_been_spent():
    assert replace(TYPICAL, executor=FREE, spent=0).quote("auto").route == "switch"


def test_a_cold_cache_costs_staying_too():
    assert WARM.estimate("stay").one_off_usd == 0
    assert COLD.estimate("stay").one_off_usd == pytest.approx(1.0)


def test_a_switch_pays_back_sooner_from_a_cold_cache():
    assert COLD.estimate("switch").pays_back_after == 1
    assert WARM.estimate("switch").pays_back_after > 1


def test_the_hour_cache_is_dearer_to_write():
    assert replace(COLD, hour_cache=True).estimate("stay").one_off_usd == pytest.approx(1.6)


def test_when_staying_is_cheapest_the_quote_says_so_but_auto_does_not_stay():
    quote = replace(TYPICAL, planner=SONNET, executor=OPUS).quote("auto")
    assert quote.route != "stay"
    assert "--via stay" in quote.reason
    assert quote.of("switch").pays_back_after is None


def test_the_quote_counts_on_fresh_sessions_after_the_first_step():
    in_steps = replace(WARM, work=WORK)
    assert in_steps.work.requests == WARM.work.requests
    assert in_steps.estimate("switch").total_usd < WARM.estimate("switch").total_usd


@pytest.mark.parametrize(("steps", "files", "requests"), [(0, 0, 14), (0, 3, 10), (4, 1, 13), (4, 8, 25)])
def test_three_requests_are_expected_for_each_step_or_file_and_one_at_the_end(steps, files, requests):
    assert replace(WORK, steps=steps, files_to_change=files).requests == requests


def test_a_longer_plan_means_larger_requests_up_to_the_longest_that_was_measured():
    outputs = [replace(WORK, plan_tokens=tokens).output for tokens in (1_000, 4_000, 10_000, 100_000)]
    assert outputs == [269, 538, 685, 685]


def test_a_plans_existing_files_are_listed_with_the_steps_that_name_them(tmp_path):
    for name in ("a.py", "guide.md"):
        (tmp_path / name).write_text("x")
    plan = document.parse("# P\nRead `guide.md` first.\n## Step 1\n- Create: `new.py`\n## Step 2\n- Modify: `a.py`\n")
    resolved = lint(plan, Tree(Project(tmp_path))).resolved
    assert named_files(plan, resolved) == {"guide.md": set(), "a.py": {2}}
