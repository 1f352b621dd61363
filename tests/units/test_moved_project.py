"""A project that is moved keeps its state, and no other project takes it."""

import json
import os
import shutil
import time

import pytest

from planexec.project import Project
from planexec.workspace import worktree


def marked_state(root):
    project = Project(root)
    project.create_state(may_write_tree=True)
    return project.state


def state_of_release_0_2(root):
    """Write the record that knew a project by the times of a few files."""
    state = Project(root).state
    is_git = (root / ".git").exists()
    names = [".git/description", ".git/info/exclude", ".git/hooks", ".git/refs", ".git/config"]
    times = {name: (root / name).stat().st_mtime_ns for name in (names if is_git else os.listdir(root))}
    record = {"root": str(root), "is_git": is_git, "file_times": times, "earlier_roots": []}
    record |= {"inode": root.stat().st_ino, "birth": 1}
    state.mkdir(parents=True)
    (state / "project.json").write_text(json.dumps(record))
    return state


@pytest.fixture(params=[marked_state, state_of_release_0_2])
def make_state(request, world):
    return request.param


@pytest.fixture
def folder(world):
    """A project that is no repository."""
    world.write({"notes/a.txt": "a", "notes/b.txt": "b", "notes/c.txt": "c"}, world.home)
    return world.home / "notes"


def rename(root, name="moved"):
    return root.rename(root.with_name(name))


def move_by_copying(root):
    """Move as `mv` does between file systems."""
    target = shutil.copytree(root, root.with_name("copied"))
    shutil.rmtree(root)
    return target


@pytest.mark.parametrize("move", [rename, move_by_copying])
def test_a_moved_repository_keeps_its_state(world, make_state, move):
    state = make_state(world.repo)
    world.write({"app.txt": "edited since"})
    world.commit()
    project = Project(move(world.repo))
    assert (project.state, project.shared_state) == (state, state)
    assert project.relocate(f"{world.repo}/src/a.py") == project.root / "src/a.py"


@pytest.mark.parametrize("move", [rename, move_by_copying])
def test_a_moved_folder_that_is_no_repository_keeps_its_state(folder, make_state, move):
    state = make_state(folder)
    assert Project(move(folder)).state == state


def test_a_copy_beside_the_project_has_its_own_state(world, make_state):
    state = make_state(world.repo)
    copy = shutil.copytree(world.repo, world.home / "copy")
    assert Project(copy).state != state
    assert Project(world.repo).state == state


def test_another_clone_does_not_take_over_even_when_the_project_is_gone(world, make_state):
    state = make_state(world.repo)
    time.sleep(0.02)  # file times come from a coarse clock
    world.git("clone", "-q", ".", "../clone")
    shutil.rmtree(world.repo)
    assert Project(world.repo.with_name("clone")).state != state


def test_a_new_folder_with_one_file_of_a_deleted_project_does_not_take_over(world, folder, make_state):
    state = make_state(folder)
    kept = (folder / "a.txt").rename(world.home / "a.txt")
    shutil.rmtree(folder)
    other = world.home / "other"
    other.mkdir()  # often with the inode of the deleted folder
    kept.rename(other / "a.txt")
    assert Project(other).state != state


def test_a_new_project_in_the_old_place_starts_afresh(world, make_state):
    state = make_state(world.repo)
    moved = rename(world.repo)
    assert Project(moved).state == state
    world.git("clone", "-q", str(moved), str(world.repo), cwd=moved)
    assert marked_state(world.repo) != state
    assert Project(moved).state == state


def test_a_project_is_found_although_its_old_place_is_taken(world):
    state = marked_state(world.repo)
    moved = rename(world.repo)
    world.git("clone", "-q", str(moved), str(world.repo), cwd=moved)
    assert Project(moved).state == state


def test_a_project_takes_its_state_back_from_a_copy(world):
    state = marked_state(world.repo)
    copy = shutil.copytree(world.repo, world.home / "copy")
    moved = rename(world.repo)
    assert Project(copy).state == state  # nothing tells it from a move, so far
    assert Project(moved).state == state
    assert Project(copy).state != state


