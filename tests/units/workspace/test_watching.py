"""Which changes a scan around a command finds, and which it leaves alone."""

import shutil
import subprocess
import time

import pytest
from stored_run import StoredRun, contents, write_file

from planexec.workspace import blobs, scanner
from planexec.workspace.index import PrivateIndex


@pytest.fixture
def files_at_rest(monkeypatch):
    """Have the scanner trust file times at once, as it does for files that are a few seconds old."""
    monkeypatch.setattr(scanner, "_CLOCK_TICK_NS", 0)


def wait_for_the_next_second():
    """Git compares file times by the second."""
    time.sleep(1.02 - time.time() % 1)


def test_a_file_that_the_run_only_stopped_ignoring_is_not_its_own(world):
    run = StoredRun(world.repo)
    with run.command():
        world.write({".gitignore": ""})
    assert "SECRET" not in run.diff()
    assert run.undo().paths == [".gitignore"]
    assert world.read(".env") == "SECRET=1\n"


def test_a_large_folder_that_the_run_stopped_ignoring_is_not_its_own(world):
    world.write({".gitignore": "node_modules/\n", "node_modules/left-pad/index.js": "mine"})
    run = StoredRun(world.repo)
    with run.command():
        world.write({".gitignore": ""})
    world.commit()
    with run.command():
        pass
    assert run.changed() == [".gitignore"]


def test_a_file_that_the_run_began_to_ignore_still_comes_back(world):
    world.write({"notes.txt": "mine\n"})
    run = StoredRun(world.repo)
    with run.command():
        world.write({".gitignore": "notes.txt\n"})
    with run.command():
        world.write({"notes.txt": "overwritten\n"})
    run.undo()
    assert world.read("notes.txt") == "mine\n"


def test_undo_removes_what_write_put_in_an_ignored_folder(world):
    world.write({"build/mine.txt": "mine"})
    before = contents(world.repo)
    run = StoredRun(world.repo)
    run.write("build/lib/new.py", "new")
    run.undo()
    assert contents(world.repo) == before


def test_undo_brings_back_an_ignored_file_that_write_replaced(world):
    run = StoredRun(world.repo)
    run.write(".env", "SECRET=2\n")
    run.undo()
    assert world.read(".env") == "SECRET=1\n"


def test_an_ignored_file_that_the_plan_names_is_watched_around_commands(world):
    run = StoredRun(world.repo, listed=[".env"])
    with run.command():
        (world.repo / ".env").unlink()
    run.undo(take_all=True)
    assert world.read(".env") == "SECRET=1\n"


def test_what_the_repositorys_own_excludes_file_ignores_is_not_copied(world):
    world.write({"ignores": "*.key\n"}, world.home)
    world.git("config", "core.excludesFile", str(world.home / "ignores"))
    world.write({"my.key": "secret"})
    run = StoredRun(world.repo)
    run.workspace.tracker.catch_up()
    assert "my.key" in run.workspace.tracker.unsaved_paths()


def test_installed_packages_are_named_and_left_in_place(world):
    world.write({".gitignore": "node_modules/\n"})
    run = StoredRun(world.repo)
    with run.command():
        world.write({"web/node_modules/left-pad/index.js": "", "app.txt": "fixed\n"})
    assert run.workspace.ledger.unsaved == {"web/node_modules"}
    assert run.undo().paths == ["app.txt"]


def test_build_output_that_was_rebuilt_since_does_not_hold_up_undo(world):
    run = StoredRun(world.repo)
    with run.command():
        world.write({"build/app.o": "first", "app.txt": "fixed\n"})
    world.write({"build/app.o": "rebuilt"})
    assert run.undo().paths == ["app.txt"]


def test_a_change_of_permissions_that_git_cannot_see_is_undone(world):
    before = contents(world.repo)
    wait_for_the_next_second()
    run = StoredRun(world.repo)
    with run.command():
        (world.repo / "app.txt").chmod(0o600)
    run.undo()
    assert contents(world.repo) == before


@pytest.mark.parametrize("is_committed", [True, False])
def test_a_folder_that_was_moved_and_linked_to_comes_back(world, files_at_rest, is_committed):
    world.write({"docs/deep/notes.txt": "mine\n"})
    if is_committed:
        world.commit()
    before = contents(world.repo)
    run = StoredRun(world.repo)
    with run.command():
        (world.repo / "docs").rename(world.repo / "manual")
        (world.repo / "docs").symlink_to("manual")
    run.undo()
    assert contents(world.repo) == before


def test_a_write_during_a_command_loses_none_of_the_commands_work(world):
    run = StoredRun(world.repo)
    with run.command():
        world.write({"app.txt": "the command's\n"})
        run.write("app.txt", "the subagent's\n")
    run.undo()
    assert world.read("app.txt") == "broken\n"


def test_catching_up_during_a_command_loses_none_of_its_work(world):
    run = StoredRun(world.repo)
    with run.command():
        world.write({"app.txt": "fixed\n"})
        run.workspace.tracker.catch_up()
    assert run.changed() == ["app.txt"]


@pytest.fixture
def many_untracked_files(world, files_at_rest):
    world.write({f"data/{number}.txt": f"{number}\n" for number in range(300)})
    world.write({"data/git~1": "a name that git refuses"})
    (world.repo / "data/7.txt").chmod(0o600)


