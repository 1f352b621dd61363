"""The demo's task through the real API. It spends money, so it runs only with `pytest -m live`."""

import sys

import pytest

import planexec
from planexec import events
from planexec.testing.demo import TASK, make_repository

pytestmark = pytest.mark.live


@pytest.fixture
def run_the_demo_task(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    repository = tmp_path / "repository"
    make_repository(repository)
    check = f"{sys.executable} -m unittest -q"
    usual = {"cwd": repository, "plan": "opus", "exec": "haiku", "verify": [check], "budget": 0.5, "yes": True}
    return lambda **options: planexec.run(TASK, **usual, **options)


def test_the_demo_task(run_the_demo_task):
    result = run_the_demo_task()
    assert result.status == "verified", result.error
    assert "opus" in result.phases[0].models[0]
    assert "haiku" in result.attempts[-1].model


def test_the_demo_task_planned_through_batches(run_the_demo_task):
    heard = []
    result = run_the_demo_task(patient=True, on_event=heard.append)
    assert result.status == "verified", result.error

    spending = [event for event in heard if isinstance(event, events.Spent)]
    planners = [spent for spent in spending if (spent.phase, spent.speaker) == ("plan", "main")]
    assert all(spent.order for spent in planners), result.findings
    assert sum(isinstance(event, events.BatchClosed) for event in heard) >= result.batched_requests
