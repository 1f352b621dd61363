import os
import time

import pytest
from evidence_bench import Bench

from planexec.checks.tree_copy import EarlierOutput
from planexec.store.git import Git

FILES = {".gitignore": "node_modules/\nbuild/\n", "app.py": "old", "node_modules/a/index.js": "a", "build/app": "built"}


@pytest.fixture
def bench(tmp_path):
    made = Bench(tmp_path, FILES)
    made.edit({"app.py": "new", "package/added.py": "added"})
    return made


@pytest.fixture
def show(bench):
    """Return what shows the old code, or by default the new, and gives the copy's root."""
    copy = bench.copy()

    def show(*, old=False):
        sides = bench.sides(["app.py", "package/added.py"])
        return copy.show(sides, sides.original if old else {}).root

    return show


def test_the_copy_has_the_finished_packages_and_the_earlier_output(bench, show):
    bench.write({"node_modules/a/index.js": "upgraded", "build/app": "rebuilt", "build/new.d": ""})
    root = show(old=True)
    assert (root / "node_modules/a/index.js").read_text() == "upgraded"
    assert (os.listdir(root / "build"), (root / "build/app").read_text()) == (["app"], "built")


def test_output_that_is_kept_late_lacks_what_has_changed_since_the_work_began(bench, tmp_path):
    time.sleep(0.02)
    began_at = time.time()
    time.sleep(0.02)
    bench.write({"build/new.d": ""})
    output = EarlierOutput(bench.blobs, tmp_path / "late")
    output.keep(changed_before=began_at)
    assert os.listdir(output.files / "build") == ["app"]


def test_changes_are_taken_back_in_the_copy_alone(bench, show):
    root = show(old=True)
    assert (root / "app.py").read_text() == "old"
    assert not (root / "package").exists()
    assert (bench.root / "app.py").read_text() == "new"


def test_going_forward_keeps_what_was_built_and_the_new_code_is_later_but_not_in_the_future(show):
    built = show(old=True) / "build/app"
    built.write_text("from the old code")
    root = show()
    assert (root / "package/added.py").read_text() == "added"
    assert built.read_text() == "from the old code"
    assert built.stat().st_mtime_ns < (root / "app.py").stat().st_mtime_ns <= time.time_ns()


def test_going_back_starts_afresh(show):
    (show() / "build/app").write_text("from the new code")
    assert (show(old=True) / "build/app").read_text() == "built"


def test_a_file_that_was_put_back_goes_again(bench, show):
    bench.edit({".gitignore": None})
    show(old=True)
    assert not (show() / ".gitignore").exists()


def test_a_link_into_the_working_tree_leads_into_the_copy(bench, show):
    (bench.root / "link").symlink_to(bench.root / "app.py")
    (show() / "link").write_text("spoilt")
    assert (bench.root / "app.py").read_text() == "new"


def test_git_works_in_the_copy_and_leaves_the_users_repository_alone(bench, show):
    bench.git.run("tag", "v1")
    head = bench.git.head()
    git = Git(show(), "-c", "user.name=A", "-c", "user.email=a@example.com")
    assert git.text("describe", "--tags") == "v1"
    assert git.uncommitted() == bench.git.uncommitted()
    git.run("commit", "-qam", "From a check")
    assert bench.git.head() == head
    assert git.text("remote") == ""


def test_what_a_kill_left_is_deleted_by_the_next_use(bench, show):
    left = show() / "left"
    left.touch()
    bench.copy().show(bench.sides([]), {})
    assert not left.exists()


def test_a_folder_without_git_is_copied_whole(tmp_path):
    bench = Bench(tmp_path, FILES, is_git=False)
    bench.edit({"app.py": "new"})
    root = bench.copy().show(bench.sides([]), {}).root
    assert [(root / name).read_text() for name in FILES] == [FILES[".gitignore"], "new", "a", "built"]
