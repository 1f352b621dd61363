from dataclasses import replace

import pytest

from planexec import events
from planexec.config.schema import ModelFacts
from planexec.cost.conversation import Conversation, SessionState, StepWork, Work
from planexec.cost.forecast import Situation
from planexec.cost.pace import Measurements, Pace, expected_pace
from planexec.cost.prices import Prices, Pricing, Rates
from planexec.cost.session_policy import SessionPolicy
from planexec.cost.sizing import PlanSize
from planexec.plans import document
from planexec.plans.lint import lint
from planexec.plans.targets import find_targets
from planexec.plans.tree import Tree
from planexec.project import Project
from planexec.results import Tokens

OPUS = Prices({}).pricing("claude-opus-5-6")
SONNET = Prices({}).pricing("claude-sonnet-5-6")
HAIKU = Prices({}).pricing("claude-haiku-5-5")
UNKNOWN = Pricing(None, window=200_000)


def work_of(steps, requests=7, shared=None, **more):
    """Return work in which each step has a file of its own."""
    sized = [StepWork(requests, {f"{number}.py": 4_000, **(shared or {})}) for number in range(steps)]
    return Work(sized, fresh_prompt=10_000, common_prompt=6_000, pace=Pace(requests, 439, 655), **more)


def ends(pricing, work, context, files=()):
    session = SessionState(context, cached=context, files=set(files), is_common_prompt_cached=True)
    return SessionPolicy(pricing, work).should_end_before(0, session)


def hands_over(pricing, context, requests_left=30):
    session = SessionState(context, cached=context, files={"0.py"})
    return SessionPolicy(pricing, work_of(1)).should_hand_over(0, requests_left, session)


def priced(**prices):
    return Prices({"local": ModelFacts(**prices)}).pricing("local")


WORK = work_of(4)
TYPICAL = Situation(OPUS, HAIKU, same_model=False, context=40_000, cache_warm=True, work=WORK, spent=0.5)
WARM = replace(TYPICAL, executor=SONNET, context=200_000, work=work_of(1, requests=30))
COLD = replace(WARM, cache_warm=False)


def test_haiku_costs_five_times_as_much_past_its_price_step():
    assert HAIKU.rates.cost(Tokens(cache_read=100_000)) == pytest.approx(0.001)
    assert HAIKU.rates.cost(Tokens(cache_read=100_001)) == pytest.approx(0.005, rel=0.001)


def test_auto_switches_when_a_handoff_would_save_little():
    quote = replace(TYPICAL, context=70_000).quote("auto")
    assert quote.of("handoff").total_usd < quote.of("switch").total_usd
    assert quote.route == "switch"


def test_auto_hands_off_when_that_would_save_much():
    assert replace(TYPICAL, executor=SONNET, context=250_000).quote("auto").route == "handoff"


def test_auto_hands_off_when_a_switch_would_pass_the_ceiling():
    assert TYPICAL.quote("auto", max_switch_usd=0.001).route == "handoff"


def test_auto_switches_to_an_executor_of_unknown_price():
    quote = replace(TYPICAL, executor=UNKNOWN).quote("auto")
    assert quote.route == "switch"
    assert quote.of("switch").total_usd is None


def test_auto_switches_to_a_free_executor_when_nothing_has_been_spent():
    assert replace(TYPICAL, executor=priced(input=0, output=0), spent=0).quote("auto").route == "switch"


def test_a_cold_cache_costs_staying_too():
    assert WARM.estimate("stay").one_off_usd == 0
    assert COLD.estimate("stay").one_off_usd == pytest.approx(1.0)


def test_a_switch_pays_back_sooner_from_a_cold_cache():
    assert COLD.estimate("switch").pays_back_after == 1
    assert WARM.estimate("switch").pays_back_after > 1


def test_the_hour_cache_is_dearer_to_write():
    hourly = replace(COLD, work=replace(COLD.work, hour_cache=True))
    assert hourly.estimate("stay").one_off_usd == pytest.approx(1.6)


def test_when_staying_is_cheapest_the_quote_says_so_but_auto_does_not_stay():
    quote = replace(TYPICAL, planner=SONNET, executor=OPUS).quote("auto")
    assert quote.route != "stay"
    assert "--via stay" in quote.reason
    assert quote.of("switch").pays_back_after is None


def test_the_quote_counts_on_fresh_sessions():
    work = work_of(12)
    one_session = Conversation(SONNET.rates, work, SessionState(40_000, 0, set(work.files)))
    for step in work.steps:
        one_session.do(step)
    quoted = replace(TYPICAL, executor=SONNET, work=work).estimate("switch")
    assert quoted.total_usd < one_session.usd


def test_the_quote_counts_on_a_hand_over_at_the_price_step():
    work = work_of(1, requests=45, is_one_step_plan=True)
    one_session = Conversation(HAIKU.rates, work, SessionState(80_000, 0, set(work.files)))
    one_session.do(work.steps[0])
    quoted = replace(TYPICAL, context=80_000, work=work).estimate("switch")
    assert quoted.total_usd < one_session.usd / 2


def test_the_work_of_a_quote_is_linear_in_the_steps(monkeypatch):
    requests_priced = []
    cost = Rates.cost

    def counting_cost(*arguments, **keywords):
        requests_priced[-1] += 1
        return cost(*arguments, **keywords)

    monkeypatch.setattr(Rates, "cost", counting_cost)
    for steps in (200, 400):
        requests_priced.append(0)
        replace(TYPICAL, work=work_of(steps, requests=2)).quote("auto")
    assert requests_priced[1] < 2.2 * requests_priced[0]


