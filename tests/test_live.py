"""The demo's task through the real API. It spends money, so it runs only with `pytest -m live`."""

import sys

import pytest

import planexec
from planexec.testing.demo import TASK, make_repository


@pytest.mark.live
def test_the_demo_task(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    make_repository(repository := tmp_path / "repository")
    check = f"{sys.executable} -m unittest -q"
    result = planexec.run(TASK, cwd=repository, plan="opus", exec="haiku", verify=[check], budget=0.5, yes=True)
    assert result.status == "verified", result.error
    assert "opus" in result.phases[0].models[0]
    assert "haiku" in result.attempts[-1].model
