"""A failure that was there before the run is not the executor's to mend, unless the user says so."""

import sys

from world import HAIKU

import planexec

UNITTEST = f"{sys.executable} -m unittest -q"
OLD_FAILURE = "import unittest\nclass T(unittest.TestCase):\n    def test_legacy(self): self.assertEqual(1, 2)\n"


def test_an_old_failure_is_reported_and_not_paid_for(world):
    world.write({"test_legacy.py": OLD_FAILURE})
    world.script()
    result = world.handoff(verify=[UNITTEST], escalate=["sonnet"])
    assert (result.status, result.checks[0].preexisting, world.models) == ("failed", True, [HAIKU] * 3)

    (world.repo / "test_legacy.py").write_text(OLD_FAILURE.replace("2", "1"))
    resumed = planexec.resume()
    assert (resumed.status, resumed.changed, len(world.models)) == ("passed", ["app.txt"], 3)


def test_resuming_after_an_old_failure_asks_for_it_to_be_mended(world):
    world.write({"test_legacy.py": OLD_FAILURE})
    world.script()
    assert world.handoff(verify=[UNITTEST], retries=1).checks[0].preexisting
    planexec.resume()
    assert "test_legacy" in world.to(HAIKU)[-1].latest
