"""The scripted Message Batches API, as Anthropic's own client sees it. Each response is checked against its types."""

import anthropic
import pytest
from world import OPUS

from planexec.testing import Failure, ScriptedApi, Stall, say

PARAMS = {"model": OPUS, "max_tokens": 100, "messages": [{"role": "user", "content": "Hello"}]}


class Service:
    def __init__(self):
        self.now = 0
        self.api = ScriptedApi(lambda _: say("Hi"), clock=lambda: self.now)
        self.client = anthropic.Anthropic(
            api_key="dummy", base_url=self.api.url, max_retries=0, _strict_response_validation=True
        )
        self.batches = self.client.messages.batches

    def create(self, **params):
        return self.batches.create(requests=[{"custom_id": "only", "params": PARAMS | params}])

    def result(self, batch):
        (line,) = self.batches.results(batch.id)
        return line.result


@pytest.fixture
def service():
    made = Service()
    with made.api, made.client:
        yield made


def test_a_batch_is_answered_at_half_price(service):
    service.client.messages.create(**PARAMS)
    batch = service.create()
    message = service.result(batch).message
    live, batched = service.api.exchanges
    assert batch.processing_status == "in_progress"
    assert message.content[0].text == "Hi"
    assert message.usage.service_tier == "batch"
    assert (live.batched, batched.batched) == (False, True)
    assert batched.bill.usd == live.bill.usd / 2


def test_a_batch_takes_its_time_by_the_clock_of_the_api(service):
    service.api.batches.seconds = 100
    batch = service.create()
    service.now = 99
    waiting = service.batches.retrieve(batch.id)
    service.now = 100
    ended = service.batches.retrieve(batch.id)
    assert (waiting.processing_status, waiting.request_counts.processing) == ("in_progress", 1)
    assert waiting.results_url is None
    assert (ended.processing_status, ended.request_counts.succeeded) == ("ended", 1)


@pytest.mark.parametrize("params", [{"stream": True}, {"speed": "fast"}, {"max_tokens": 0}])
def test_what_cannot_be_batched_is_an_error_in_the_results(service, params):
    result = service.result(service.create(**params))
    assert result.error.error.type == "invalid_request_error"
    assert service.api.usd == 0


def test_a_failure_of_the_script_is_an_errored_result(service):
    service.api.script = lambda _: Failure(529, "overloaded_error", "Busy")
    assert service.result(service.create()).error.error.message == "Busy"


def test_a_cancelled_batch_costs_nothing(service):
    service.api.batches.seconds = 100
    batch = service.create()
    assert service.batches.cancel(batch.id).cancel_initiated_at
    assert service.result(batch).type == "canceled"
    assert service.api.usd == 0


def test_a_batch_that_cannot_be_interrupted_succeeds_after_its_cancellation(service):
    service.api.batches.seconds = 100
    service.api.batches.can_be_interrupted = False
    batch = service.create()
    assert service.batches.cancel(batch.id).processing_status == "canceling"
    service.now = 100
    assert service.result(batch).type == "succeeded"


def test_a_batch_expires_after_a_day(service):
    service.api.script = lambda _: Stall()
    batch = service.create()
    while not service.api.exchanges:
        service.batches.list()
    service.now = 24 * 3600
    assert service.result(batch).type == "expired"


def test_only_a_batch_that_has_ended_can_be_deleted(service):
    service.api.batches.seconds = 100
    batch = service.create()
    with pytest.raises(anthropic.BadRequestError):
        service.batches.delete(batch.id)
    service.now = 100
    service.batches.delete(batch.id)
    with pytest.raises(anthropic.NotFoundError):
        service.batches.retrieve(batch.id)


def test_the_list_comes_in_pages_with_the_newest_first(service):
    ids = [service.create().id for _ in range(3)]
    assert [batch.id for batch in service.batches.list(limit=2)] == ids[::-1]
    assert [batch.id for batch in service.batches.list(limit=1, before_id=ids[0])] == ids[1:]


def test_custom_ids_must_differ(service):
    with pytest.raises(anthropic.BadRequestError, match="custom_id"):
        service.batches.create(requests=[{"custom_id": "same", "params": PARAMS}] * 2)


def test_a_gateway_may_have_no_batches(service):
    service.api.batches.are_offered = False
    with pytest.raises(anthropic.NotFoundError):
        service.batches.list()
