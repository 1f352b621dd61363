import pytest
from journals import status_after

from planexec import events
from planexec.errors import Status
from planexec.results import Result
from planexec.ui.receipt import facts


def test_the_status_line_says_that_it_waits_for_a_batch_until_that_has_ended():
    accepted = events.BatchAccepted("order", "msgbatch_1", is_awaited=True)
    assert "waiting for a batch" in status_after(accepted)
    assert "waiting for a batch" not in status_after(accepted, events.BatchClosed("order"))


@pytest.mark.parametrize(
    ("saved", "text"),
    [(-0.25, "2 requests at half price: batching lost $0.25"), (None, "2 requests at half price")],
)
def test_the_receipt_admits_a_loss_or_an_unknown_price(saved, text):
    result = Result(status=Status.PLANNED, batched_requests=2, batching_saved_usd=saved)
    assert dict(facts(result))["Batches"] == text
