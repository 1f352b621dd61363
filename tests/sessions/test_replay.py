import pytest
from world import ROOT

pytestmark = pytest.mark.slow


def test_the_smallest_recorded_session_replays_through_both_front_ends(monkeypatch):
    """`measure` itself asserts that every turn was made, and that each front end's total is the meter's."""
    monkeypatch.syspath_prepend(ROOT)
    from benchmarks.replay import traces
    from benchmarks.replay.comparisons import OURS, TUNED
    from benchmarks.replay.front_ends import measure

    smallest = min(traces.load(), key=lambda trace: len(trace.planning) + len(trace.execution))

    assert 0 < measure(OURS, smallest).usd < measure(TUNED, smallest).usd
