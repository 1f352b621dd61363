from dataclasses import replace

import pytest

from planexec.cost.forecast import Situation, Work, fresh_session_pays
from planexec.cost.prices import Prices
from planexec.results import Tokens

OPUS, SONNET, HAIKU = (Prices({}).pricing(f"claude-{name}") for name in ("opus-5-6", "sonnet-5-6", "haiku-5-5"))
WORK = Work(requests=30, reads=[4000] * 4, fresh_prompt=10_000)
TYPICAL = Situation(OPUS, HAIKU, same_model=False, context=40_000, cache_warm=True, work=WORK, spent=0.5)


def test_haikus_price_step():
    below, above = (HAIKU.rates.cost(Tokens(cache_read=size)) for size in (100_000, 100_001))
    assert (below, above) == (pytest.approx(0.001), pytest.approx(0.005, rel=0.001))


def test_auto_leans_to_the_switch():
    quote = TYPICAL.quote("auto")
    assert quote.of("handoff").total_usd < quote.of("switch").total_usd and quote.route == "switch"
    assert replace(TYPICAL, executor=SONNET, context=250_000).quote("auto").route == "handoff"
    assert TYPICAL.quote("auto", max_switch_usd=0.001).route == "handoff"


def test_a_cold_cache_costs_staying_too_and_the_switch_pays_back_sooner():
    warm = replace(TYPICAL, executor=SONNET, context=200_000)
    cold = replace(warm, cache_warm=False)
    assert (warm.estimate("stay").one_off_usd, cold.estimate("stay").one_off_usd) == (0, pytest.approx(1.0))
    assert cold.estimate("switch").pays_back_after == 1 < warm.estimate("switch").pays_back_after
    assert replace(cold, work=replace(WORK, hour_cache=True)).estimate("stay").one_off_usd == pytest.approx(1.6)


def test_when_staying_is_cheapest_the_quote_says_so_but_auto_does_not_stay():
    quote = replace(TYPICAL, planner=SONNET, executor=OPUS).quote("auto")
    assert quote.route != "stay" and "--via stay" in quote.reason and quote.of("switch").pays_back_after is None


def test_a_fresh_session_pays_only_near_a_limit_with_work_left():
    assert fresh_session_pays(HAIKU, WORK, 96_000)
    assert not fresh_session_pays(HAIKU, WORK, 60_000)
    assert not fresh_session_pays(HAIKU, replace(WORK, requests=1), 96_000)
    assert not fresh_session_pays(SONNET, WORK, 96_000)
    assert fresh_session_pays(SONNET._replace(window=200_000), WORK, 165_000)
