from stored_run import StoredRun

from planexec.changes import LineCount
from planexec.workspace.diff import count_lines


def test_changed_lines_that_look_like_a_header_are_counted(world):
    world.write({"a.sql": "-- comment\nselect 1;\n", "src/b.c": "int i;\n"})
    run = StoredRun(world.repo)
    run.write("a.sql", "select 1;\n")
    run.write("src/b.c", "int i;\n++ i;\n")
    counts = count_lines(run.workspace.blobs, run.workspace.all_changes())
    assert counts == {"a.sql": LineCount(0, 1), "src/b.c": LineCount(1, 0)}
