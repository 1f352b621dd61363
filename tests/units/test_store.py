import os
import shutil
import stat

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from world import ROOT

from planexec import events
from planexec.config.schema import Settings
from planexec.errors import Invalid, Stop
from planexec.project import Project
from planexec.store.runs import RunFolder, Runs
from planexec.store.undo import undo
from planexec.store.workspace import Workspace

JOURNAL = (ROOT / "tests/units/journal-v1.jsonl").read_bytes()


def test_a_format_1_journal_opens_whole(tmp_path):
    (folder := RunFolder(tmp_path)).journal.write_bytes(JOURNAL)
    assert len(list(folder.events())) == JOURNAL.count(b"\n")
    assert folder.record().result == folder.result() and folder.result().status == "verified"


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(cut=st.integers(0, len(JOURNAL)))
def test_a_journal_cut_at_any_byte_opens_and_can_be_continued(tmp_path, cut):
    (folder := RunFolder(tmp_path)).journal.write_bytes(JOURNAL[:cut])
    whole = JOURNAL[: cut + 1].count(b"\n")
    folder.append(events.StepDone(7))
    assert len(list(folder.events())) == whole + 1
    if whole:
        assert 7 in folder.result().steps_done
    else:
        with pytest.raises(Invalid, match="before it began"):
            folder.record()


def test_a_later_format_is_refused_clearly(tmp_path):
    (folder := RunFolder(tmp_path)).journal.write_bytes(JOURNAL.replace(b'"format":1', b'"format":2'))
    with pytest.raises(Invalid, match="Upgrade"):
        folder.record()


def contents(root):
    """Everything but git's own files, with permissions."""
    paths = (path for path in root.rglob("*") if ".git" not in path.relative_to(root).parts)
    return {
        path: os.readlink(path) if path.is_symlink() else (path.read_bytes(), stat.S_IMODE(path.stat().st_mode))
        for path in paths
        if path.is_symlink() or path.is_file()
    }


def run_of(workdir, work):
    folder = Runs(Project(workdir)).create("test")
    folder.append(events.Started(run=folder.id, kind="run", task="", workdir=str(workdir), settings=Settings()))
    folder.append(events.Snapshotted("before", Workspace.of(folder).snapshots.take().id))
    work()
    folder.append(events.Snapshotted("after", Workspace.of(folder).snapshots.take().id))
    return Workspace.of(folder)


@pytest.mark.parametrize(
    "kind", ["repository", "subfolder", "no commit", "no repository", "linked", "converting", "hidden"]
)
def test_undo_is_exact_everywhere(world, kind):
    root = world.repo
    files = {"sub/crlf.txt": b"a\r\nb\r\n", "sub/ü ñ.bin": b"\0\1", "secret": "s", "run.sh": "#!", "becomes-dir": "f"}
    if kind == "converting":
        files[".gitattributes"] = "* text=auto\n"
    world.write(files)
    (root / "link").symlink_to("app.txt")
    (root / "run.sh").chmod(0o755)
    world.commit()
    if kind in ("no commit", "no repository"):
        shutil.rmtree(root / ".git")
    if kind == "no commit":
        world.git("init", "-q")
    if kind == "linked":
        world.git("worktree", "add", "-q", str(root := world.home / "linked"))
    if kind == "hidden":
        world.git("update-index", "--assume-unchanged", "app.txt")
    world.write({"app.txt": "my edit", "untracked.txt": "mine"}, root)
    (root / "secret").chmod(0o600)
    before, theirs = contents(root), contents(world.repo / ".git")

    def wreck():
        for name in ("sub/crlf.txt", "sub/ü ñ.bin", "secret", "link", "untracked.txt", "becomes-dir"):
            (root / name).unlink()
        world.write({"app.txt": "theirs", "link": "now a file", "becomes-dir/inner": "x", "new/deep/file": "x"}, root)
        (root / "run.sh").chmod(0o700)

    workspace = run_of(root / "sub" if kind == "subfolder" else root, wreck)
    after = contents(root)
    undo(workspace)
    assert contents(root) == before and not (root / "new").exists()
    undo(workspace)
    assert contents(root) == after and contents(world.repo / ".git") == theirs


def test_undo_never_removes_a_file_that_the_run_only_stopped_ignoring(world):
    workspace = run_of(world.repo, lambda: world.write({".gitignore": ""}))
    assert undo(workspace) == [".gitignore"] and world.read(".env") == "SECRET=1\n"
    assert "SECRET" not in workspace.diff()


def test_undo_does_not_trample_what_was_put_in_its_way(world):
    def replace_with_folder():
        (world.repo / "app.txt").unlink()
        world.write({"app.txt/a": "run's"})

    workspace = run_of(world.repo, replace_with_folder)
    world.write({"app.txt/b": "mine"})
    with pytest.raises(Stop, match=r"app\.txt/b"):
        undo(workspace)
    assert world.read("app.txt/a") == "run's"
