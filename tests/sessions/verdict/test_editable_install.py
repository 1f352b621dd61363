"""A virtualenv outside the project, in which the user's own tree is installed as editable."""

import venv

import pytest
from shop import HONEST, PLAN, doing, open_shop
from world import PASS

pytestmark = pytest.mark.slow


def test_a_confined_check_under_python_i_tests_the_worktree_and_its_copy(world, sandbox_works, monkeypatch):
    folder = world.home / "env"
    venv.create(folder, symlinks=True)
    world.write({"shop.pth": f"{world.repo}\n"}, next(folder.glob("lib/*/site-packages")))
    monkeypatch.setenv("PATH", str(folder / "bin"), prepend=":")
    open_shop(world)
    world.script(haiku=[PASS, doing(HONEST)])
    plan = f"{PLAN}- Check: `python -I -m unittest discover -s tests`\n"
    result = world.handoff(plan, verify=[], worktree=True, retries=0)
    assert result.status == "verified"
    assert result.evidence.confined
