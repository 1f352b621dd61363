"""Bringing a worktree run's changes into the user's own tree."""

import stat

import pytest
from world import CHECK, FIX, PASS, PLAN, Person, bash, fixer, step, write

import planexec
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
    command = bash("rm old.txt; echo changed > notes.txt")
    world.script(
        haiku=[
            PASS,
            command,
            bash("echo MORE=2 >> .env"),
            write("build/new.py", "new\n"),
            step(1, "app.txt", AFTER["app.txt"]),
        ]
    )
    result = world.handoff(f"{PLAN}- Modify: `.env`\n", worktree=True, permissions="bypass", user=Person(permit=[True]))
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


def test_build_output_does_not_stand_in_the_way(world):
    world.write({".gitignore": "*.o\n*.log\n"})
    world.commit()
    world.script(haiku=[PASS, bash("echo theirs | tee app.o test.log"), FIX])
    world.handoff(worktree=True, permissions="bypass")
    world.write({"app.o": "mine", "test.log": "mine"})
    assert world.json("apply")[1]["changed"] == ["app.txt"]
    assert (world.read("app.o"), world.read("test.log")) == ("mine", "mine")


@pytest.mark.parametrize("users", ["total\nmy discount\nreturn\n", "total\nmy discount\nrounded return\n"])
def test_rival_insertions_at_one_place_are_a_conflict(world, users):
    world.write({"app.txt": "total\nreturn\n"})
    world.commit()
    world.script(haiku=[PASS, step(1, "app.txt", "total\nfixed discount\nreturn\n")])
    world.handoff(worktree=True)
    world.write({"app.txt": users})
    assert world.cli("apply").returncode == 1
    assert world.read("app.txt") == users


@pytest.mark.parametrize("is_edited_after", [False, True])
def test_a_worktree_that_was_applied_and_committed_is_pruned_unless_it_holds_more(world, finished, is_edited_after):
    worktree = Journal(world.latest).setup.project.root
    world.cli("apply")
    world.commit()
    world.write({"app.txt": "the user has moved on\n"})
    if is_edited_after:
        world.write({"app.txt": "more work\n"}, worktree)
    pruned = world.json("runs", "--prune", "--older-than", "0")[1]
    assert pruned["removed"] == ([] if is_edited_after else [finished.run])
    assert worktree.exists() is is_edited_after


def test_a_fix_made_by_hand_makes_the_commit_edited(world, finished):
    world.write({".gitconfig": "[user]\nname = Test\nemail = test@localhost\n"}, world.home)
    world.git("add", "notes.txt")
    world.git("commit", "-qm", "Notes")
    world.write({"app.txt": "fixed by hand\nend\n"}, Journal(world.latest).setup.project.root)
    world.cli("apply")
    assert world.json("commit")[1]["commit_status"] == "edited"


def test_a_listed_file_that_a_check_generates_is_part_of_the_work(world):
    world.script()
    generate = "if grep -q fixed app.txt; then echo made > made.txt; fi"
    result = world.handoff(f"{PLAN}- Create: `made.txt`\n", verify=[generate, CHECK], worktree=True, retries=0)
    assert (result.exit_code, result.changed) == (0, ["app.txt", "made.txt"])
    assert world.git("show", f"{result.branch}:made.txt") == "made\n"


def test_a_follow_up_applies_after_its_parent_was_merged(world):
    world.script()
    world.git("merge", world.handoff(worktree=True).branch)
    world.script(haiku=[step(1, "app.txt", "fixed again\n")])
    planexec.follow("Say it again in app.txt")
    assert world.cli("apply").returncode == 0
    assert world.read("app.txt") == "fixed again\n"
