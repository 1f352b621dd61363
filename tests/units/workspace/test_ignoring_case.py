"""On a disk that ignores case, as a Mac's does. On Linux it takes root and exfat-fuse to have one."""

import os
import subprocess
from contextlib import ExitStack

import pytest
from stored_run import StoredRun
from world import wait_for

from planexec import committing
from planexec.errors import Stop
from planexec.store.runs import Runs


def system(*words):
    path = f"{os.environ['PATH']}:/usr/sbin:/sbin"
    return subprocess.run(words, check=True, capture_output=True, text=True, env={"PATH": path}).stdout.strip()


def mount_exfat(image, folder, cleanup):
    with image.open("wb") as sparse:
        sparse.truncate(32_000_000)
    system("mkfs.exfat", image)
    device = system("losetup", "--find", "--show", image)
    cleanup.callback(system, "losetup", "--detach", device)
    system("mount.exfat-fuse", device, folder)
    cleanup.callback(system, "umount", "--lazy", folder)


@pytest.fixture(params=["committed", "untracked"])
def root(request, world, tmp_path):
    """A repository with `Notes.md` and `Docs/a.md`."""
    world.repo = tmp_path.resolve() / "disk"
    world.repo.mkdir()
    with ExitStack() as cleanup:
        if not world.repo.with_name("DISK").exists():
            try:
                mount_exfat(tmp_path / "image", world.repo, cleanup)
            except (FileNotFoundError, subprocess.CalledProcessError):
                pytest.skip("no disk that ignores case can be mounted")
        world.git("init", "-q", "--template=")
        world.git("config", "user.name", "Test")
        world.git("config", "user.email", "test@localhost")
        world.git("commit", "-qm", "Start", "--allow-empty")
        world.write({"Notes.md": "mine\n", "Docs/a.md": "a\n"})
        if request.param == "committed":
            world.commit()
        yield world.repo


def names(folder):
    return sorted(name for name in os.listdir(folder) if name != ".git")


@pytest.mark.parametrize("listed", [None, ["notes.md"], ["Notes.md"]])
def test_undo_takes_a_renamed_file_back(world, root, listed):
    run = StoredRun(root, listed)
    with run.command():
        (root / "Notes.md").rename(root / "notes.md")
    run.undo()
    assert (names(root), world.read("Notes.md")) == (["Docs", "Notes.md"], "mine\n")
    run.undo()
    assert names(root) == ["Docs", "notes.md"]


def test_undo_takes_a_renamed_folder_back(world, root):
    run = StoredRun(root)
    with run.command():
        (root / "Docs").rename(root / "docs")
    run.undo()
    assert (names(root), world.read("Docs/a.md")) == (["Docs", "Notes.md"], "a\n")


def test_commit_records_only_the_new_name(world, root):
    run = StoredRun(root)
    with run.command():
        (root / "Notes.md").rename(root / "notes.md")
    committing.commit(Runs(run.workspace.project), run.folder)
    assert world.git("ls-tree", "--name-only", "HEAD", "notes.md", "Notes.md") == "notes.md\n"


def test_a_write_under_another_spelling_is_recorded(world, root):
    run = StoredRun(root)
    call = run.begin_call("notes.md")
    world.write({"notes.md": "the run's\n"})
    wait_for(lambda: world.read("Notes.md") == "the run's\n")  # FUSE has a cache for each spelling
    run.workspace.tracker.end(call)
    assert run.undo().paths == ["Notes.md"]
    assert world.read("Notes.md") == "mine\n"


def test_undo_does_not_write_over_a_file_under_another_spelling(world, root):
    run = StoredRun(root)
    with run.command():
        (root / "Notes.md").unlink()
    world.write({"NOTES.md": "new\n"})
    with pytest.raises(Stop, match=r"in the way: NOTES\.md"):
        run.undo(force=True)
