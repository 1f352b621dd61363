import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from world import ROOT

from planexec import events
from planexec.errors import Invalid
from planexec.store.journal import Journal
from planexec.store.runs import RunFolder

JOURNAL = (ROOT / "tests/units/journal-v1.jsonl").read_bytes()
FIRST_LINE = JOURNAL.index(b"\n")


def folder_with(tmp_path, content):
    folder = RunFolder(tmp_path)
    folder.journal.write_bytes(content)
    return folder


def test_every_line_of_a_format_1_journal_is_read(tmp_path):
    folder = folder_with(tmp_path, JOURNAL)
    assert len(list(folder.stored_events())) == JOURNAL.count(b"\n")


def test_a_format_1_journal_adds_up_to_the_receipt_that_it_ended_with(tmp_path):
    folder = folder_with(tmp_path, JOURNAL)
    assert folder.result().status == "verified"
    assert Journal(folder).result == folder.result()


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(cut=st.integers(FIRST_LINE, len(JOURNAL)))
def test_a_journal_cut_at_any_byte_opens_and_can_be_continued(tmp_path, cut):
    folder = folder_with(tmp_path, JOURNAL[:cut])
    whole_lines = JOURNAL[: cut + 1].count(b"\n")
    folder.append(events.StepDone(7))
    assert len(list(folder.stored_events())) == whole_lines + 1
    assert 7 in folder.result().steps_done


def test_a_journal_cut_in_its_first_line_is_refused_clearly(tmp_path):
    with pytest.raises(Invalid, match="before it began"):
        Journal(folder_with(tmp_path, JOURNAL[: FIRST_LINE - 1]))


def test_a_later_format_is_refused_clearly(tmp_path):
    later = JOURNAL.replace(b'"format":1', b'"format":%d' % (events.FORMAT + 1))
    with pytest.raises(Invalid, match="Upgrade"):
        Journal(folder_with(tmp_path, later))


def test_a_file_name_that_is_not_utf8_comes_back_as_it_was(tmp_path):
    folder = folder_with(tmp_path, JOURNAL)
    event = events.ChecksLeft(("caf\udce9.txt",))
    folder.append(event)
    assert list(folder.events())[-1] == event
