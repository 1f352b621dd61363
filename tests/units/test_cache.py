from itertools import count

import pytest

from planexec.config.schema import ModelFacts
from planexec.cost.prices import CHANCE_OF_REVISION, Prices, pays_to_renew

OPUS = Prices({}).rates("claude-opus-5-6")


def renewals_made(rates, tokens, chance_of_use):
    for renewals in count():
        if not pays_to_renew(rates, tokens, hour_cache=False, renewals=renewals, chance_of_use=chance_of_use):
            return renewals


@pytest.mark.parametrize("tokens", [8_000, 74_000, 400_000])
def test_a_pause_that_never_ends_costs_less_in_renewals_than_one_rewrite(tokens):
    renewals = renewals_made(OPUS, tokens, chance_of_use=1.0)
    tier = OPUS.at(tokens)
    assert renewals >= 5
    assert renewals * tier.cache_read < tier.cache_write


def test_a_cache_that_may_not_be_used_again_is_given_up_sooner():
    assert 0 < renewals_made(OPUS, 74_000, CHANCE_OF_REVISION) < renewals_made(OPUS, 74_000, 1.0) / 3


def test_nothing_is_renewed_where_nothing_is_cached():
    assert renewals_made(OPUS, 0, chance_of_use=1.0) == 0


def test_nothing_is_renewed_where_the_cache_gives_no_discount():
    flat = Prices({"own": ModelFacts(input=1, output=2)}).rates("own")
    assert renewals_made(flat, 74_000, chance_of_use=1.0) == 0
