"""What becomes of a planner's request when its batch, its poll or its run does not go as it should."""

import os
from contextlib import suppress

import httpx2
import pytest
from relay_bench import Bench, Stopped, conversation, events_in, failing, failing_always, until

from planexec import clock, events
from planexec.claude.relay import batches, messages, relay
from planexec.claude.relay.batch_api import BatchApi
from planexec.claude.relay.upstream import Upstream
from planexec.testing import Failure, say
from planexec.testing.actors import in_turn, overload, rate_limit

pytestmark = pytest.mark.anyio
FOREVER = 10_000


@pytest.fixture(autouse=True)
def quick_polls(monkeypatch):
    monkeypatch.setattr(batches, "_FIRST_PAUSE_SECONDS", 0.01)
    monkeypatch.setattr(batches, "_LONGEST_PAUSE_SECONDS", 0.02)


def end_batches(api):
    api.batches.seconds = 0
    for batch in api.batches.all:
        batch.due_at = 0


def batched(api):
    return [exchange.batched for exchange in api.exchanges]


async def test_it_pings_while_it_waits(api, bench, monkeypatch):
    monkeypatch.setattr(messages, "PING_SECONDS", 0.01)
    api.batches.seconds = FOREVER
    body = conversation(stream=True)
    async with bench.running(), bench.client.stream("POST", f"{bench.url}/v1/messages", json=body) as response:
        assert await anext(response.aiter_lines()) == "event: ping"


async def test_a_retry_joins_the_batch_of_its_first_try_in_whatever_form_it_comes(api, bench, monkeypatch):
    monkeypatch.setattr(messages, "PING_SECONDS", 0.01)
    api.batches.seconds = FOREVER
    async with bench.running():
        await bench.send_and_hang_up(conversation(stream=True), when=lambda: api.batches.all)
        end_batches(api)
        second = await bench.send(conversation(max_tokens=500))
        third = await bench.send(conversation(stream=True))
    assert second.json()["content"][0]["text"] == "Done."
    assert events_in(third)[-1]["type"] == "message_stop"
    assert len(api.batches.all) == 1
    assert bench.usd == pytest.approx(api.usd)


@pytest.mark.parametrize("operation", ["retrieve", "results", "delete"])
async def test_a_call_that_fails_is_tried_again(api, bench, operation):
    api.batches.fault = failing(operation, Failure(500), Failure(404, "not_found_error"))
    async with bench.running():
        response = await bench.send(conversation())
    assert response.status_code == 200
    assert batched(api) == [True]
    assert api.batches.all[0].is_deleted


@pytest.mark.parametrize("operation", ["retrieve", "results"])
@pytest.mark.parametrize("status", [401, 429, 529])
async def test_polls_that_keep_failing_are_reported_and_every_retry_joins_the_batch(api, bench, operation, status):
    api.batches.fault = failing_always(operation, Failure(status))
    async with bench.running():
        statuses = [(await bench.send(conversation())).status_code for _ in range(5)]
        api.batches.fault = lambda _: None
        await until(lambda: bench.saw(events.Spent))
        statuses.append((await bench.send(conversation())).status_code)
    assert statuses == [status] * 5 + [200]
    assert batched(api) == [True]


async def test_a_poll_that_is_told_to_wait_is_reported_at_once_and_made_again_with_the_retry(api, bench):
    api.batches.fault = failing("retrieve", rate_limit(3600))
    async with bench.running():
        refused = await bench.send(conversation())
        retried = await bench.send(conversation())
    assert (refused.status_code, refused.headers["retry-after"]) == (429, "3600")
    assert retried.status_code == 200
    assert batched(api) == [True]


async def test_the_session_hears_that_the_polls_work_again(api, bench):
    api.batches.seconds = FOREVER
    api.batches.fault = failing("retrieve", rate_limit(3600))
    heard = []
    async with bench.running():
        bench.channel.on_recovered = lambda: heard.append("recovered")
        await bench.send(conversation())
        assert heard == []
        await bench.send_and_hang_up(conversation(), when=lambda: heard)


