"""`handoff` with a plan on stdin, or with none."""

import os
import shlex
import shutil
from pathlib import Path

import pytest
from confining import unconfined
from terminal import Terminal
from world import BIN, CHECK, FIX, PASS, PLAN, fixer

from planexec.files import MAX_BYTES
from planexec.ui.plan_picker import latest_plans

needs_tmux = pytest.mark.skipif(not shutil.which("tmux"), reason="needs tmux")

FLAGS = ["--exec", "haiku", "--verify", CHECK]
HANDOFF = [str(BIN / "planexec"), "handoff", *FLAGS]
PICKER = "Execute which plan?"


def test_a_plan_on_stdin_is_executed_and_kept(world):
    world.script(haiku=[PASS, FIX])
    _, result = world.json("handoff", "-", *FLAGS, stdin=PLAN)
    assert result["status"] == "verified"
    assert Path(result["plan"]).read_text() == PLAN


def test_a_run_of_a_plan_on_stdin_can_be_resumed(world):
    world.script(haiku=fixer())
    _, stopped = world.json("handoff", "-", *FLAGS, "--budget", "0.000001", stdin=PLAN)
    assert stopped["status"] == "over_budget"
    _, resumed = world.json("resume", "--budget", "5")
    assert resumed["status"] == "verified"


@pytest.mark.parametrize(
    ("words", "stdin", "message"),
    [
        pytest.param(["-"], " \n", "The plan on stdin is empty.", id="empty"),
        pytest.param(["-"], "x" * (MAX_BYTES + 1), "The plan on stdin is larger than the limit", id="huge"),
        pytest.param(["-"], "a\0b", "The plan on stdin is binary", id="binary"),
        pytest.param(["-", "other.md"], PLAN, "A plan on stdin is handed off alone.", id="among others"),
        pytest.param([], PLAN, "No plan was given.", id="none, unattended"),
    ],
)
def test_bad_input_is_refused(world, words, stdin, message):
    exit_code, result = world.json("handoff", *words, stdin=stdin)
    assert exit_code == 2
    assert result["error"].startswith(message)


@needs_tmux
def test_questions_reach_the_terminal_after_a_plan_on_stdin(world):
    world.write({"plan.md": PLAN}, world.home)
    world.script(haiku=[PASS, unconfined("rm .env"), FIX])
    with Terminal(["sh", "-c", f"cat ~/plan.md | {shlex.join(HANDOFF)} -"]) as terminal:
        terminal.expect("[y]es")
        terminal.press("n")
        terminal.expect("[l]eave")
    assert world.read("app.txt") == "fixed\n"


@needs_tmux
def test_a_bare_handoff_offers_the_projects_plans_and_then_claude_codes(world):
    world.write({".planexec/plans/own.md": "# The project's own\n"})
    world.write({".claude/plans/merry-otter.md": PLAN}, world.home)
    world.script(haiku=[PASS, FIX])
    with Terminal(HANDOFF) as terminal:
        terminal.expect(PICKER)
        assert "1 The project's own" in terminal.screen
        terminal.press("2", "Enter")
        terminal.expect("[l]eave")
    assert world.latest.result().plan == str(world.home / ".claude/plans/merry-otter.md")


@needs_tmux
def test_choosing_no_plan_spends_nothing(world):
    world.write({".claude/plans/merry-otter.md": PLAN}, world.home)
    with Terminal(HANDOFF) as terminal:
        terminal.expect(PICKER)
        terminal.press("Enter")
        terminal.expect("exit=130")
    assert world.api.requests == []


def test_the_latest_plans_come_newest_first(tmp_path):
    for number in range(7):
        path = tmp_path / f"{number}.md"
        path.write_text(f"# Title {number}\n")
        os.utime(path, (number, number))
    assert [plan.path.stem for plan in latest_plans([tmp_path])] == ["6", "5", "4", "3", "2"]


def test_copies_and_unreadable_files_are_not_offered(world):
    world.write({"own/plan.md": PLAN, "other/copy.md": PLAN, "other/empty.md": "", "other/binary.md": b"\xff"})
    own = latest_plans([world.repo / "own"])
    assert latest_plans([world.repo / "other"], known=own) == []
