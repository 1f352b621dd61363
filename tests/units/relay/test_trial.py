"""Preflight's listing of batches meets faults as a live request does."""

import time

import pytest
from relay_bench import failing, failing_always

from planexec.claude import outage
from planexec.claude.faults import RateLimited, SpendCapReached
from planexec.claude.relaying import require_listing
from planexec.errors import Status, Stop
from planexec.testing import Failure
from planexec.testing.actors import dropped_connection, overload, rate_limit, spend_cap

pytestmark = pytest.mark.anyio
NEW_YEAR = 4_102_444_800


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(outage, "_FIRST_BACK_OFF_SECONDS", 0.001)


async def list_batches(bench, on_retry):
    async with bench.running():
        await require_listing(bench.relay, on_retry)


async def stop_for(api, bench, failure):
    api.batches.fault = failing_always("list", failure)
    with pytest.raises(Stop) as raised:
        await list_batches(bench, bench.events.append)
    return raised.value


async def test_passing_faults_are_shown_and_waited_out(api, bench):
    api.batches.fault = failing("list", overload(), rate_limit(), Failure(500), Failure(500))
    await list_batches(bench, bench.events.append)
    causes = [waiting.cause for waiting in bench.events]
    assert causes == ["overloaded (HTTP 529)", "rate limit (HTTP 429)", "HTTP 500", "HTTP 500"]


async def test_a_run_that_can_do_without_batches_does_not_wait(api, bench):
    api.batches.fault = failing("list", overload())
    with pytest.raises(Stop, match="overloaded"):
        await list_batches(bench, on_retry=None)


async def test_a_long_rate_limit_is_left_to_wait(api, bench):
    stop = await stop_for(api, bench, rate_limit(3600))
    assert isinstance(stop, RateLimited)
    assert stop.resets_at == pytest.approx(time.time() + 3600, abs=60)


@pytest.mark.parametrize("status", [400, 429])
async def test_a_spend_cap_is_not_taken_for_a_lack_of_batches(api, bench, status):
    stop = await stop_for(api, bench, Failure(status, message=spend_cap(NEW_YEAR).message))
    assert isinstance(stop, SpendCapReached)
    assert stop.resets_at == NEW_YEAR


async def test_rejected_credentials_stop_it_at_once(api, bench):
    stop = await stop_for(api, bench, Failure(401))
    assert "rejected the credentials" in stop.cause
    assert bench.events == []


async def test_an_address_that_never_answers_is_soon_given_up(api, bench):
    stop = await stop_for(api, bench, dropped_connection())
    assert "cannot be reached" in stop.cause
    assert len(bench.events) == outage.RETRIES_WITHOUT_CONTACT


async def test_a_gateway_that_answers_with_something_else_is_refused(api, bench):
    stop = await stop_for(api, bench, Failure(200))
    assert stop.status is Status.REFUSED
