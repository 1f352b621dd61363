"""Removing a worktree without losing work."""

import shutil

from trees import BRANCH, add_submodule, install_failing_hooks, make_worktree
from world import ODD_NAME, needs_any_name

from planexec.project import Project
from planexec.workspace import branch, worktree


def remove(world, root, run_files=(), check_artifacts=()):
    project = Project(world.repo)
    return worktree.remove_if_merged(project, BRANCH, root, run_files=run_files, check_artifacts=check_artifacts)


def worktree_with_a_commit(world):
    root = make_worktree(world)
    world.write({"app.txt": "fixed\n"}, root)
    branch.commit(root, ["app.txt"], "Fix", branch=BRANCH)
    return root


def test_merged_work_is_removed_without_a_trace(world):
    root = worktree_with_a_commit(world)
    world.git("merge", "-q", BRANCH)
    world.write({"app.txt": "edited since"})
    log = install_failing_hooks(world)

    assert remove(world, root, run_files=["app.txt"]) is None
    assert not log.exists()
    assert list(root.parent.iterdir()) == []
    assert BRANCH not in world.git("worktree", "list") + world.git("branch")


def test_an_unmerged_branch_is_kept(world):
    assert remove(world, worktree_with_a_commit(world)) == f"{BRANCH} holds work that is not merged"


def test_a_commit_off_the_branch_is_kept(world):
    root = make_worktree(world)
    world.git("checkout", "-q", "--detach", cwd=root)
    world.git("commit", "-q", "--allow-empty", "-m", "Stray", cwd=root)
    assert "not merged" in remove(world, root)


@needs_any_name
def test_an_uncommitted_file_is_kept_and_named(world):
    root = make_worktree(world)
    world.write({ODD_NAME: ""}, root)
    assert remove(world, root) == "its worktree holds the only copy of caf\ufffd.txt"


def test_the_users_own_changes_and_what_checks_wrote_do_not_keep_it(world):
    world.write({"draft.txt": "mine"})
    (world.repo / "app.txt").unlink()
    (world.repo / "link").symlink_to("nowhere")
    root = make_worktree(world)
    world.write({"report.xml": "", "__pycache__/a.pyc": "", "build/out": ""}, root)
    assert remove(world, root, check_artifacts=["report.xml"]) is None


def test_an_ignored_file_that_the_run_made_is_kept_and_named(world):
    root = make_worktree(world)
    world.write({"build/made.py": "work", ".env": "SECRET=2\n"}, root)
    reason = remove(world, root, run_files=["build/made.py", ".env", "deleted"], check_artifacts=[".env"])
    assert reason == "its worktree holds the only copy of .env, build/made.py"
    assert (root / "build/made.py").exists()


def test_an_ignored_file_that_the_user_has_too_does_not_keep_it(world):
    root = make_worktree(world)
    world.write({".env": world.read(".env")}, root)
    assert remove(world, root, run_files=[".env"]) is None


def test_a_folder_deleted_by_hand_is_forgotten_but_the_users_missing_one_is_not(world):
    root = make_worktree(world)
    world.git("worktree", "add", "-q", "../unmounted")
    shutil.rmtree(world.repo.parent / "unmounted")
    shutil.rmtree(root)
    assert remove(world, root, run_files=["app.txt"]) is None
    assert [record.name for record in (world.repo / ".git/worktrees").iterdir()] == ["unmounted"]


def test_a_folder_that_git_has_forgotten_is_kept(world):
    root = make_worktree(world)
    shutil.rmtree(world.repo / ".git/worktrees")
    assert "no longer knows" in remove(world, root)


def test_a_locked_worktree_is_kept(world):
    root = make_worktree(world)
    world.git("worktree", "lock", str(root))
    assert "locked" in remove(world, root)


def test_a_branch_that_the_user_is_on_is_kept(world):
    root = make_worktree(world)
    world.git("checkout", "-q", "--detach", cwd=root)
    world.git("checkout", "-q", BRANCH)
    assert remove(world, root) == f"{BRANCH} is checked out in {world.repo}"


def test_a_submodule_as_the_user_has_it_does_not_keep_it(world):
    world.write({"lib.txt": "mine"}, add_submodule(world))
    assert remove(world, make_worktree(world)) is None
    assert world.read("vendor/lib.txt") == "mine"


def test_a_change_in_a_submodule_is_kept(world):
    add_submodule(world)
    root = make_worktree(world)
    world.write({"vendor/lib.txt": "work"}, root)
    assert remove(world, root) == "its worktree holds the only copy of vendor/lib.txt"


def test_a_commit_in_a_submodule_is_kept(world):
    add_submodule(world)
    root = make_worktree(world)
    world.git("commit", "-q", "--allow-empty", "-m", "Work", cwd=root / "vendor")
    assert "commits in the submodule vendor" in remove(world, root)
