from planexec import events
from planexec.store.state import Batches


def ordered(order):
    return events.BatchOrdered(
        order=order, model="opus", errand="plan", position="start", cached_if_live=0, asks_for_the_hour=False
    )


def folded(*happenings):
    batches = Batches()
    for event in happenings:
        batches.apply(event)
    return batches


def test_a_batch_whose_name_was_never_heard_goes_by_its_order():
    batches = folded(ordered("one"), ordered("two"), events.BatchAccepted("two", "msgbatch_2", is_awaited=True))
    assert batches.uncounted == ["one", "msgbatch_2"]
