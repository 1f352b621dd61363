"""Bringing a worktree run's changes into the user's own tree."""

import stat

import pytest
from world import CHECK, FIX, PASS, PLAN, bash, fixer, step, write

from planexec.store.journal import Journal
from planexec.testing import say

pytestmark = pytest.mark.slow

BEFORE = {"app.txt": "broken\nend\n", "old.txt": "old\n", "notes.txt": "untracked\n", ".env": "SECRET=1\n"}
AFTER = {"app.txt": "fixed\nend\n", "notes.txt": "changed\n", ".env": "SECRET=1\nMORE=2\n", "build/new.py": "new\n"}


def files(world):
    names = {*BEFORE, *AFTER}
    return {name: world.read(name) for name in names if (world.repo / name).exists()}


@pytest.fixture
def finished(world):
    """A worktree run that has changed tracked, untracked and ignored files."""
    world.write({"app.txt": BEFORE["app.txt"], "old.txt": BEFORE["old.txt"], ".worktreeinclude": ".env\n"})
    world.commit()
    world.write(BEFORE)
    command = bash("rm old.txt; echo changed > notes.txt; sh -c 'echo MORE=2 >> .env'")
    world.script(haiku=[PASS, command, write("build/new.py", "new\n"), step(1, "app.txt", AFTER["app.txt"])])
    result = world.handoff(worktree=True, permissions="bypass")
    assert result.status == "verified"
    assert files(world) == BEFORE
    return result


def test_apply_carries_tracked_untracked_and_ignored_files_and_stages_nothing(world, finished):
    head = world.git("rev-parse", "HEAD")
    code, outcome = world.json("apply")
    assert code == 0
    assert outcome["changed"] == [".env", "app.txt", "build/new.py", "notes.txt", "old.txt"]
    assert files(world) == AFTER
    assert world.git("diff", "--cached") == ""
    assert world.git("rev-parse", "HEAD") == head


def test_undo_takes_an_apply_back_and_brings_it_again(world, finished):
    world.cli("apply")
    assert world.cli("undo").returncode == 0
    assert files(world) == BEFORE
    assert world.cli("undo").returncode == 0
    assert files(world) == AFTER


def test_apply_merges_with_what_the_user_has_done_since(world, finished):
    world.write({"app.txt": "broken\nmine\n"})
    (world.repo / "old.txt").chmod(0o600)
    (world.repo / ".env").chmod(0o600)
    assert world.cli("apply").returncode == 0
    assert files(world) == AFTER | {"app.txt": "fixed\nmine\n"}
    assert stat.S_IMODE((world.repo / ".env").stat().st_mode) == 0o600


@pytest.mark.parametrize("name", ["app.txt", "old.txt", "build/new.py"])
def test_a_conflict_changes_nothing(world, finished, name):
    world.write({name: "mine\n"})
    code, refusal = world.json("apply")
    assert code == 1
    assert name in refusal["error"]
    assert files(world) == BEFORE | {name: "mine\n"}


def test_after_a_merge_apply_brings_what_the_branch_lacked(world, finished):
    world.git("merge", "-q", finished.branch)
    assert world.json("apply")[1]["changed"] == [".env", "build/new.py", "notes.txt"]
    assert files(world) == AFTER


def test_a_run_is_applied_once(world, finished):
    world.cli("apply")
    code, refusal = world.json("apply")
    assert code == 2
    assert "applied already" in refusal["error"]


def test_a_fix_made_by_hand_in_the_worktree_comes_along(world, finished):
    worktree = Journal(world.latest).setup.project.root
    world.write({"app.txt": "fixed by hand\nend\n"}, worktree)
    world.cli("apply")
    assert world.read("app.txt") == "fixed by hand\nend\n"


def test_apply_works_after_the_worktree_is_removed(world, finished):
    worktree = Journal(world.latest).setup.project.root
    world.git("worktree", "remove", "--force", str(worktree))
    assert world.cli("apply").returncode == 0
    assert files(world) == AFTER


def test_a_run_in_place_has_nothing_to_apply(world):
    world.script(haiku=[PASS, FIX])
    world.handoff()
    code, refusal = world.json("apply")
    assert code == 2
    assert "not in a worktree" in refusal["error"]


def test_the_winner_of_a_comparison_can_be_applied(world):
    world.write({"p.md": PLAN}, world.home)
    world.script(haiku=[PASS, say("Done.")], sonnet=fixer())
    options = ("--exec", "haiku,sonnet", "--verify", CHECK, "--preset", "thrifty", "--jobs", "2")
    _, batch = world.json("compare", str(world.home / "p.md"), *options)
    [winner] = [run for run in batch["runs"] if run["branch"] == batch["keep"]]
    assert world.cli("apply", winner["run"]).returncode == 0
    assert world.read("app.txt") == "fixed\n"
