"""What a new worktree holds."""

import shutil
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest
from trees import BRANCH, add_submodule, contents, install_failing_hooks, make_worktree, shell
from world import ODD_NAME

from planexec.errors import Invalid
from planexec.project import Project
from planexec.workspace import whole_copy, worktree


def test_a_repository_without_a_commit_is_refused(world):
    world.git("checkout", "-q", "--orphan", "empty")
    with pytest.raises(Invalid, match="with a commit"):
        worktree.require_commit(Project(world.repo))


def test_another_users_repository_is_not_said_to_have_no_commit(world, monkeypatch):
    monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
    with pytest.raises(Invalid, match=f"another user owns it.*safe.directory {world.repo}"):
        worktree.require_commit(Project(world.repo))


def test_uncommitted_files_are_carried(world):
    world.write({"gone.txt": "old"})
    world.commit()
    (world.repo / "gone.txt").unlink()
    world.write({"app.txt": "mine", ODD_NAME: "new"})
    created = worktree.create(Project(world.repo), "run")

    assert created.branch == BRANCH
    assert sorted(created.carried) == ["app.txt", ODD_NAME, "gone.txt"]
    assert world.git("status", "--porcelain", cwd=created.workdir) == world.git("status", "--porcelain")
    assert created.ignored == [".env"]


def test_a_change_that_the_user_has_hidden_from_git_is_not_carried(world):
    world.git("update-index", "--skip-worktree", "app.txt")
    world.write({"app.txt": "local"})
    assert (make_worktree(world) / "app.txt").read_text() == "broken\n"


def test_files_folders_and_links_that_swapped_places_are_carried(world):
    shell("mkdir folder linked && touch folder/a linked/a file && ln -s ../home link", world.repo)
    world.commit()
    shell("rm -r folder linked file link && mkdir file link && touch folder file/a link/a", world.repo)
    shell("ln -s file linked", world.repo)
    root = make_worktree(world)

    assert world.git("status", "--porcelain", cwd=root) == world.git("status", "--porcelain")
    assert not (world.home / "a").exists()


def test_the_workdir_is_the_same_subfolder(world):
    (world.repo / "empty").mkdir()
    project = Project(world.repo / "empty")
    assert worktree.create(project, "run").workdir == project.state / "worktrees/run/empty"


def test_folders_that_others_could_read_become_private(world):
    state = Project(world.repo).state
    (state / "worktrees").mkdir(parents=True)
    shell("chmod 755 . worktrees", state)
    make_worktree(world)
    assert [stat.S_IMODE(folder.stat().st_mode) for folder in (state, state / "worktrees")] == [0o700, 0o700]


def test_no_hook_runs(world):
    log = install_failing_hooks(world)
    make_worktree(world)
    assert not log.exists()


def test_several_can_be_made_at_once(world):
    with ThreadPoolExecutor(4) as pool:
        made = list(pool.map(lambda run: worktree.create(Project(world.repo), run), "abcd"))
    assert [(created.workdir / "app.txt").read_text() for created in made] == ["broken\n"] * 4


@pytest.mark.parametrize(
    "damage",
    [
        "touch $record/index.lock $record/locked $repo/.git/refs/heads/planexec/run.lock",
        "rm .git $record/gitdir",
        "rm -r $record",
        "rm -r $PWD",
        "echo > app.txt; mkdir node_modules; echo > node_modules/a.js",
    ],
)
def test_a_half_made_worktree_is_made_again(world, monkeypatch, damage):
    world.write({".git/info/exclude": "node_modules\n", "node_modules/a.js": "whole"})
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(whole_copy, "copy_the_rest", interrupt)
        make_worktree(world)
    root = Project(world.repo).state / "worktrees/run"
    shell(damage, root, repo=str(world.repo), record=str(world.repo / ".git/worktrees/run"))

    assert make_worktree(world) == root
    assert world.git("status", "--porcelain", "--branch", cwd=root) == f"## {BRANCH}\n"
    assert (root / "node_modules/a.js").read_text() == "whole"


def interrupt(*_):
    raise KeyboardInterrupt


def test_a_complete_worktree_is_left_as_it_is(world):
    root = make_worktree(world)
    world.write({"app.txt": "work"}, root)
    make_worktree(world)
    assert (root / "app.txt").read_text() == "work"


def test_a_branch_with_work_survives_making_its_worktree_again(world):
    root = make_worktree(world)
    world.write({"app.txt": "work"}, root)
    world.git("commit", "-qam", "Work", cwd=root)
    shutil.rmtree(root)
    make_worktree(world)
    assert (root / "app.txt").read_text() == "work"


def test_a_submodule_comes_as_the_user_has_it(world):
    vendor = add_submodule(world)
    world.write({"lib.txt": "not pushed\n"}, vendor)
    world.git("commit", "-qam", "Two", cwd=vendor)
    world.write({"draft.txt": "not committed", "node_modules/a.js": ""}, vendor)
    created = worktree.create(Project(world.repo), "run")

    copy = created.workdir / "vendor"
    assert created.carried == []
    assert world.git("log", cwd=copy) == world.git("log", cwd=vendor)
    assert world.git("status", "--porcelain", "--ignored", cwd=copy) == "?? draft.txt\n!! node_modules/\n"


def test_a_submodule_inside_a_submodule_comes_too(world):
    add_submodule(world, "inner", into=add_submodule(world))
    world.commit()
    root = make_worktree(world)
    assert (root / "vendor/inner/lib.txt").read_text() == "one\n"
    assert world.git("status", "--porcelain", cwd=root) == ""


def test_work_in_a_submodule_leaves_the_users_alone(world):
    add_submodule(world)
    root = make_worktree(world)
    before = contents(world.repo)
    world.write({"lib.txt": "changed"}, root / "vendor")
    world.git("commit", "-qam", "Change", cwd=root / "vendor")
    assert contents(world.repo) == before


def test_a_submodule_that_is_not_initialised_stays_empty(world):
    add_submodule(world)
    world.git("submodule", "deinit", "-q", "vendor")
    assert list((make_worktree(world) / "vendor").iterdir()) == []