@pytest.mark.parametrize("status", [403, 404])
async def test_results_that_cannot_be_read_give_way_to_live_requests_with_a_warning(api, bench, status):
    api.batches.fault = failing_always("results", Failure(status))
    async with bench.running():
        response = await bench.send(conversation())
    assert response.status_code == 200
    assert batched(api) == [True, False]
    assert "not on this receipt" in bench.notes


async def test_a_stop_cancels_a_batch_that_cannot_be_polled(api, bench, monkeypatch):
    monkeypatch.setattr(relay, "_SECONDS_TO_STOP", 0.2)
    api.batches.seconds = FOREVER
    api.batches.fault = failing_always("retrieve", Failure(529))
    with suppress(Stopped):
        async with bench.running():
            await bench.send(conversation())
            raise Stopped
    assert api.batches.all[0].cancel_initiated_at


@pytest.mark.parametrize(("results_url", "path"), [("{api}/moved", "/moved"), ("http://127.0.0.1:9/past", "/results")])
async def test_results_are_read_where_the_batch_says_but_never_past_a_gateway(api, results_url, path):
    state = {"id": "msgbatch_1", "processing_status": "ended", "results_url": results_url.format(api=api.url)}
    responses = iter([state, {"result": {"type": "expired"}}])
    asked = []

    def answer(request):
        asked.append(str(request.url))
        return httpx2.Response(200, json=next(responses))

    upstream = Upstream(os.environ)
    async with httpx2.AsyncClient(transport=httpx2.MockTransport(answer)) as upstream.http:
        await BatchApi(upstream).outcome("msgbatch_1")
    _, url = asked
    assert url.startswith(f"{api.url}/")
    assert url.endswith(path)


async def test_a_batch_is_deleted_as_soon_as_it_is_counted(api, bench):
    async with bench.running():
        await bench.send(conversation())
        await until(lambda: api.batches.all[0].is_deleted)
        assert bench.usd == pytest.approx(api.usd)


async def test_a_refusal_to_take_the_batch_comes_through_whole(api, bench):
    api.batches.fault = failing("create", Failure(429, "rate_limit_error", "Slow down.", {"retry-after": "7"}))
    async with bench.running():
        refused = await bench.send(conversation(stream=True))
        retried = await bench.send(conversation(stream=True))
    assert (refused.status_code, refused.headers["retry-after"]) == (429, "7")
    assert refused.json()["error"]["message"] == "Slow down."
    assert retried.status_code == 200
    assert batched(api) == [True]


async def test_an_errored_result_gets_the_status_that_it_would_have_had_live(api, bench):
    api.script = in_turn(Failure(529, "overloaded_error"))
    async with bench.running():
        response = await bench.send(conversation(stream=True))
    assert response.status_code == 529


async def test_a_response_without_a_stream_keeps_its_status_long_after_a_stream_would_ping(api, bench, monkeypatch):
    monkeypatch.setattr(messages, "PING_SECONDS", 0.001)
    api.script = in_turn(Failure(500))
    async with bench.running():
        assert (await bench.send(conversation())).status_code == 500


async def test_a_response_that_has_begun_without_a_stream_is_answered_live_if_its_batch_fails(api, bench, monkeypatch):
    monkeypatch.setattr(messages, "SILENCE_WITHOUT_STREAM_SECONDS", 0)
    monkeypatch.setattr(messages, "PING_SECONDS", 0.001)
    api.batches.fault = failing("retrieve", *[overload()] * 3)
    api.script = in_turn(Failure(500))
    async with bench.running():
        response = await bench.send(conversation())
    assert response.text.startswith(" ")
    assert response.json()["content"][0]["text"] == "Done."
    assert batched(api) == [True, False]


