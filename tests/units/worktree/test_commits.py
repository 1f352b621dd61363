"""Committing a run's work."""

import pytest
from trees import BRANCH, add_submodule, install_failing_hooks, make_worktree, shell
from world import ODD_NAME

from planexec.store.git import Git
from planexec.workspace import branch


@pytest.fixture
def root(world):
    made = make_worktree(world)
    world.write({"app.txt": "fixed\n"}, made)
    return made


def commit(root, *paths, **options):
    branch.commit(root, paths, "Fix the app\n", branch=BRANCH, **options)


def on_branch(world):
    return Git(world.repo).paths("diff", "-z", "--name-only", "--no-renames", "HEAD", BRANCH)


def test_added_changed_deleted_and_ignored_files_are_committed(world, root):
    world.write({ODD_NAME: "", "build/made.py": "", ":(odd)*": ""}, root)
    (root / ".gitignore").unlink()
    paths = [".gitignore", ":(odd)*", "app.txt", "build/made.py", ODD_NAME]
    commit(root, *paths, "never-there")
    assert on_branch(world) == paths
    assert world.git("status", "--porcelain", cwd=root) == "?? .env\n"


def test_what_else_is_staged_stays_out(world, root):
    world.write({"prod.env": "secret"}, root)
    world.git("add", "-A", cwd=root)
    commit(root, "app.txt")
    assert on_branch(world) == ["app.txt"]


def test_a_file_that_became_a_folder_is_committed(world, root):
    shell("rm app.txt && mkdir app.txt && touch app.txt/part", root)
    commit(root, "app.txt/part", "app.txt")
    assert Git(root).tracked() == {".gitignore", "app.txt/part"}


def test_no_change_makes_no_commit(world, root):
    commit(root, ".gitignore")
    assert world.git("rev-list", "--count", f"HEAD..{BRANCH}") == "0\n"


def test_an_empty_commit_can_be_asked_for(world, root):
    commit(root, allow_empty=True)
    assert world.git("log", "--format=%s", f"HEAD..{BRANCH}") == "Fix the app\n"


def test_no_hook_runs(world, root):
    log = install_failing_hooks(world)
    commit(root, "app.txt")
    assert not log.exists()
    assert on_branch(world) == ["app.txt"]


def test_a_locked_signing_key_does_not_matter(world, root):
    world.git("config", "commit.gpgSign", "true")
    world.git("config", "gpg.program", "false")
    commit(root, "app.txt")
    assert on_branch(world) == ["app.txt"]


def test_without_an_identity_planexec_is_the_author(world, root):
    world.git("config", "user.useConfigOnly", "true")
    commit(root, "app.txt")
    assert world.git("log", "-1", "--format=%an %cn", BRANCH) == "planexec planexec\n"


def test_the_users_identity_is_used(world, root):
    world.git("config", "user.name", "User")
    world.git("config", "user.email", "user@localhost")
    commit(root, "app.txt")
    assert world.git("log", "-1", "--format=%an %cn", BRANCH) == "User User\n"


def test_a_stale_index_lock_does_not_matter(world, root):
    (world.repo / ".git/worktrees/run/index.lock").touch()
    commit(root, "app.txt")
    assert on_branch(world) == ["app.txt"]


@pytest.mark.parametrize("move", ["status", "checkout --detach", "checkout -b other", "branch -m renamed"])
def test_the_branch_gets_the_work_whatever_the_executor_did_with_git(world, root, move):
    world.git(*move.split(), cwd=root)
    world.git("commit", "-qam", "By the executor", cwd=root)
    world.write({"more.txt": ""}, root)
    commit(root, "app.txt", "more.txt")
    assert on_branch(world) == ["app.txt", "more.txt"]
    assert world.git("status", "--porcelain", "--branch", cwd=root) == f"## {BRANCH}\n"


def test_a_submodules_files_are_never_committed(world):
    add_submodule(world)
    root = make_worktree(world)
    world.write({"vendor/lib.txt": "changed", "app.txt": "fixed"}, root)
    commit(root, "vendor", "vendor/lib.txt", "app.txt")
    assert on_branch(world) == ["app.txt"]