def test_undo_is_exact_among_many_untracked_files(world, many_untracked_files):
    before = contents(world.repo)
    run = StoredRun(world.repo)
    with run.command():
        (world.repo / "data/7.txt").unlink()
        world.write({"data/8.txt": "9\n"})
    assert run.undo().paths == ["data/7.txt", "data/8.txt"]
    assert contents(world.repo) == before


def test_many_untracked_files_stay_the_users_after_a_commit(world, many_untracked_files):
    run = StoredRun(world.repo)
    run.workspace.tracker.catch_up()
    world.git("commit", "-qm", "Empty", "--allow-empty")
    with run.command():
        world.write({"data/8.txt": "changed\n"})
    assert run.undo().paths == ["data/8.txt"]
    assert world.read("data/8.txt") == "8\n"


def test_a_kill_among_many_untracked_files_loses_none(world, many_untracked_files):
    before = contents(world.repo)
    run = StoredRun(world.repo)
    run.begin_call()
    shutil.rmtree(world.repo / "data")
    run.kill()
    run.undo()
    assert contents(world.repo) == before


@pytest.mark.parametrize("object_format", ["sha1", "sha256", None])
def test_files_of_any_size_come_back_from_a_pack(tmp_path, files_at_rest, monkeypatch, object_format):
    monkeypatch.setattr(blobs, "_PACK_BYTES", 50_000)
    root = tmp_path / "project"
    for size in (*range(300), 2047, 2048, 60_000, 100_001):
        write_file(root / f"data/{size}", b"x" * size)
    write_file(root / "data/twin", b"xxx")
    (root / "data/link").symlink_to("twin")
    if object_format:
        subprocess.run(["git", "init", "-q", f"--object-format={object_format}"], cwd=root, check=True)
    before = contents(root)
    run = StoredRun(root)
    with run.command():
        shutil.rmtree(root / "data")
    run.undo()
    assert contents(root) == before


def test_a_packed_file_outlasts_the_repositorys_copy_of_it(world, many_untracked_files):
    world.git("add", "data/8.txt")
    world.git("gc", "-q")
    run = StoredRun(world.repo)
    with run.command():
        world.git("rm", "-qf", "data/8.txt")
        world.git("gc", "-q", "--prune=now")
    run.undo()
    assert world.read("data/8.txt") == "8\n"


@pytest.mark.parametrize("preparation", [("status",), ("pack-refs", "--all"), ("checkout", "-q", "--detach")])
def test_a_new_commit_is_noticed_wherever_git_keeps_head(world, preparation):
    world.git(*preparation)
    run = StoredRun(world.repo)
    index = PrivateIndex(run.workspace.blobs)
    index.copy_afresh()
    assert not index.is_outdated()
    world.git("commit", "-qm", "Empty", "--allow-empty")
    assert index.is_outdated()


def test_a_write_inside_a_submodule_is_shown_and_undone(world, submodule):
    run = StoredRun(world.repo)
    run.write("vendor/lib.txt", "patched\n")
    with run.command():
        world.write({"app.txt": "fixed\n"})
    assert "+++ b/vendor/lib.txt" in run.diff()
    assert run.undo().paths == ["app.txt", "vendor/lib.txt"]
    assert world.git("status", "--porcelain") == ""


def test_a_submodule_is_among_what_commands_must_not_remove(world, submodule):
    run = StoredRun(world.repo)
    run.workspace.tracker.catch_up()
    assert "vendor" in run.workspace.tracker.unsaved_paths()


def test_a_command_may_edit_a_planned_file_in_a_submodule(world, submodule):
    run = StoredRun(world.repo, listed=["vendor/lib.txt"])
    with run.command():
        world.write({"vendor/lib.txt": "patched\n", "vendor/other.txt": "new\n"})
    assert (run.changed(), run.unclaimed()) == (["vendor/lib.txt"], ["vendor/other.txt"])
    assert run.workspace.tracker.unsaved_paths() == {".env", "vendor/.git"}
    run.undo(take_all=True)
    assert world.git("status", "--porcelain") == ""


def test_the_files_of_a_repository_that_a_command_made_are_seen(world):
    run = StoredRun(world.repo, listed=["app/main.py"])
    with run.command():
        world.write({"app/main.py": "", "app/README.md": "", "app/.gitignore": ".venv\n", "app/.venv/x": ""})
        world.git("init", "-q", "app")
    assert (run.changed(), run.unclaimed()) == (["app/main.py"], ["app/.gitignore", "app/README.md"])


def test_an_edit_within_one_tick_of_the_clock_is_found(world, monkeypatch):
    """Both saves get the same times, as on a file system whose clock is coarse."""
    now = time.time_ns()
    fingerprint = scanner._fingerprint

    def coarse_fingerprint(disk, path):
        found = fingerprint(disk, path)
        return found and found._replace(modified=now, changed=now)

    monkeypatch.setattr(scanner, "_fingerprint", coarse_fingerprint)
    monkeypatch.setattr(scanner.time, "time_ns", lambda: now + 1_000_000_000)
    world.write({"notes.txt": "one\n"})
    run = StoredRun(world.repo)
    with run.command():
        world.write({"notes.txt": "two\n"})
    assert run.changed() == ["notes.txt"]
