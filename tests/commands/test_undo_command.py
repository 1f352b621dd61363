"""Taking a run's changes back, and bringing them back again."""

import os
import shutil
import stat
import subprocess
from pathlib import Path

import pytest
from world import BIN, FIX, PASS, PLAN, bash, fixer, needs_any_name, step, write

import planexec
from planexec.testing import Failure
from planexec.testing.actors import hand_in

USERS_FILES = {"app.txt": b"broken, and my edit\r\n", "new/key.pem": b"\0\xffmine"}


@pytest.fixture
def run_over_the_users_files(world):
    world.write(USERS_FILES)
    (world.repo / "new/key.pem").chmod(0o600)
    world.git("add", "app.txt")
    work = [bash("rm -r new app.txt"), write("app.txt", "fixed\n"), step(1, "made/by.txt", "run")]
    world.script(opus=[hand_in(f"{PLAN}- Delete: `new/`\n")], haiku=work)
    assert world.run().changed == ["app.txt", "made/by.txt", "new/key.pem"]


def test_undo_brings_back_every_byte_and_mode_even_after_gc(world, run_over_the_users_files):
    world.commit()
    world.git("gc", "-q", "--prune=now")
    assert "-broken, and my edit" in world.cli("show", "--diff").stdout
    assert world.cli("undo").returncode == 0
    for name, content in USERS_FILES.items():
        assert (world.repo / name).read_bytes() == content
    key_file = world.repo / "new/key.pem"
    assert stat.S_IMODE(key_file.stat().st_mode) == 0o600
    assert not (world.repo / "made").exists()


def test_undo_refuses_for_as_long_as_it_would_overwrite_a_later_edit(world, run_over_the_users_files):
    world.write({"app.txt": "fixed, and edited since\n"})
    code, refusal = world.json("undo")
    assert code == 1
    assert "app.txt" in refusal["error"]
    assert (world.repo / "made/by.txt").exists()

    world.write({"app.txt": "fixed\n"})
    assert world.cli("undo").returncode == 0


def test_force_names_the_folder_that_holds_the_later_edit(world, run_over_the_users_files):
    world.write({"app.txt": "fixed, and edited since\n"})
    code, outcome = world.json("undo", "--force")
    assert code == 0
    assert (world.repo / "app.txt").read_bytes() == USERS_FILES["app.txt"]
    assert Path(outcome["copies"], "app.txt").read_text() == "fixed, and edited since\n"


def test_a_second_undo_brings_the_changes_back_and_neither_writes_the_index(world, run_over_the_users_files):
    index = world.repo / ".git/index"
    index_before = index.read_bytes()
    assert world.cli("undo").returncode == 0
    assert world.cli("undo").returncode == 0
    assert world.read("app.txt") == "fixed\n"
    assert world.read("made/by.txt") == "run"
    assert not (world.repo / "new").exists()
    assert index.read_bytes() == index_before


def test_undo_removes_only_what_write_made_in_an_ignored_folder(world):
    world.write({"build/mine.txt": "mine"})
    world.script(haiku=[PASS, write("build/written.py", "new"), bash("echo new > build/made.py"), FIX])
    assert world.handoff(permissions="bypass").status == "verified"
    assert world.cli("undo").returncode == 0
    assert sorted(os.listdir(world.repo / "build")) == ["made.py", "mine.txt"]


@pytest.mark.slow
@pytest.mark.parametrize("output", [(), ("--json",)], ids=["text", "json"])
@needs_any_name
def test_a_file_with_a_latin_1_name_is_removed_shown_and_brought_back(world, output):
    name = os.fsdecode(b"caf\xe9.txt")
    world.write({name: "mine\n", "plan.md": "Write the word fixed in `app.txt`."})
    world.script(haiku=[PASS, bash("python3 -c \"import os; os.remove(b'caf\\xe9.txt')\""), FIX])
    handoff = ("handoff", "plan.md", "--exec", "haiku", "--permissions", "bypass")
    assert world.cli(*handoff, *output).returncode == 0
    assert not (world.repo / name).exists()
    page = str(world.home / "run.html")
    for command in (
        ["show"],
        ["show", "--diff", "--all"],
        ["show", "--html", page, "--all"],
        ["runs"],
        ["undo", "--all"],
    ):
        subprocess.run([BIN / "planexec", *command, *output], capture_output=True, check=True)
    assert world.read(name) == "mine\n"


def rename(old, new):
    old.rename(new)


def copy_and_delete(old, new):
    shutil.copytree(old, new, symlinks=True)
    shutil.rmtree(old)


@pytest.mark.slow
@pytest.mark.parametrize(("move", "worktree"), [(rename, False), (copy_and_delete, False), (rename, True)])
def test_a_moved_project_shows_resumes_and_undoes(world, monkeypatch, move, worktree):
    world.script(haiku=[bash("echo half > app.txt"), Failure(401)])
    stopped = world.run(worktree=worktree, permissions="bypass")
    moved = world.repo.with_name("moved")
    move(world.repo, moved)
    world.repo = moved
    monkeypatch.chdir(moved)

    shown = world.json("show", "--diff")[1]
    assert shown["run"] == stopped.run
    assert "+half" in shown["diff"]

    world.script(haiku=fixer())
    assert planexec.resume().status == "verified"
    if worktree:
        assert world.cli("apply").returncode == 0
    assert world.read("app.txt") == "fixed\n"
    assert world.cli("undo").returncode == 0
    assert world.read("app.txt") == "broken\n"
    assert not moved.with_name("repo").exists()
