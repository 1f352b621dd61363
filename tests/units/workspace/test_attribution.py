"""Whose edit is it? The plan lists `app.txt` alone, unless a test says otherwise."""

import pytest
from stored_run import StoredRun, contents

from planexec.errors import Stop


@pytest.fixture
def run(world):
    world.write({"theirs.txt": "one\n", "gone.txt": "old\n"})
    world.commit()
    return StoredRun(world.repo, listed=["app.txt"])


@pytest.fixture
def pull(world, run):
    """Return what pulls a teammate's commit, which changes the planned file too."""
    clone = world.home / "clone"
    world.git("clone", "-q", str(world.repo), str(clone))
    world.write({"theirs.txt": "two\n", "added.txt": "new\n", "app.txt": "the teammate's\n"}, clone)
    (clone / "gone.txt").unlink()
    world.git("add", "-A", cwd=clone)
    world.git("commit", "-qm", "Theirs", cwd=clone)
    return lambda: world.git("pull", "-q", "--ff-only", str(clone))


@pytest.mark.parametrize("during", ["command", "check"])
def test_what_a_pull_brings_is_the_users(world, run, pull, during):
    with getattr(run, during)():
        pull()
    run.workspace.roll_back(0)
    assert (run.changed(), run.unclaimed()) == ([], [])
    assert world.git("status", "--porcelain") == ""


def test_a_pull_does_not_hide_that_the_command_removed_an_untracked_file(world, run, pull):
    world.write({"notes.txt": "mine\n"})
    with run.command():
        pull()
        (world.repo / "notes.txt").unlink()
    assert run.undo(take_all=True).paths == ["notes.txt"]


def test_undo_and_a_roll_back_leave_what_a_stash_brought_back(world, run):
    world.write({"theirs.txt": "my work\n", "draft.txt": "mine\n"})
    world.git("stash", "-u")
    with run.command():
        world.git("stash", "pop")
    users_tree = contents(world.repo)
    run.write("app.txt", "wrong\n")
    run.workspace.roll_back(0)
    assert contents(world.repo) == users_tree
    run.write("app.txt", "fixed\n")
    assert run.undo().left == ["draft.txt", "theirs.txt"]
    assert contents(world.repo) == users_tree


@pytest.mark.parametrize("answer", [True, False])
def test_undo_asks_once(world, run, answer):
    with run.command():
        world.write({"app.txt": "fixed\n", "a.txt": "", "b.txt": ""})
    asked = []
    run.undo(ask=lambda files: asked.append(list(files)) or answer)
    assert asked == [["a.txt", "b.txt"]]
    assert (world.repo / "a.txt").exists() is not answer


def test_what_undo_left_can_still_be_taken_back_and_all_comes_back_together(world, run):
    before = contents(world.repo)
    with run.command():
        world.write({"app.txt": "fixed\n", "theirs.txt": "sed\n"})
    after = contents(world.repo)
    run.undo(take_all=False, ask=pytest.fail)
    run.undo(take_all=True)
    assert contents(world.repo) == before
    run.undo()
    assert contents(world.repo) == after


def test_a_run_with_only_unclaimed_changes_is_not_undone_unasked(world, run):
    with run.command():
        world.write({"theirs.txt": "sed\n"})
    with pytest.raises(Stop, match=r"theirs\.txt.*--all"):
        run.undo()


def test_a_file_that_the_executor_has_edited_is_the_runs_from_then_on(world, run):
    run.write("extra.txt", "one\n")
    with run.command():
        world.write({"extra.txt": "two\n"})
    assert (run.changed(), run.unclaimed()) == (["extra.txt"], [])


def test_only_the_lock_file_of_a_listed_manifest_is_the_runs(world):
    run = StoredRun(world.repo, listed=["web/app/package.json"])
    with run.command():
        world.write(dict.fromkeys(["web/pnpm-lock.yaml", "web/Cargo.lock", "docs/yarn.lock"], "locked\n"))
    assert (run.changed(), run.unclaimed()) == (["web/pnpm-lock.yaml"], ["docs/yarn.lock", "web/Cargo.lock"])


def test_a_rename_is_taken_back_whole_although_the_plan_lists_one_end(world, run):
    before = contents(world.repo)
    with run.command():
        (world.repo / "app.txt").rename(world.repo / "renamed.txt")
    run.undo()
    assert contents(world.repo) == before


def test_of_what_changes_during_a_check_only_tracked_and_source_files_are_unclaimed(world, run):
    with run.check():
        world.write({"app.txt": "formatted\n", "theirs.txt": "formatted\n", "report.xml": "", "gen.py": ""})
    assert (run.changed(), run.unclaimed()) == (["app.txt"], ["gen.py", "theirs.txt"])


@pytest.mark.parametrize("name", ["util.py", "notes.csv"])
def test_a_save_during_a_check_does_not_become_the_runs_by_a_later_edit(world, run, name):
    world.write({name: "one\n\ntwo\n"})
    with run.check():
        world.write({name: "mine\none\n\ntwo\n"})
    run.write(name, "mine\none\n\nTWO\n")
    run.undo()
    assert world.read(name) == "mine\none\n\ntwo\n"


def test_an_untracked_file_that_is_moved_during_a_check_is_not_put_back(world, run):
    world.write({"draft.csv": "mine"})
    with run.check():
        (world.repo / "draft.csv").rename(world.repo / "final.csv")
    assert run.workspace.put_back_missing() == []


def test_untracked_files_that_a_check_destroys_are_not_lost(world, run):
    world.write({"survey.csv": "mine", "notes.csv": "mine"})
    with run.check():
        world.write({"notes.csv": "spoilt", "report.xml": "1"})
    with run.check():
        (world.repo / "survey.csv").unlink()
        (world.repo / "report.xml").unlink()
    assert (run.changed(), run.unclaimed()) == ([], [])
    assert run.workspace.put_back_missing() == ["survey.csv"]
    run.undo(take_all=True)
    assert (world.read("survey.csv"), world.read("notes.csv")) == ("mine", "mine")


@pytest.mark.parametrize(("value", "unclaimed"), [("true", []), ("false", ["theirs.txt"])])
def test_nothing_is_unclaimed_in_ci(world, run, monkeypatch, value, unclaimed):
    monkeypatch.setenv("CI", value)
    run.resume()
    with run.command():
        world.write({"theirs.txt": "sed\n"})
    assert run.unclaimed() == unclaimed


def test_a_pull_into_one_of_the_runs_files_is_not_undone(world, run):
    world.write({"app.txt": "a\nb\nc\nd\ne\n"})
    world.commit()
    run.write("app.txt", "RUN\nb\nc\nd\ne\n")
    with run.command():
        world.git("stash")
        world.write({"app.txt": "a\nb\nc\nd\nTHEIRS\n"})
        world.commit()
        world.git("stash", "pop")
    run.undo()
    assert world.git("status", "--porcelain") == ""


def test_work_that_is_stashed_during_a_command_and_popped_later_is_still_the_runs(world, run):
    run.write("app.txt", "fixed\n")
    with run.command():
        world.git("stash")
    world.git("stash", "pop")
    run.workspace.tracker.catch_up()
    assert run.changed() == ["app.txt"]


def test_a_key_that_is_saved_in_a_listed_secret_is_not_the_runs(world):
    run = StoredRun(world.repo, listed=[".env"])
    with run.command():
        world.write({".env": "SECRET=2\n"})
    assert (run.diff(), run.unclaimed()) == ("", [".env"])
