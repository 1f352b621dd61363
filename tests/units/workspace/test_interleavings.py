"""Whatever happens in whichever order, every line that the user wrote is on disk or comes back with one command.

For a longer search: INTERLEAVINGS=3000 uv run pytest tests/units/workspace/test_interleavings.py
"""

import os

import pytest
from interleaving import Interleaving

SEEDS = range(int(os.environ.get("INTERLEAVINGS", "40")))


@pytest.mark.parametrize("seed", SEEDS)
def test_nothing_of_the_users_is_lost_or_taken_for_the_runs(tmp_path, seed):
    interleaving = Interleaving(tmp_path.resolve() / "tree", seed)
    try:
        interleaving.play()
    finally:
        print(*interleaving.log, sep="\n")
