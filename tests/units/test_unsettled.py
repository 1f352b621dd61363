import json

import pytest

from planexec.project import user_state_dir
from planexec.store import unsettled
from planexec.store.unsettled import Unsettled
from planexec.workflow.lost_spending import recover_for_killed_runs

MARK = {"session": "a", "run_folder": "/nowhere", "phase": "plan", "since": 0, "counted": {}}


@pytest.fixture
def marks():
    folder = user_state_dir() / "unsettled"
    folder.mkdir(parents=True)
    return folder


@pytest.mark.parametrize("content", [b"", b'{"sess', b"\xff\0", json.dumps(MARK | {"counted": {"opus": 1}}).encode()])
def test_a_damaged_mark_is_passed_over(marks, content):
    (marks / "a.json").write_bytes(content)

    assert unsettled.find_all() == []


def test_a_mark_that_cannot_be_read_hides_no_other(marks):
    (marks / "unreadable.json").mkdir()
    mark = Unsettled(**MARK)
    mark.save()

    assert unsettled.find_all() == [mark]


def test_nothing_fails_where_marks_cannot_be_kept(marks):
    marks.rmdir()
    marks.touch()
    Unsettled(**MARK).save()
    unsettled.clear("a")

    assert unsettled.find_all() == []


def test_a_killed_run_whose_folder_cannot_be_written_keeps_its_mark(tmp_path):
    (tmp_path / "journal.jsonl").touch()
    (tmp_path / "lock").mkdir()
    mark = Unsettled(**MARK | {"run_folder": str(tmp_path)})
    mark.save()
    recover_for_killed_runs()

    assert unsettled.find_all() == [mark]
