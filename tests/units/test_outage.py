import pytest

from planexec.claude.faults import ApiError
from planexec.claude.outage import FailedRequest, Outage, Reachability

OVERLOAD = ApiError(529, "overloaded")
RATE_LIMIT = ApiError(429, "rate_limit")
NO_CONNECTION = ApiError(None)


def test_an_overload_is_waited_for_by_the_clock():
    outage = Outage(Reachability())
    assert outage.is_worth_waiting_for(FailedRequest(OVERLOAD, 1, 0.5), now=1000)
    assert outage.is_worth_waiting_for(FailedRequest(OVERLOAD, 10, 310), now=1299)
    assert not outage.is_worth_waiting_for(FailedRequest(OVERLOAD, 11, 1), now=1300)


def test_progress_starts_the_clock_again():
    outage = Outage(Reachability())
    outage.is_worth_waiting_for(FailedRequest(OVERLOAD, 1, 0.5), now=0)
    outage.end()
    assert outage.is_worth_waiting_for(FailedRequest(OVERLOAD, 1, 0.5), now=1000)


@pytest.mark.parametrize("has_answered", [False, True])
def test_a_connection_is_waited_for_only_if_the_api_has_answered_before(has_answered):
    outage = Outage(Reachability(has_answered=has_answered))
    assert outage.is_worth_waiting_for(FailedRequest(NO_CONNECTION, 4, 4), now=0) == has_answered


def test_a_back_off_that_has_grown_long_is_no_reset_time():
    assert FailedRequest(RATE_LIMIT, 9, 158).resets_at(now=0) is None


def test_a_long_wait_that_the_api_asks_for_is_one():
    assert FailedRequest(RATE_LIMIT, 1, 158).resets_at(now=1000) == 1158


def test_the_countdown_of_a_long_wait_is_no_new_failure():
    failure = FailedRequest(OVERLOAD, 8, 78.951)
    assert FailedRequest(OVERLOAD, 8, 48.951).only_repeats(failure)
    assert not FailedRequest(OVERLOAD, 9, 40).only_repeats(failure)