@pytest.mark.parametrize("pricing", [HAIKU, SONNET], ids=["haiku", "sonnet"])
def test_a_long_session_ends_between_steps(pricing):
    assert ends(pricing, WORK, 70_000)


def test_a_short_session_goes_on():
    assert not ends(HAIKU, WORK, 19_000)


def test_a_session_that_holds_large_shared_files_goes_on():
    shared = {"a.py": 20_000, "b.py": 20_000}
    assert ends(HAIKU, WORK, 65_000)
    assert not ends(HAIKU, work_of(4, shared=shared), 65_000, files=shared)


def test_a_session_with_only_reports_left_goes_on():
    work = work_of(6, requests=1)
    assert not ends(HAIKU, work, 70_000, files=work.files)


def test_the_cold_reader_of_a_one_step_plan_goes_on():
    assert not ends(HAIKU, work_of(1, requests=45, is_one_step_plan=True), 40_000)


def test_the_cold_reader_of_a_one_step_plan_ends_at_the_price_step():
    assert ends(HAIKU, work_of(1, requests=45, is_one_step_plan=True), 95_000)


def test_a_session_whose_cache_has_expired_ends_sooner():
    assert not ends(SONNET, WORK, 20_000)
    assert SessionPolicy(SONNET, WORK).should_end_before(0, SessionState(20_000, cached=0))


def test_the_hour_cache_keeps_a_session_longer():
    def contexts_that_end(work):
        return sum(ends(SONNET, work, context, work.files) for context in range(20_000, 100_000, 2_000))

    assert contexts_that_end(replace(WORK, hour_cache=True)) < contexts_that_end(WORK)


@pytest.mark.parametrize("pricing", [UNKNOWN, priced(input=0, output=0)], ids=["unknown", "free"])
def test_without_a_price_a_session_ends_only_if_the_step_would_not_fit(pricing):
    assert not ends(pricing, WORK, 150_000)
    assert ends(pricing, WORK, 162_000)


def test_a_full_session_goes_on_if_a_fresh_one_would_be_nearly_as_full():
    assert not ends(UNKNOWN, replace(WORK, fresh_prompt=120_000), 162_000)


@pytest.mark.parametrize(
    ("pricing", "context", "requests_left", "expected"),
    [
        pytest.param(HAIKU, 96_000, 30, True, id="near the price step"),
        pytest.param(HAIKU, 60_000, 30, False, id="far from it"),
        pytest.param(HAIKU, 96_000, 1, False, id="nearly done"),
        pytest.param(SONNET, 96_000, 30, False, id="no price step"),
        pytest.param(SONNET._replace(window=200_000), 165_000, 30, True, id="near the end of the window"),
    ],
)
def test_a_step_is_handed_over_only_near_a_limit_with_work_left(pricing, context, requests_left, expected):
    assert hands_over(pricing, context, requests_left) is expected


@pytest.mark.parametrize(("steps", "files", "requests"), [(0, 0, 13), (0, 3, 9), (4, 1, 3), (4, 8, 6)])
def test_three_requests_are_expected_for_each_step_or_file(steps, files, requests):
    assert expected_pace(steps, files, plan_tokens=1_000).requests == requests


def test_a_longer_plan_means_larger_requests_up_to_the_longest_that_was_measured():
    outputs = [expected_pace(4, 4, plan_tokens).output for plan_tokens in (1_000, 4_000, 10_000, 100_000)]
    assert outputs == [269, 538, 685, 685]


def measure_request(measured, tool, prompt):
    measured.apply(events.ToolUsed(tool, "a.py"))
    tokens = Tokens(cache_read=prompt, output=100)
    measured.apply(
        events.Spent(phase="execute", model="m", named="m", speaker="main", requests=1, tokens=tokens, usd=0)
    )


def test_the_pace_moves_towards_what_is_measured():
    measured = Measurements()
    for number in range(20):
        measure_request(measured, "Bash", 10_000 + 2_000 * number)
    measured.apply(events.StepDone(1, 0))
    assert measured.pace(Pace(requests=6, output=100, growth=2_000)) == Pace(requests=13, output=100, growth=2_000)


def test_reading_a_file_is_no_part_of_the_pace():
    measured = Measurements()
    measure_request(measured, "Read", 10_000)
    measure_request(measured, "Edit", 30_000)
    assert measured.requests_in_step == 1
    assert measured.pace(Pace()).growth == Pace().growth


def files_by_step(folder, text):
    for name in ("a.py", "b.py", "guide.md"):
        (folder / name).write_text("x" * 4_000)
    plan = document.parse(text)
    tree = Tree(Project(folder))
    resolved = lint(plan, tree).resolved
    size = PlanSize(plan, find_targets(plan, plan.steps, resolved, tree), resolved, tree)
    work = size.expected_work([1, 2], None, hour_cache=False)
    return [sorted(step.files) for step in work.steps]


def test_a_file_that_is_named_outside_the_steps_is_needed_by_each(tmp_path):
    text = "# P\nRead `guide.md` first.\n## Step 1\n- Modify: `a.py`\n## Step 2\n- Modify: `b.py`\n"
    assert files_by_step(tmp_path, text) == [["a.py", "guide.md"], ["b.py", "guide.md"]]


def test_files_to_change_that_no_step_names_are_spread_over_the_steps(tmp_path):
    text = "# P\n## Files\n- Modify: `a.py`\n- Modify: `b.py`\n## Step 1\nBegin.\n## Step 2\nFinish.\n"
    assert files_by_step(tmp_path, text) == [["a.py"], ["b.py"]]


def test_a_new_file_needs_no_reading(tmp_path):
    text = "# P\n## Step 1\n- Create: `new.py`\n## Step 2\n- Modify: `b.py`\n"
    assert files_by_step(tmp_path, text) == [[], ["b.py"]]
