"""What becomes of a planner's request when its batch, its poll or its run does not go as it should."""

from contextlib import suppress

import pytest
from relay_bench import Stopped, conversation, events_in, until

from planexec import clock, events
from planexec.relay import polling, relay, reply
from planexec.testing import Failure, Reply, call, say
from planexec.testing.actors import in_turn

pytestmark = pytest.mark.anyio
FOREVER = 10_000


@pytest.fixture(autouse=True)
def quick_polls(monkeypatch):
    monkeypatch.setattr(polling, "_FIRST_PAUSE_SECONDS", 0.01)
    monkeypatch.setattr(polling, "_LONGEST_PAUSE_SECONDS", 0.02)


def failing(operation, *failures):
    """Return a fault that fails the first calls of an operation."""
    remaining = iter(failures)
    return lambda asked: next(remaining, None) if asked == operation else None


def end_batches(api):
    api.batches.seconds = 0
    for batch in api.batches.all:
        batch.due_at = 0


def batched(api):
    return [exchange.batched for exchange in api.exchanges]


async def test_it_pings_while_it_waits(api, bench, monkeypatch):
    monkeypatch.setattr(reply, "PING_SECONDS", 0.01)
    api.batches.seconds = FOREVER
    body = conversation(stream=True)
    async with bench.running(), bench.client.stream("POST", f"{bench.url}/v1/messages", json=body) as response:
        assert await anext(response.aiter_lines()) == "event: ping"


async def test_a_retry_joins_the_batch_of_its_first_try_in_whatever_form_it_comes(api, bench, monkeypatch):
    monkeypatch.setattr(reply, "PING_SECONDS", 0.01)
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


async def test_an_answer_is_deleted_only_once_the_conversation_has_gone_on_from_it(api, bench):
    async with bench.running():
        await bench.send(conversation())
        assert not api.batches.all[0].is_deleted
        await bench.send(conversation(1))
        await until(lambda: api.batches.all[0].is_deleted)
        assert not api.batches.all[1].is_deleted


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


async def test_a_request_that_is_invalid_either_way_does_not_end_the_batching(api, bench):
    api.script = lambda _: Failure(400, "invalid_request_error", "prompt is too long")
    async with bench.running():
        response = await bench.send(conversation())
        assert bench.channel.is_batching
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


async def test_a_batch_whose_confirmation_was_lost_is_found_among_others_and_not_made_again(api, bench, monkeypatch):
    start = api.batches.start

    def start_and_drop_the_connection(batch):
        start(batch)
        start(api.batches.create({"requests": [{"custom_id": "theirs", "params": conversation(9)}]}, {}))
        raise ConnectionError

    monkeypatch.setattr(api.batches, "start", start_and_drop_the_connection)
    async with bench.running():
        response = await bench.send(conversation())
    assert response.status_code == 200
    assert [batch.is_deleted for batch in api.batches.all] == [True, False]


async def test_an_error_stands_if_no_batch_was_made_after_all(api, bench):
    api.batches.fault = failing("create", Failure(504))
    async with bench.running():
        assert (await bench.send(conversation())).status_code == 504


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
    monkeypatch.setattr(reply, "PING_SECONDS", 0.01)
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
    """Stop a run whose planner has made one call. Its batch cannot be interrupted, and holds a second."""
    api.script = in_turn(Reply(calls=call("Read").calls, thinking="Hm."))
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


def resumed(turns):
    body = conversation(turns)
    reminder = body["messages"][-1]["content"][-1].pop("cache_control")
    body["messages"].append(
        {"role": "user", "content": [{"type": "text", "text": "Go on.", "cache_control": reminder}]}
    )
    return body


@pytest.mark.parametrize("ends_in_time", [True, False])
async def test_an_answer_that_a_stop_left_behind_is_counted_once_and_used(api, bench, monkeypatch, ends_in_time):
    await stop_while_a_batch_is_billed(api, bench, monkeypatch, ends_in_time=ends_in_time)
    assert ("not on this receipt" in bench.notes) != ends_in_time
    async with bench.running():
        response = await bench.send(resumed(1))
    assert [block["type"] for block in response.json()["content"]] == ["tool_use"]
    assert len(api.exchanges) == 1
    assert bench.usd == pytest.approx(api.usd)
    assert api.batches.all[0].is_deleted


async def test_a_batch_is_collected_even_if_the_run_was_killed_before_it_heard_its_name(api, bench, monkeypatch):
    await stop_while_a_batch_is_billed(api, bench, monkeypatch, ends_in_time=False)
    bench.events = bench.saw(events.BatchOrdered)
    async with bench.running():
        await bench.send(resumed(1))
    assert len(api.exchanges) == 1
    assert bench.usd == pytest.approx(api.usd)


def compaction():
    body = conversation(1)
    body["messages"].append({"role": "user", "content": "Sum it up."})
    return body


@pytest.mark.parametrize(
    ("errand", "body"),
    [("other feedback", resumed(1)), ("plan", resumed(0)), ("plan", resumed(2)), ("plan", compaction())],
    ids=["another errand", "a call is lost", "it was delivered", "compaction"],
)
async def test_an_answer_to_something_else_is_counted_but_not_used(api, bench, monkeypatch, errand, body):
    await stop_while_a_batch_is_billed(api, bench, monkeypatch, ends_in_time=False)
    async with bench.running(errand=errand):
        response = await bench.send(body)
    assert response.json()["content"][0]["text"] == "Done."
    assert bench.usd == pytest.approx(api.usd)
    assert [batch.is_deleted for batch in api.batches.all] == [True, True]
