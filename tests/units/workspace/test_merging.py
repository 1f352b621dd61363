"""Undo and roll-backs, where the user has changed one of the run's files too."""

import stat
from pathlib import Path

import pytest
from stored_run import StoredRun, contents

from planexec.errors import Stop


def text(words):
    """Return a file with one word on each line."""
    return "".join(f"{word}\n" for word in words.split())


@pytest.fixture
def run(world):
    """A run that has turned `b` into `RUN`."""
    world.write({"app.txt": text("a b c d e")})
    started = StoredRun(world.repo)
    started.write("app.txt", text("a RUN c d e"))
    return started


def mode_of(file):
    return stat.S_IMODE(file.stat().st_mode)


def copies_in(folder):
    return [content.decode() for content, _ in contents(Path(folder)).values()]


MERGES = {
    "separate lines": ("a RUN c d MINE", "a b c d MINE"),
    "the next line": ("a RUN MINE d e", "a b MINE d e"),
    "the line before": ("MINE RUN c d e", "MINE b c d e"),
    "an insertion beside it": ("a MINE RUN MORE c d e", "a MINE b MORE c d e"),
    "a deletion beside it": ("a RUN d e", "a b d e"),
}


@pytest.mark.parametrize(("edited", "undone"), MERGES.values(), ids=MERGES)
def test_undo_keeps_the_users_lines(world, run, edited, undone):
    world.write({"app.txt": text(edited)})
    run.undo()
    assert world.read("app.txt") == text(undone)


@pytest.mark.parametrize("edited", ["a b c d MINE", "a b MINE c d e"])
def test_work_that_was_taken_back_by_hand_leaves_nothing_to_undo(world, run, edited):
    world.write({"app.txt": text(edited)})
    with pytest.raises(Stop, match="is not in the tree"):
        run.undo()
    assert world.read("app.txt") == text(edited)


def test_stashed_work_is_not_marked_undone(world):
    run = StoredRun(world.repo)
    run.write("app.txt", "fixed\n")
    world.git("stash")
    with pytest.raises(Stop, match="stashed"):
        run.undo()
    world.git("stash", "pop")
    assert not run.undo().is_present
    assert world.read("app.txt") == "broken\n"


def test_redo_does_not_add_its_lines_beside_the_users_own_version_of_them(world, run):
    run.write("app.txt", text("a RUN c DISCOUNT d e"))
    run.undo()
    world.write({"app.txt": text("a b c MY_DISCOUNT d e")})
    with pytest.raises(Stop, match="edited since"):
        run.undo()


def test_redo_keeps_what_the_user_wrote_after_the_undo(world, run):
    run.undo()
    world.write({"app.txt": text("a b MINE d e")})
    run.undo()
    assert world.read("app.txt") == text("a RUN MINE d e")


def test_line_ends_and_a_missing_last_one_survive_a_merge(world):
    world.write({"app.txt": b"a\r\nb\r\n\xe9"})
    run = StoredRun(world.repo)
    run.write("app.txt", b"RUN\r\nb\r\n\xe9")
    world.write({"app.txt": b"RUN\r\nMINE\r\n\xe9"})
    run.undo()
    assert (world.repo / "app.txt").read_bytes() == b"a\r\nMINE\r\n\xe9"


def test_the_diff_leaves_out_a_save_between_two_edits(world, run):
    world.write({"app.txt": text("a RUN MINE d e")})
    run.write("app.txt", text("a RUN MINE d MORE"))
    assert run.diff().endswith(" a\n-b\n+RUN\n MINE\n d\n-e\n+MORE\n")


def test_the_users_lines_come_back_after_the_executor_has_overwritten_them(world, run):
    world.write({"app.txt": text("a RUN c d MINE")})
    run.write("app.txt", text("REWRITTEN"))
    run.undo()
    assert world.read("app.txt") == text("a b c d MINE")


def test_an_edit_to_the_runs_lines_is_refused_and_nothing_changes(world, run):
    run.write("other.txt", "new")
    world.write({"app.txt": text("a MINE c d e")})
    before = contents(world.repo)
    with pytest.raises(Stop, match=r"edited since: app\.txt"):
        run.undo()
    assert contents(world.repo) == before


def test_force_takes_only_the_lines_in_conflict_and_keeps_a_copy(world, run):
    world.write({"app.txt": text("a MINE c d ALSO")})
    outcome = run.undo(force=True)
    assert world.read("app.txt") == text("a b c d ALSO")
    assert Path(outcome.copies, "app.txt").read_text() == text("a MINE c d ALSO")


def test_force_can_be_taken_back(world, run):
    world.write({"app.txt": text("a MINE c d e")})
    run.undo(force=True)
    run.undo()
    assert world.read("app.txt") == text("a MINE c d e")


