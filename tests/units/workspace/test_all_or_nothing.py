"""A restore is made whole or not at all, whether a write fails or a process is killed."""

import os
import resource
import signal
import subprocess
from pathlib import Path

import psutil
import pytest
from stored_run import StoredRun, contents
from world import BIN, wait_for

from planexec.errors import Stop
from planexec.store.journal import Journal
from planexec.workspace import restore

NAMES = [f"files/{number:04}.txt" for number in range(1500)]


def test_a_write_that_fails_takes_back_the_others(world, monkeypatch):
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")  # the limit would cut short a .pyc file too
    world.write({"z.bin": b"x" * 200_000})
    run = StoredRun(world.repo)
    with run.command():
        world.write({"app.txt": "fixed\n", "made/new.txt": "new", "z.bin": "small"})
    before = contents(world.repo)

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    done = subprocess.run([BIN / "planexec", "undo"], preexec_fn=limit_file_size, capture_output=True, text=True)
    assert done.returncode == 1
    assert "z.bin could not be replaced" in done.stderr
    assert contents(world.repo) == before
    assert run.undo().paths == ["app.txt", "made/new.txt", "z.bin"]


def test_a_save_just_before_the_write_is_not_overwritten(world, monkeypatch):
    run = StoredRun(world.repo)
    run.write("app.txt", "fixed\n")
    run.write("z.txt", "new\n")
    write = restore.Restore.write

    def save_then_write(self):
        world.write({"app.txt": "mine\n"})
        write(self)

    monkeypatch.setattr(restore.Restore, "write", save_then_write)
    with pytest.raises(Stop, match="saved just now"):
        run.undo()
    assert world.read("app.txt") == "mine\n"
    assert world.read("z.txt") == "new\n"


class HalfDoneUndo:
    """A real `planexec undo`, whose writer is frozen after its first file and before its last."""

    def __init__(self, world):
        world.write(dict.fromkeys(NAMES, "mine\n"))
        self.undone = contents(world.repo)
        self.run = StoredRun(world.repo)
        with self.run.command():
            world.write(dict.fromkeys(NAMES, "the run's\n"))
        self.not_undone = contents(world.repo)

        quiet = subprocess.DEVNULL
        self.planexec = psutil.Popen([BIN / "planexec", "undo"], stdout=quiet, stderr=quiet, start_new_session=True)
        while not (self.run.folder.snapshots / "restore-progress").exists():
            assert self.planexec.poll() is None
        [self.writer] = self.planexec.children()
        while world.read(NAMES[0]) != "mine\n":
            assert self.writer.is_running()
        self.writer.suspend()
        assert world.read(NAMES[-1]) == "the run's\n"

    def kill_planexec(self, number=signal.SIGKILL):
        os.killpg(self.planexec.pid, number)
        self.planexec.wait()

    def let_the_writer_finish(self):
        self.writer.resume()
        progress = self.run.folder.snapshots / "restore-progress"
        wait_for(lambda: progress.read_bytes() == b"done")


@pytest.fixture
def half_done(world):
    undo = HalfDoneUndo(world)
    yield undo
    if undo.writer.is_running():
        undo.writer.kill()


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT], ids=["kill", "ctrl-c"])
def test_the_tree_is_whole_after_planexec_is_stopped(world, half_done, number):
    half_done.kill_planexec(number)
    half_done.let_the_writer_finish()
    assert contents(world.repo) == half_done.undone


def test_the_writer_ignores_requests_to_end(world, half_done):
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        half_done.writer.send_signal(number)
    half_done.let_the_writer_finish()
    assert half_done.planexec.wait() == 0
    assert contents(world.repo) == half_done.undone


def test_repeating_a_killed_undo_waits_for_it_and_does_not_turn_into_a_redo(world, half_done):
    half_done.kill_planexec()
    half_done.writer.resume()
    assert not half_done.run.undo().is_present
    assert contents(world.repo) == half_done.undone

    assert half_done.run.undo().is_present
    assert contents(world.repo) == half_done.not_undone


def test_planexec_takes_back_the_work_of_a_writer_that_was_killed(world, half_done):
    half_done.writer.kill()
    assert half_done.planexec.wait() == 1
    assert contents(world.repo) == half_done.not_undone


def test_resuming_after_both_were_killed_takes_back_the_half(world, half_done):
    half_done.kill_planexec()
    half_done.writer.kill()
    half_done.run.resume()
    assert contents(world.repo) == half_done.not_undone
    assert not Journal(half_done.run.folder).ledger.is_undone


def test_undo_after_both_were_killed_keeps_a_save_since(world, half_done):
    half_done.kill_planexec()
    half_done.writer.kill()
    world.write({NAMES[-1]: "the run's\nsaved since\n"})
    half_done.run.undo()
    assert {world.read(name) for name in NAMES[:-1]} == {"mine\n"}
    assert world.read(NAMES[-1]) == "mine\nsaved since\n"


def test_repeating_a_killed_undo_names_the_copies_that_it_kept(world, monkeypatch):
    run = StoredRun(world.repo)
    run.write("app.txt", "fixed\n")
    world.write({"app.txt": "mine\n"})
    write = restore.Restore.write

    def write_and_die(self):
        write(self)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(restore.Restore, "write", write_and_die)
        run.undo(force=True)
    assert Path(run.undo(force=True).copies, "app.txt").read_text() == "mine\n"