async def test_a_script_that_raises_fails_its_batch_instead_of_hanging_it(api, bench):
    api.script = lambda _: 1 / 0
    async with bench.running():
        assert "ZeroDivisionError" in (await bench.send(conversation())).text


async def test_a_request_that_is_invalid_either_way_does_not_end_the_batching(api, bench):
    api.script = lambda _: Failure(400, "invalid_request_error", "prompt is too long")
    async with bench.running():
        response = await bench.send(conversation())
    assert bench.notes == ""
    assert (response.status_code, response.json()["error"]["message"]) == (400, "prompt is too long")


async def test_a_request_that_only_batches_refuse_goes_live(api, bench):
    api.script = in_turn(Failure(400, "invalid_request_error", "no such beta in batches"))
    async with bench.running():
        response = await bench.send(conversation())
    assert response.status_code == 200
    assert "no such beta in batches" in bench.notes


async def test_batches_that_keep_failing_give_way_to_live_requests(api, bench):
    api.batches.fault = failing("create", *[Failure(529, "overloaded_error")] * 9)
    async with bench.running():
        statuses = [(await bench.send(conversation())).status_code for _ in range(4)]
    assert statuses == [529, 529, 529, 200]
    assert "carries on live" in bench.notes


async def test_an_outage_of_live_requests_too_does_not_end_the_batching(api, bench):
    api.batches.fault = failing("create", *[overload()] * 4)
    api.script = in_turn(overload())
    async with bench.running():
        statuses = [(await bench.send(conversation())).status_code for _ in range(5)]
    assert statuses == [529, 529, 529, 529, 200]
    assert batched(api) == [False, True]
    assert bench.notes == ""


@pytest.mark.parametrize(("status", "is_in_doubt"), [(504, True), (529, False)])
async def test_the_receipt_warns_if_a_batch_may_have_been_made_despite_an_error(api, bench, status, is_in_doubt):
    api.batches.fault = failing("create", Failure(status))
    async with bench.running():
        statuses = [(await bench.send(conversation())).status_code for _ in range(2)]
    assert statuses == [status, 200]
    assert ("never confirmed" in bench.notes) == is_in_doubt


async def test_a_batch_that_someone_else_cancels_is_answered_live(api, bench):
    api.batches.seconds = FOREVER
    api.batches.queue = lambda: api.batches.cancel(api.batches.all[0].id)
    async with bench.running():
        response = await bench.send(conversation())
    assert response.status_code == 200
    assert "a batch ended as canceled" in bench.notes


async def test_a_late_batch_that_ends_while_it_is_being_cancelled_is_used(api, bench):
    api.batches.seconds = FOREVER
    api.batches.can_be_interrupted = False
    api.batches.fault = lambda operation: end_batches(api) if operation == "cancel" else None
    async with bench.running(batch_timeout=0.5):
        await bench.send(conversation())
        await bench.send(conversation(1))
    assert batched(api) == [True, False]


async def test_a_batch_that_succeeds_after_it_was_given_up_is_counted_as_a_loss(api, bench, monkeypatch):
    monkeypatch.setattr(messages, "PING_SECONDS", 0.01)
    api.batches.seconds = FOREVER
    api.batches.can_be_interrupted = False
    async with bench.running(batch_timeout=0.05):
        response = await bench.send(conversation(stream=True))
        end_batches(api)
    kinds = [event["type"] for event in events_in(response)]
    assert (kinds[0], kinds[-1]) == ("ping", "message_stop")
    (spent,) = bench.saw(events.Spent)
    assert batched(api) == [False, True]
    assert (spent.usd, spent.live_usd) == (pytest.approx(api.exchanges[1].bill.usd), 0)


async def test_cache_misses_end_the_batching_once_they_have_made_it_dearer(api, bench):
    api.batches.share_a_cache = False
    async with bench.running():
        for turn in range(5):
            await bench.send(conversation(turn))
    assert batched(api) == [True, True, True, False, False]
    assert "2 batches missed the cache" in bench.notes


