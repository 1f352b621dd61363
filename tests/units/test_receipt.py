"""What the receipt and the page list."""

import os

from planexec.errors import Status
from planexec.prompts import Templates
from planexec.results import AttemptSummary, Doubt, Result
from planexec.ui.console import out
from planexec.ui.page import render_page
from planexec.ui.receipt import facts, headline, show_full_receipt

LATIN_1_NAME = os.fsdecode(b"caf\xe9.txt")


def verified(**fields):
    return Result(run="a-run", status=Status.VERIFIED, **fields)


def file_names(count):
    return [f"{number}.txt" for number in range(count)]


def lines_labelled(wanted, result):
    return [text for label, text in facts(result) if label == wanted]


def test_every_denial_is_listed():
    denials = [f"Bash(rm {name})" for name in file_names(30)]
    assert lines_labelled("Denied", verified(denials=denials)) == denials


def test_a_long_list_of_untouched_files_says_how_many_more():
    lines = lines_labelled("Untouched", verified(untouched=file_names(15)))
    assert lines == [*file_names(12), "and 3 more"]


def test_untouched_files_that_just_fit_are_listed_whole():
    assert lines_labelled("Untouched", verified(untouched=file_names(12))) == file_names(12)


def test_a_long_list_of_changed_files_says_how_many_more():
    [line] = lines_labelled("Changed", verified(changed=file_names(13)))
    assert line.endswith("11.txt and 1 more")


def test_the_receipt_prints_a_name_that_is_not_utf_8(capsys):
    show_full_receipt(out, verified(changed=[LATIN_1_NAME]))
    assert "caf\ufffd.txt" in capsys.readouterr().out


def test_the_page_shows_a_name_that_is_not_utf_8():
    result = verified(changed=[LATIN_1_NAME])
    page = render_page(Templates(), result, chart=None, plan="", diff=f"+++ b/{LATIN_1_NAME}\n").decode()
    assert "<dd>caf\ufffd.txt</dd>" in page
    assert "+++ b/caf\ufffd.txt" in page


def test_a_follow_up_says_which_run_it_follows():
    assert lines_labelled("Follows", verified(parent="its-parent")) == ["its-parent"]


def test_each_step_counts_its_own_tries():
    attempts = [AttemptSummary("haiku", step=1), AttemptSummary("haiku", ("It failed.",), step=2)]
    assert lines_labelled("Step 2", verified(attempts=attempts)) == ["try 1, haiku: It failed."]


def test_a_refactoring_earns_no_doubt():
    doubts = [Doubt("nothing_fails", "no check fails without the change")]
    result = Result(status=Status.PASSED, doubts=doubts)
    assert lines_labelled("Doubt", result) == []
    assert "as in a refactoring" in headline(result)
