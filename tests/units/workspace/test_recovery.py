"""What a run's last calls did is found out after a kill."""

from stored_run import StoredRun, contents
from world import ODD_NAME

from planexec.store.journal import Journal


def test_a_killed_command_is_undone(world):
    world.write({ODD_NAME: "mine"})
    before = contents(world.repo)
    run = StoredRun(world.repo)
    run.begin_call()
    (world.repo / ODD_NAME).unlink()
    world.write({"app.txt": "half", "new.txt": ""})
    run.kill()
    run.undo()
    assert contents(world.repo) == before


def test_a_killed_write_is_undone(world):
    run = StoredRun(world.repo)
    run.begin_call("app.txt")
    world.write({"app.txt": "half"})
    run.kill()
    run.undo()
    assert world.read("app.txt") == "broken\n"


def test_a_file_made_after_the_kill_is_the_users(world):
    run = StoredRun(world.repo)
    run.begin_call()
    world.write({"app.txt": "half"})
    run.kill()
    world.write({"notes.txt": "mine"})
    assert run.changed() == ["app.txt"]


def test_what_a_killed_command_overwrote_is_kept_although_the_user_has_saved_since(world):
    world.write({"app.txt": "uncommitted\n"})
    run = StoredRun(world.repo)
    run.begin_call()
    world.write({"app.txt": "the command's\n"})
    run.kill()
    world.write({"app.txt": "the command's\nmine\n"})
    run.resume()

    [copy] = run.folder.discarded.glob("*/app.txt")
    [note] = Journal(run.folder).result.findings
    assert copy.read_text() == "uncommitted\n"
    assert str(copy.parent) in note.message


def test_what_the_plan_does_not_list_is_unclaimed_after_a_kill_too(world):
    run = StoredRun(world.repo, listed=["app.txt"])
    run.begin_call()
    world.write({"app.txt": "half", "notes.txt": "mine"})
    run.kill()
    assert run.undo().left == ["notes.txt"]
    assert (world.read("app.txt"), world.read("notes.txt")) == ("broken\n", "mine")