async def test_cache_misses_are_borne_while_batching_is_still_cheaper(api, bench):
    api.batches.share_a_cache = False
    api.script = lambda _: say("word" * 20_000)
    async with bench.running():
        for turn in range(4):
            await bench.send(conversation(turn, max_tokens=50_000))
    assert batched(api) == [True] * 4


async def test_a_conversation_that_was_rewritten_has_missed_no_cache(bench):
    async with bench.running():
        await bench.send(conversation(2))
        await bench.send(conversation(1, tools=[{"name": "Other", "input_schema": {}}]))
    assert [spent.recached for spent in bench.saw(events.Spent)] == [0, 0]


async def test_slow_batches_are_cached_for_an_hour(api, bench, monkeypatch):
    monkeypatch.setattr(clock, "now", lambda: 400 * len(api.exchanges))
    async with bench.running():
        for turn in range(2):
            await bench.send(conversation(turn))
    assert [exchange.bill.cache_write_1h > 0 for exchange in api.exchanges] == [False, True]
    assert bench.usd == pytest.approx(api.usd)


async def stop_while_a_batch_is_billed(api, bench, monkeypatch, *, ends_in_time):
    """Stop a run while it waits for a batch that cannot be interrupted."""
    api.batches.seconds = FOREVER
    api.batches.can_be_interrupted = False
    with suppress(Stopped):
        async with bench.running():
            await bench.send_and_hang_up(conversation(1), when=lambda: bench.saw(events.BatchAccepted))
            if ends_in_time:
                end_batches(api)
            else:
                monkeypatch.setattr(relay, "_SECONDS_TO_STOP", 0.05)
            raise Stopped
    end_batches(api)
    await until(api.batches.all[0].ended.is_set)


@pytest.mark.parametrize("ends_in_time", [True, False])
async def test_a_batch_that_a_stop_left_behind_is_counted_once_as_a_loss(api, bench, monkeypatch, ends_in_time):
    await stop_while_a_batch_is_billed(api, bench, monkeypatch, ends_in_time=ends_in_time)
    assert ("not on this receipt" in bench.notes) != ends_in_time
    async with bench.running():
        await until(lambda: api.batches.all[0].is_deleted)
        await bench.send(conversation(1))
    assert [(spent.speaker, spent.live_usd == 0) for spent in bench.saw(events.Spent)] == [
        ("side", True),
        ("main", False),
    ]
    assert bench.usd == pytest.approx(api.usd)


async def test_a_batch_that_is_still_running_after_a_kill_is_cancelled_and_deleted(api, bench):
    api.batches.seconds = FOREVER
    async with bench.running():
        await bench.send_and_hang_up(conversation(), when=lambda: bench.saw(events.BatchAccepted))
        resumed = Bench()
        resumed.events = list(bench.events)
        async with resumed.running():
            await until(lambda: resumed.saw(events.BatchClosed))
    (batch,) = api.batches.all
    assert batch.cancel_initiated_at
    assert batch.is_deleted


async def test_a_batch_that_was_counted_and_not_deleted_is_only_deleted(api, bench):
    api.batches.fault = failing_always("delete", Failure(500))
    async with bench.running():
        await bench.send(conversation())
    assert "could not be deleted" in bench.notes
    api.batches.fault = lambda _: None
    async with bench.running():
        pass
    assert api.batches.all[0].is_deleted
    assert bench.usd == pytest.approx(api.usd)


async def test_a_batch_whose_name_was_never_heard_is_warned_of_once(api, bench, monkeypatch):
    await stop_while_a_batch_is_billed(api, bench, monkeypatch, ends_in_time=False)
    bench.events = bench.saw(events.BatchOrdered)
    for _ in range(2):
        async with bench.running():
            pass
    assert bench.notes.count("never confirmed") == 1
