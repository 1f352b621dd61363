"""A run keeps its own copy of all that `undo` and the diff need."""

import shutil

import pytest
from stored_run import StoredRun, contents

from planexec.errors import Invalid


def collect_garbage(world):
    world.git("reflog", "expire", "--expire=now", "--all")
    world.git("gc", "-q", "--prune=now")


def amend(world):
    world.git("commit", "-qa", "--amend", "-m", "Amended")


def test_staged_text_outlives_gc(world):
    world.write({"app.txt": "staged\n"})
    world.git("add", "app.txt")
    run = StoredRun(world.repo)
    with run.command():
        world.write({"app.txt": "fixed\n"})
    world.commit()
    collect_garbage(world)

    assert "-staged" in run.diff()
    run.undo()
    assert world.read("app.txt") == "staged\n"


def test_committed_text_outlives_its_commit(world):
    run = StoredRun(world.repo)
    with run.command():
        world.write({"app.txt": "fixed\n"})
    amend(world)
    collect_garbage(world)
    run.undo()
    assert world.read("app.txt") == "broken\n"


def test_a_run_outlives_the_repository(world):
    run = StoredRun(world.repo)
    with run.command():
        world.write({"app.txt": "fixed\n"})
    shutil.rmtree(world.repo / ".git")
    assert "-broken" in run.diff()
    run.undo()
    assert world.read("app.txt") == "broken\n"


def test_the_user_may_rewrite_history_between_commands(world):
    run = StoredRun(world.repo)
    run.workspace.tracker.catch_up()
    world.write({"app.txt": "amended\n", "build/new.o": ""})
    amend(world)
    collect_garbage(world)
    with run.command():
        world.write({"app.txt": "fixed\n"})
    run.undo()
    assert world.read("app.txt") == "amended\n"


def test_a_command_that_destroys_the_only_commit_of_a_file_is_named_and_the_rest_is_undone(world):
    run = StoredRun(world.repo)
    with run.command():
        world.write({"app.txt": "amended\n"})
        amend(world)
        collect_garbage(world)
        world.write({"app.txt": "fixed\n", "new.txt": "new\n"})
    assert run.workspace.ledger.unsaved == {"app.txt"}
    assert run.undo().paths == ["new.txt"]


def remove(file):
    file.unlink()


def cut_short(file):
    file.write_bytes(file.read_bytes()[:-6])


def empty(file):
    file.write_bytes(b"")


@pytest.mark.parametrize("damage", [remove, cut_short, empty])
def test_a_damaged_copy_changes_nothing(world, damage):
    world.write({"z.txt": "mine\n"})
    run = StoredRun(world.repo)
    run.write("a.txt", "new\n")
    run.write("z.txt", "the run's\n")
    blob = run.workspace.blobs.add(b"mine\n")
    damage(run.folder.snapshots / "objects" / blob[:2] / blob[2:])
    before = contents(world.repo)

    with pytest.raises(Invalid, match="missing or damaged"):
        run.undo()
    assert contents(world.repo) == before
