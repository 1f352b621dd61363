"""Undo brings back every byte and mode, in every kind of tree."""

import shutil

import pytest
from stored_run import StoredRun, contents
from world import ODD_NAME

FILES = {
    "sub/crlf.txt": b"a\r\nb\r\n",
    "sub/lf.txt": b"a\nb\n",
    "sub/ü ñ.bin": b"\0\1",
    "far/away.txt": "far\n",
    ODD_NAME: "latin\n",
    ":odd [name]*\n": "odd\n",
    "secret": "s",
    "run.sh": "#!",
    "becomes-folder": "file",
    "becomes-file/inner": "inner",
}
TREES = []


def tree(prepare):
    """Add a kind of tree. `prepare` commits the files as it likes, and may return another folder to work in."""
    TREES.append(prepare)
    return prepare


@tree
def repository(world):
    world.commit()


@tree
def subfolder(world):
    world.commit()
    return world.repo / "sub"


@tree
def no_repository(world):
    shutil.rmtree(world.repo / ".git")


@tree
def no_commit(world):
    no_repository(world)
    world.git("init", "-q")
    world.git("add", "sub")


@tree
def linked_worktree(world):
    world.commit()
    world.git("worktree", "add", "-q", str(world.home / "linked"))
    return world.home / "linked"


@tree
def converting_attributes(world):
    world.write({".gitattributes": "* text=auto\n"})
    world.commit()


@tree
def global_eol_crlf(world):
    world.write({".config/git/attributes": "*.txt text eol=crlf\n"}, world.home)
    world.git("config", "core.safecrlf", "false")
    world.commit()


@tree
def global_autocrlf(world):
    world.git("config", "--global", "core.autocrlf", "true")
    world.git("config", "core.safecrlf", "false")
    world.commit()


@tree
def filter_that_keeps_the_size(world):
    world.git("config", "filter.upper.clean", "tr a-z A-Z")
    world.git("config", "filter.upper.smudge", "tr A-Z a-z")
    world.write({".gitattributes": "*.txt filter=upper\n"})
    world.commit()


@tree
def assume_unchanged(world):
    world.commit()
    world.git("update-index", "--assume-unchanged", "app.txt", "sub/lf.txt")


@tree
def skip_worktree(world):
    world.commit()
    world.git("update-index", "--skip-worktree", "app.txt", "sub/lf.txt")


@tree
def file_modes_off(world):
    world.git("config", "core.fileMode", "false")
    world.commit()


@tree
def intent_to_add(world):
    world.git("add", "--intent-to-add", ".")


@tree
def sha256(world):
    no_repository(world)
    world.git("init", "-q", "--object-format=sha256")
    world.commit()


@tree
def split_index(world):
    world.git("config", "core.splitIndex", "true")
    world.commit()


@tree
def sparse_index(world):
    world.commit()
    world.git("sparse-checkout", "set", "--cone", "--sparse-index", "sub", "becomes-file")


@tree
def merge_in_progress(world):
    world.commit()
    world.git("switch", "-qc", "other")
    world.write({"sub/lf.txt": "theirs\n"})
    world.commit()
    world.git("switch", "-q", "-")
    world.write({"sub/lf.txt": "ours\n"})
    world.commit()
    world.git("read-tree", "-m", "HEAD~", "HEAD", "other")


def wreck(world, root):
    removed = ("sub/crlf.txt", "sub/ü ñ.bin", ODD_NAME, ":odd [name]*\n", "secret", "link", "untracked.txt")
    for name in (*removed, "becomes-folder"):
        (root / name).unlink()
    shutil.rmtree(root / "becomes-file")
    written = ("app.txt", "sub/lf.txt", "far/away.txt", "link", "becomes-file", "becomes-folder/inner", "new/deep/file")
    world.write(dict.fromkeys(written, "the run's\n"), root)
    (root / "run.sh").chmod(0o600)
    (root / "new-link").symlink_to("nowhere")


@pytest.mark.parametrize("prepare", TREES)
def test_undo_and_redo_are_exact_and_write_nothing_of_gits(world, prepare):
    world.write(FILES)
    (world.repo / "link").symlink_to("app.txt")
    (world.repo / "run.sh").chmod(0o755)
    run = StoredRun(prepare(world) or world.repo)
    world.write({"app.txt": "my edit", "untracked.txt": "mine"}, run.root)
    (run.root / "secret").chmod(0o600)
    before = contents(run.root)
    gits_own = contents(world.repo / ".git")

    with run.command():
        wreck(world, run.root)
    after = contents(run.root)
    assert "+the run's" in run.diff()

    run.undo()
    assert contents(run.root) == before
    assert not (run.root / "new").exists()
    run.undo()
    assert contents(run.root) == after
    assert contents(world.repo / ".git") == gits_own
