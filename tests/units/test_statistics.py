"""What `stats` counts as a success."""

from planexec.errors import Status
from planexec.results import Result
from planexec.store.statistics import summarise


def run(status, **fields):
    return Result(status=status, via="handoff", executor="haiku", usd=1.0, **fields)


def test_passed_runs_are_counted_apart_from_verified_ones():
    [pair] = summarise([run(Status.VERIFIED), run(Status.PASSED), run(Status.PASSED)])
    assert (pair.verified, pair.passed, pair.usd_per_verified) == (1, 2, 3.0)


def test_an_undone_run_is_no_success():
    [pair] = summarise([run(Status.VERIFIED, undone=True), run(Status.PASSED, undone=True)])
    assert (pair.verified, pair.passed, pair.undone, pair.first_try) == (0, 0, 2, 0)


def test_a_follow_up_does_not_halve_the_cost_of_a_task():
    follow_up = Result(status=Status.VERIFIED, via="handoff", executor="haiku", usd=0.1, parent="the first")
    pairs = summarise([run(Status.VERIFIED), follow_up])
    assert {pair.via: pair.usd_per_verified for pair in pairs} == {"handoff": 1.0, "follow": 0.1}