def test_a_copy_with_state_of_its_own_does_not_take_that_of_its_deleted_original(world, make_state):
    make_state(world.repo)
    fork = shutil.copytree(world.repo, world.home / "z-fork")
    state = marked_state(fork)
    shutil.rmtree(world.repo)
    assert Project(rename(fork)).state == state


def test_a_folder_keeps_its_state_although_a_file_has_changed_and_its_place_is_taken(folder, make_state):
    state = make_state(folder)
    os.utime(folder / "a.txt", (1, 1))
    moved = rename(folder)
    folder.mkdir()
    assert Project(moved).state == state


def test_a_folder_that_becomes_a_repository_keeps_its_id(world, folder):
    state = marked_state(folder)
    world.git("init", "-q", cwd=folder)
    assert Project(rename(folder)).state == state


def test_a_stranded_worktree_does_not_take_its_repositorys_id_away(world):
    state = marked_state(world.repo)
    world.git("worktree", "add", "-q", str(world.home / "linked"))
    moved = rename(world.repo)
    marked_state(world.home / "linked")
    assert Project(moved).state == state


def test_it_can_move_again_and_back(world, make_state):
    state = make_state(world.repo)
    first = rename(world.repo, "first")
    assert marked_state(first) == state
    second = rename(first, "second")
    assert Project(second).state == state
    project = Project(rename(second, "repo"))
    assert project.state == state
    assert {project.relocate(root / "a") for root in (first, second, world.repo)} == {world.repo / "a"}


def test_other_paths_are_not_relocated(world):
    state = marked_state(world.repo)
    project = Project(rename(world.repo))
    others = [world.repo.with_name("repo-other"), state / "worktrees/run", world.home, project.root]
    assert [project.relocate(path) for path in others] == others


def test_nothing_is_written_into_a_repositorys_working_tree(world):
    before = world.git("status", "--porcelain", "--ignored")
    marked_state(world.repo)
    assert world.git("status", "--porcelain", "--ignored") == before


def test_a_copy_that_has_run_and_the_project_each_keep_their_own_state_when_moved(world):
    state = marked_state(world.repo)
    copy = shutil.copytree(world.repo, world.home / "copy")
    copys_state = marked_state(copy)
    assert (Project(rename(copy, "a")).state, Project(rename(world.repo, "b")).state) == (copys_state, state)


def test_a_fresh_clone_in_the_same_place_keeps_the_state(world):
    state = marked_state(world.repo)
    (world.repo / ".git/planexec-id").unlink()
    assert Project(world.repo).state == state


def test_looking_for_state_makes_none(world):
    assert not Project(world.repo).state.parent.exists()


def test_damaged_state_of_other_projects_is_passed_over(world):
    state = marked_state(world.repo)
    world.write({"a/project.json": "[", "b/project.json": "[]", "c/runs/x/journal.jsonl": "{", "d": ""}, state.parent)
    assert Project(rename(world.repo)).state == state


def test_a_worktree_works_again_after_repair(world):
    root = worktree.create(Project(world.repo), "run").workdir
    project = Project(rename(world.repo))
    worktree.repair_git_link(project, root)
    assert world.git("status", "--porcelain", "--branch", cwd=root) == "## planexec/run\n"


def test_a_worktree_knows_its_moved_repository_before_repair(world):
    root = worktree.create(Project(world.repo), "run").workdir
    project = Project(rename(world.repo))
    state = project.state
    assert Project(root).main_root == project.root
    assert Project(root).shared_state == state


def test_a_worktree_of_a_moved_project_can_be_removed(world):
    root = worktree.create(Project(world.repo), "run").workdir
    project = Project(rename(world.repo))
    assert worktree.remove_if_merged(project, "planexec/run", root, run_files=(), check_artifacts=()) is None
    assert not root.exists()
