"""How much of a diff the page gets."""

import pytest
from stored_run import StoredRun

from planexec.store.journal import Journal
from planexec.workspace import diff
from planexec.workspace.workspace import changes_to_show


@pytest.fixture
def run(world):
    return StoredRun(world.repo)


def shown(run):
    return diff.make_excerpt(run.workspace.blobs, changes_to_show(Journal(run.folder)))


def test_a_small_diff_is_whole(run):
    run.write("app.txt", "fixed\n")
    assert shown(run) == (run.diff(), False, [])


def test_a_long_file_does_not_crowd_out_the_next(run):
    run.write("a.txt", "line\n" * 30_000)
    run.write("z.txt", "the last\n")
    assert shown(run).diff.endswith("+the last\n")
    assert shown(run).is_cut


def test_a_long_line_is_shortened(run):
    run.write("bundle.js", "x" * 100_000)
    assert len(shown(run).diff) < 2 * diff.LONGEST_LINE


def test_many_files_are_cut_off(run):
    for number in range(12):
        run.write(f"{number}.txt", "line\n" * 1_900)
    assert shown(run).diff.count("\n") == diff.MOST_LINES


def test_a_huge_file_is_only_named(run):
    run.write("data.csv", "x" * (diff.LARGEST_FILE + 1))
    assert shown(run) == ("", True, ["data.csv"])
