"""What a run costs in disk and memory."""

import os
import tracemalloc

import pytest
from stored_run import StoredRun, contents

from planexec.errors import Stop
from planexec.store.journal import Journal
from planexec.store.runs import Runs
from planexec.workspace import scanner
from planexec.workspace.pruning import clear_after

MEGABYTE = 1_000_000


def bytes_under(folder):
    by_inode = {file.stat().st_ino: file.stat().st_size for file in folder.rglob("*") if file.is_file()}
    return sum(by_inode.values())


def end(run):
    clear_after(Runs(run.workspace.project), run.folder)


def test_runs_share_their_copies_and_keep_only_what_they_need(world):
    world.write({"dump.sql": os.urandom(3 * MEGABYTE)})
    world.write({f"build/{number}.js": os.urandom(10_000) for number in range(300)})
    runs = []
    for number in range(4):
        runs.append(StoredRun(world.repo))
        runs[-1].write("app.txt", f"{number}\n")
        if number:  # the first is killed
            end(runs[-1])
    state = runs[0].workspace.project.state
    assert 3 * MEGABYTE < bytes_under(state) < 3.5 * MEGABYTE

    (world.repo / "dump.sql").unlink()
    runs.append(StoredRun(world.repo))
    runs[-1].write("app.txt", "last\n")
    end(runs[-1])
    assert bytes_under(state) < 0.5 * MEGABYTE
    for run in reversed(runs):
        run.undo()
    assert world.read("app.txt") == "broken\n"


def test_a_run_that_was_killed_during_a_command_keeps_its_copies(world):
    world.write({"dump.sql": os.urandom(MEGABYTE)})
    before = contents(world.repo)
    killed = StoredRun(world.repo)
    killed.begin_call()
    (world.repo / "dump.sql").unlink()
    killed.kill()
    end(StoredRun(world.repo))
    killed.undo()
    assert contents(world.repo) == before


def test_a_large_file_is_never_held_in_memory(world):
    world.write({"dump.sql": b"a row\n" * 7 * MEGABYTE})
    before = contents(world.repo)
    tracemalloc.start()
    try:
        run = StoredRun(world.repo)
        with run.command(), (world.repo / "dump.sql").open("ab") as dump:
            dump.write(b"more\n")
        assert "Binary files" in run.diff()
        end(run)
        run.undo()
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 10 * MEGABYTE
    assert contents(world.repo) == before


def test_a_large_file_that_both_changed_is_not_merged(world):
    world.write({"dump.sql": b"a row\n" * 4 * MEGABYTE})
    run = StoredRun(world.repo)
    with run.command():
        world.write({"dump.sql": "the run's\n"})
    world.write({"dump.sql": "mine\nthe run's\n"})
    with pytest.raises(Stop, match="edited since"):
        run.undo()


def test_a_file_that_is_too_large_is_named_and_guarded_and_the_rest_is_undone(world):
    with (world.repo / "disk.img").open("wb") as sparse:
        sparse.truncate(scanner.MAX_BYTES + 1)
    run = StoredRun(world.repo)
    with run.command():
        world.write({"app.txt": "fixed\n"})
    [note] = Journal(run.folder).result.findings
    assert note.message.endswith("does not cover disk.img")
    assert "disk.img" in run.workspace.tracker.unsaved_paths()
    assert run.undo().paths == ["app.txt"]
