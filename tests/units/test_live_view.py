"""What the log, the status line and the approval prompt print."""

import io
import time

import anyio
import pytest
from journals import journal_of, status_after
from rich.console import Console

from planexec import events
from planexec.ui.console import say, say_labelled
from planexec.ui.live import LiveView
from planexec.ui.terminal_user import show_plan_changes
from planexec.ui.wording import step_title

NOON = time.mktime((2027, 3, 1, 12, 0, 0, 0, 0, -1))


@pytest.fixture
def at_noon(monkeypatch):
    monkeypatch.setattr(time, "time", lambda: NOON)


def test_a_wait_is_one_line_in_the_log(capsys):
    journal_of(events.WaitingForLimit(NOON), view=LiveView())
    [line] = capsys.readouterr().err.splitlines()
    assert line.endswith("12:00, and spending nothing")


def test_the_status_line_counts_a_wait_down(at_noon):
    assert "limit lifts in 1:01:05" in status_after(events.WaitingForLimit(NOON + 3665))


def test_the_countdown_goes_when_the_time_is_up(at_noon):
    assert "limit" not in status_after(events.WaitingForLimit(NOON))


def test_the_countdown_goes_when_the_run_carries_on(at_noon):
    assert "limit" not in status_after(events.WaitingForLimit(NOON + 60), events.PhaseBegan("execute", "haiku"))


@pytest.mark.parametrize(
    ("tool", "detail", "line"),
    [
        ("mcp__planexec__report", "", "  Report on a step\n"),
        ("mcp__github__get_issue", "", "  github: get issue\n"),
        ("Read", "my__file.py", "  Read my__file.py\n"),
    ],
)
def test_tools_are_logged_in_plain_words(capsys, tool, detail, line):
    journal_of(events.ToolUsed(tool, detail), view=LiveView())
    assert capsys.readouterr().err == line


def test_a_diff_of_plans_keeps_its_marks_apart_from_bullets(capsys):
    show_plan_changes("plan.md", "# Plan\n- old\n---", "# Plan\n- new\n---")
    assert capsys.readouterr().err.splitlines()[1:-1] == ["  # Plan", "- - old", "+ - new", "  ---"]


def labelled_on_a_terminal(value):
    console = Console(file=io.StringIO(), width=24, height=24, force_terminal=True, color_system=None)
    say_labelled(console, "Label", value)
    return [line.rstrip() for line in console.file.getvalue().splitlines()]


def test_a_long_fact_wraps_under_its_value():
    assert labelled_on_a_terminal("one two three four") == ["Label     one two three", "          four"]


def test_a_long_path_stays_whole_beside_its_label():
    assert labelled_on_a_terminal("/a/very/long/path/to/a/file") == ["Label     /a/very/long/path/to/a/file"]


@pytest.mark.parametrize(
    ("message", "lines"),
    [
        ("  Note: one two three four", ["  Note: one two three", "  four"]),
        ("- one two three four five", ["- one two three four", "  five"]),
        ("12. one two three four five\nsix", ["12. one two three four", "    five", "six"]),
    ],
)
def test_a_line_wraps_under_its_own_text(message, lines):
    console = Console(file=io.StringIO(), width=24, height=24, force_terminal=True, color_system=None)
    say(console, message)
    assert [line.rstrip() for line in console.file.getvalue().splitlines()] == lines


def test_the_log_waits_until_a_prompt_is_answered(capsys):
    view = LiveView()

    async def printed_during_a_prompt():
        async with view.paused():
            journal_of(events.ToolUsed("Read", "app.py"), view=view)
            return capsys.readouterr().err

    assert anyio.run(printed_during_a_prompt) == ""
    assert capsys.readouterr().err == "  Read app.py\n"


@pytest.mark.parametrize(("title", "shown"), [("2. Test it", "Test it"), ("2.1 Test it", "2.1 Test it")])
def test_a_title_does_not_repeat_its_steps_number(title, shown):
    assert step_title(2, title) == shown
