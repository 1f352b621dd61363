"""Runs, snapshots and plans that release 0.1 stored still show, resume and undo. See released/make_archive.py."""

import json
import shutil
import tarfile
from pathlib import Path

import pytest
from world import CHECK, OPUS

import planexec
from planexec.project import Project

pytestmark = pytest.mark.slow

ARCHIVE = Path(__file__).parent / "released/0.1.tar.xz"
IN_PLACE = ("verified", "failed_after_escalations", "interrupted", "killed", "unverified")
ALL = (*IN_PLACE, "undone", "undone_by_force", "planned", "edited_between_resumes", "in_a_worktree")
BEFORE = {"app.txt": "broken\n", "notes.txt": "untracked\n"}


def unpack(world, scenario):
    """Put the scenario's project and state in the place of the world's. Return what `show --json --diff` gave."""
    unpacked = world.home / "unpacked"
    with tarfile.open(ARCHIVE) as archive:
        members = [member for member in archive if member.name.startswith(f"{scenario}/")]
        archive.extraction_filter = lambda member, _: member  # it is our own, and Python 3.11.2 takes no `filter`
        archive.extractall(unpacked, members)
    stored = unpacked / scenario
    state = Project(world.repo).state
    for file in stored.rglob("*"):
        if file.is_file():
            fill_in(file, {b"@STATE@": state, b"@REPO@": world.repo, b"@HOME@": world.home})

    shutil.rmtree(world.repo / ".git")
    (world.repo / "app.txt").unlink()
    shutil.copytree(stored / "repo", world.repo, dirs_exist_ok=True)
    shutil.copytree(stored / "state", state)
    world.latest.journal.touch()
    world.latest.last_active.touch()  # the run ended after its files were written
    return json.loads((stored / "shown.json").read_text())


def fill_in(file, places):
    content = file.read_bytes()
    for placeholder, path in places.items():
        if placeholder in content:
            content = content.replace(placeholder, bytes(path))
            file.write_bytes(content)


def as_then(now, then):
    """Return `now` without the keys that have been added since `then`, at any depth."""
    if isinstance(then, dict):
        return {key: as_then(now[key], value) for key, value in then.items() if key in now}
    if isinstance(then, list) and len(now) == len(then):
        return [as_then(*pair) for pair in zip(now, then, strict=True)]
    return now


def files(folder):
    names = ("app.txt", "new.txt", "notes.txt", "mine.txt")
    return {name: (folder / name).read_text() for name in names if (folder / name).exists()}


@pytest.mark.parametrize("scenario", ALL)
def test_the_receipt_is_as_it_was(world, scenario):
    then = unpack(world, scenario)
    del then["diff"]
    assert as_then(world.json("show")[1], then) == then
    assert as_then(world.json("show", "--diff")[1], then) == then
    [listed] = world.json("runs")[1]["runs"]
    assert listed["status"] == then["status"]


@pytest.mark.parametrize("scenario", [*IN_PLACE, "undone", "planned", "in_a_worktree"])
def test_the_diff_is_as_it_was(world, scenario):
    then = unpack(world, scenario)
    assert world.json("show", "--diff")[1]["diff"] == then["diff"]


def test_the_diff_now_leaves_out_an_edit_between_resumes(world):
    unpack(world, "edited_between_resumes")
    diff = world.json("show", "--diff")[1]["diff"]
    assert "-broken\n+nearly\n mine\n" in diff
    assert "mine.txt" not in diff


@pytest.mark.parametrize("scenario", IN_PLACE)
def test_undo_and_redo(world, scenario):
    unpack(world, scenario)
    after = files(world.repo)
    assert world.cli("undo").returncode == 0
    assert files(world.repo) == BEFORE
    assert world.cli("undo").returncode == 0
    assert files(world.repo) == after


def test_an_undone_run_is_brought_back_and_undone_again(world):
    unpack(world, "undone")
    assert world.json("undo")[1]["undone"] is False
    assert files(world.repo) == {"app.txt": "fixed\n", "new.txt": "new\n"}
    assert world.json("undo")[1]["undone"] is True
    assert files(world.repo) == BEFORE


def test_an_edit_that_force_removed_comes_back(world):
    unpack(world, "undone_by_force")
    assert world.cli("undo").returncode == 0
    assert world.read("app.txt") == "edited after the run\n"


def test_undo_keeps_an_edit_between_resumes(world):
    unpack(world, "edited_between_resumes")
    assert world.cli("undo").returncode == 0
    assert files(world.repo) == BEFORE | {"app.txt": "broken\nmine\n", "mine.txt": "written while it was stopped\n"}


@pytest.mark.parametrize("scenario", ["failed_after_escalations", "interrupted", "killed", "planned"])
def test_a_run_resumes_without_its_planner_and_is_then_undone_whole(world, scenario):
    unpack(world, scenario)
    world.script()
    result = planexec.resume(yes=True, exec="haiku")
    assert result.status == "verified"
    assert OPUS not in world.models
    assert world.cli("undo").returncode == 0
    assert files(world.repo) == BEFORE


def test_a_run_with_an_edit_between_resumes_resumes_again(world):
    unpack(world, "edited_between_resumes")
    world.script()
    result = planexec.resume()
    assert result.status == "verified"
    assert result.changed == ["app.txt", "new.txt", "notes.txt"]


def test_an_unverified_run_is_checked_without_a_model(world):
    unpack(world, "unverified")
    assert planexec.resume(verify=[CHECK]).status == "verified"
    assert world.api.requests == []


def test_a_stored_plan_is_handed_off(world):
    then = unpack(world, "planned")
    world.script()
    assert planexec.handoff(then["plan"], exec="haiku", verify=[CHECK]).status == "verified"


def test_a_worktree_run_resumes_and_is_applied(world):
    unpack(world, "in_a_worktree")
    world.script()
    result = planexec.resume()
    assert result.status == "verified"
    assert world.git("show", f"{result.branch}:app.txt") == "fixed\n"
    assert world.cli("apply").returncode == 0
    assert files(world.repo) == {"app.txt": "fixed\n", "new.txt": "new\n"}


def test_a_worktree_run_is_undone_in_its_worktree(world):
    then = unpack(world, "in_a_worktree")
    assert world.cli("undo").returncode == 0
    assert files(Project(world.repo).state / "worktrees" / then["run"]) == BEFORE
