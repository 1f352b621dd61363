from stored_run import StoredRun

from planexec.workspace.diff import count_changed_lines


def test_changed_lines_that_look_like_a_header_are_counted(world):
    world.write({"a.sql": "-- comment\nselect 1;\n", "b.c": "int i;\n"})
    run = StoredRun(world.repo)
    run.write("a.sql", "select 1;\n")
    run.write("b.c", "int i;\n++ i;\n")
    assert count_changed_lines(run.diff()) == 2