def test_a_later_edit_by_the_run_does_not_hide_a_conflict(world, run):
    world.write({"app.txt": text("a MINE c d e")})
    run.write("app.txt", text("REWRITTEN"))
    with pytest.raises(Stop, match="edited since"):
        run.undo()

    outcome = run.undo(force=True)
    assert world.read("app.txt") == text("a b c d e")
    assert text("a MINE c d e") in copies_in(outcome.copies)


def test_lines_that_were_rolled_back_are_the_users_again(world, run):
    world.write({"app.txt": text("a RUN c d MINE")})
    run.workspace.roll_back(0)
    world.write({"app.txt": text("a ALSO c d MINE")})
    run.write("app.txt", text("a ALSO c RUN MINE"))
    run.undo()
    assert world.read("app.txt") == text("a ALSO c d MINE")


def test_a_roll_back_keeps_the_users_side_of_a_conflict(world, run):
    run.write("app.txt", text("a RUN c d MORE"))
    world.write({"app.txt": text("a MINE c d MORE")})
    run.workspace.roll_back(0)
    assert world.read("app.txt") == text("a MINE c d e")


def test_a_roll_back_keeps_and_lists_a_save_during_a_command(world):
    run = StoredRun(world.repo)
    with run.command():
        world.write({"notes.txt": "saved meanwhile\n"})
    run.workspace.roll_back(0)
    rollback = run.workspace.ledger.edits[-1]
    assert [change.path for change in rollback.changes] == ["notes.txt"]
    assert Path(rollback.copies, "notes.txt").read_text() == "saved meanwhile\n"


def test_undo_hands_over_a_save_during_a_command_that_the_run_then_overwrote(world):
    run = StoredRun(world.repo)
    with run.command():
        world.write({"app.txt": "saved meanwhile\n"})
    run.write("app.txt", "fixed\n")
    assert copies_in(run.undo().copies) == ["saved meanwhile\n"]


def test_a_plain_undo_makes_no_copies(run):
    assert run.undo().copies is None


def test_a_binary_file_that_both_changed_is_refused_until_forced(world):
    world.write({"logo.png": b"\0a\nb\nc\n"})
    run = StoredRun(world.repo)
    run.write("logo.png", b"\0RUN\nb\nc\n")
    world.write({"logo.png": b"\0RUN\nb\nMINE\n"})
    with pytest.raises(Stop, match=r"logo\.png"):
        run.undo()

    outcome = run.undo(force=True)
    assert (world.repo / "logo.png").read_bytes() == b"\0a\nb\nc\n"
    assert Path(outcome.copies, "logo.png").read_bytes() == b"\0RUN\nb\nMINE\n"


def test_a_new_file_that_the_user_added_to_is_not_removed(world, run):
    run.write("new.txt", text("RUN"))
    world.write({"new.txt": text("RUN MINE")})
    with pytest.raises(Stop, match=r"new\.txt"):
        run.undo()


def test_a_file_that_the_user_removed_is_not_brought_back_unasked(world, run):
    (world.repo / "app.txt").unlink()
    with pytest.raises(Stop, match=r"app\.txt"):
        run.undo()


def test_the_users_permissions_stay_when_the_runs_lines_go(world, run):
    (world.repo / "app.txt").chmod(0o600)
    run.undo()
    assert world.read("app.txt") == text("a b c d e")
    assert mode_of(world.repo / "app.txt") == 0o600


def test_the_users_lines_stay_when_the_runs_permissions_go(world):
    file = world.repo / "app.txt"
    file.chmod(0o644)
    run = StoredRun(world.repo)
    with run.command():
        file.chmod(0o755)
    world.write({"app.txt": "mine\n"})
    run.undo()
    assert world.read("app.txt") == "mine\n"
    assert mode_of(file) == 0o644


def test_undo_does_not_trample_what_was_put_in_its_way(world):
    run = StoredRun(world.repo)
    with run.command():
        (world.repo / "app.txt").unlink()
        world.write({"app.txt/a": "the run's"})
    world.write({"app.txt/b": "mine"})
    with pytest.raises(Stop, match=r"app\.txt/b"):
        run.undo(force=True)
    assert world.read("app.txt/a") == "the run's"


def test_undo_does_not_write_through_a_link_that_took_a_folders_place(world):
    world.write({"docs/notes.txt": "notes"})
    run = StoredRun(world.repo)
    with run.command():
        (world.repo / "docs/notes.txt").unlink()
        (world.repo / "docs").rmdir()
    (world.repo / "docs").symlink_to(world.home)
    with pytest.raises(Stop, match="in the way: docs"):
        run.undo()
    assert not (world.home / "notes.txt").exists()
