import os

import pytest
from evidence_bench import Bench

from planexec.evidence.tree_copy import TreeCopy
from planexec.store.git import Git

FILES = {".gitignore": "node_modules/\nbuild/\n", "app.py": "old", "node_modules/a/index.js": "a", "build/app": "built"}


@pytest.fixture
def bench(tmp_path):
    made = Bench(tmp_path, FILES)
    made.edit({"app.py": "new", "package/added.py": "added"})
    return made


@pytest.fixture
def copy(bench):
    return TreeCopy(bench.blobs, bench.scratch)


def test_the_copy_has_the_dependencies_and_no_build_output(copy):
    root = copy.show({}).root
    assert (root / "node_modules/a/index.js").read_text() == "a"
    assert not (root / "build").exists()


def test_changes_are_taken_back_in_the_copy_alone(bench, copy):
    root = copy.show(bench.originals).root
    assert (root / "app.py").read_text() == "old"
    assert not (root / "package").exists()
    assert (bench.root / "app.py").read_text() == "new"


def test_the_next_tree_has_the_changes_again(bench, copy):
    copy.show(bench.originals)
    root = copy.show({}).root
    assert (root / "app.py").read_text() == "new"
    assert (root / "package/added.py").read_text() == "added"


def test_a_file_that_was_put_back_goes_again(bench, copy):
    bench.edit({".gitignore": None})
    copy.show(bench.originals)
    assert not (copy.show({}).root / ".gitignore").exists()


@pytest.mark.parametrize("path", ["app.py", "node_modules/a/index.js"])
def test_a_file_that_a_check_overwrote_is_restored(bench, copy, path):
    (copy.show({}).root / path).write_text("spoilt")
    assert (copy.show({}).root / path).read_text() == (bench.root / path).read_text()


def test_what_a_check_built_does_not_reach_the_next_tree(bench, copy):
    root = copy.show({}).root
    (root / "build").mkdir()
    (root / "build/app").write_text("stale")
    assert not (copy.show(bench.originals).root / "build").exists()


def test_a_restored_file_is_newer_than_its_original(bench, copy):
    os.utime(bench.root / "app.py", (1, 1))
    copy.show(bench.originals)
    assert (copy.show({}).root / "app.py").stat().st_mtime > 1


def test_a_link_into_the_working_tree_leads_into_the_copy(bench, copy):
    (bench.root / "link").symlink_to(bench.root / "app.py")
    (copy.show({}).root / "link").write_text("spoilt")
    assert (bench.root / "app.py").read_text() == "new"


def test_git_works_in_the_copy_and_leaves_the_users_repository_alone(bench, copy):
    bench.git.run("tag", "v1")
    head = bench.git.head()
    git = Git(copy.show({}).root, "-c", "user.name=A", "-c", "user.email=a@example.com")
    assert git.text("describe", "--tags") == "v1"
    assert git.uncommitted() == bench.git.uncommitted()
    git.run("commit", "-qam", "From a check")
    assert bench.git.head() == head
    assert git.text("remote") == ""


def test_what_a_kill_left_is_deleted_by_the_next_use(bench, copy):
    left = copy.show({}).root / "left"
    left.touch()
    TreeCopy(bench.blobs, bench.scratch).show({})
    assert not left.exists()


def test_a_folder_without_git_is_copied_whole(tmp_path):
    bench = Bench(tmp_path, FILES, is_git=False)
    assert (TreeCopy(bench.blobs, bench.scratch).show({}).root / "app.py").read_text() == "old"
