"""Taking a run's changes back, and bringing them back again."""

import stat

import pytest
from world import bash, step, write

USERS_FILES = {"app.txt": b"broken, and my edit\r\n", "new/key.pem": b"\0\xffmine"}


@pytest.fixture(autouse=True)
def run_over_the_users_files(world):
    world.write(USERS_FILES)
    (world.repo / "new/key.pem").chmod(0o600)
    world.git("add", "app.txt")
    world.script(haiku=[bash("rm -r new app.txt"), write("app.txt", "fixed\n"), step(1, "made/by.txt", "run")])
    assert world.run().changed == ["app.txt", "made/by.txt", "new/key.pem"]


def test_undo_brings_back_every_byte_and_mode(world):
    assert world.cli("undo").returncode == 0
    for name, content in USERS_FILES.items():
        assert (world.repo / name).read_bytes() == content
    key_file = world.repo / "new/key.pem"
    assert stat.S_IMODE(key_file.stat().st_mode) == 0o600
    assert not (world.repo / "made").exists()


def test_undo_refuses_for_as_long_as_it_would_overwrite_a_later_edit(world):
    world.write({"app.txt": "fixed, and edited since\n"})
    code, refusal = world.json("undo")
    assert code == 1
    assert "app.txt" in refusal["error"]
    assert (world.repo / "made/by.txt").exists()

    world.write({"app.txt": "fixed\n"})
    assert world.cli("undo").returncode == 0


def test_a_second_undo_brings_the_changes_back_and_neither_writes_the_index(world):
    index = world.repo / ".git/index"
    index_before = index.read_bytes()
    assert world.cli("undo").returncode == 0
    assert world.cli("undo").returncode == 0
    assert world.read("app.txt") == "fixed\n"
    assert world.read("made/by.txt") == "run"
    assert not (world.repo / "new").exists()
    assert index.read_bytes() == index_before
