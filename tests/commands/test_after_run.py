"""The menu after a run, and the commands that take its place."""

import os
import select
import shlex
import shutil
import signal
import subprocess

import anyio
import pytest
from terminal import Terminal
from world import BIN, CHECK, FIX, PASS, PLAN, WRONG, step, wait_for

from planexec.cli import after_run

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not shutil.which("tmux"), reason="needs tmux")]

MENU = "[l]eave"


@pytest.fixture
def handoff(world):
    """The words of a handoff that succeeds."""
    world.write({"plan.md": PLAN}, world.home)
    world.script(haiku=[PASS, FIX])
    plan = str(world.home / "plan.md")
    return [str(BIN / "planexec"), "handoff", plan, "--exec", "haiku", "--verify", CHECK]


@pytest.fixture
def failing_handoff(world, handoff):
    world.script(haiku=[PASS, WRONG])
    return [*handoff, "--retries", "0", "--escalate", ""]


def test_undo_takes_the_run_back_and_leaves(world, handoff):
    with Terminal(handoff) as terminal:
        terminal.expect("[d]iff  [f]ollow up  [c]ommit  [u]ndo  [l]eave")
        terminal.press("u")
        terminal.expect("exit=0")
    assert world.read("app.txt") == "broken\n"


def test_keys_typed_during_the_run_do_nothing(world, handoff):
    with Terminal(handoff) as terminal:
        terminal.expect("Models")
        terminal.press("u")
        terminal.expect(MENU)
        terminal.press("l")
        terminal.expect("exit=0")
    assert world.read("app.txt") == "fixed\n"


def test_the_diff_goes_to_the_users_pager(world, handoff, monkeypatch):
    monkeypatch.setenv("PAGER", "sed s/^/paged:/")
    with Terminal(handoff) as terminal:
        terminal.expect(MENU)
        terminal.press("d")
        terminal.expect(MENU, times=2)
        assert "paged:+fixed" in terminal.screen


def test_a_worktree_run_can_be_applied_and_then_committed(world, handoff):
    with Terminal([*handoff, "--worktree"]) as terminal:
        terminal.expect("[d]iff  [f]ollow up  [a]pply  [l]eave")
        terminal.press("a")
        terminal.expect("[c]ommit")
    assert world.read("app.txt") == "fixed\n"


def follow_up(world, terminal):
    """Add a file by way of the menu, and wait for the menu to come again."""
    terminal.expect(MENU)
    world.script(haiku=[step(1, "more.txt", "more\n")])
    terminal.press("f")
    terminal.expect("What else?")
    terminal.press("Add more", "Enter")
    terminal.expect(MENU, times=2)


def test_undoing_a_follow_up_goes_back_to_the_run_before(world, handoff):
    with Terminal(handoff) as terminal:
        follow_up(world, terminal)
        terminal.press("u")
        terminal.expect(MENU, times=3)
        assert "Back at run" in terminal.screen
    assert world.git("status", "--porcelain") == " M app.txt\n"


def test_apply_brings_a_worktree_run_with_its_follow_up(world, handoff):
    with Terminal([*handoff, "--worktree"]) as terminal:
        follow_up(world, terminal)
        terminal.press("a")
        terminal.expect("[c]ommit")
    assert world.git("status", "--porcelain") == " M app.txt\n?? more.txt\n"


def test_a_refusal_leads_back_to_the_menu(world, handoff):
    with Terminal(handoff) as terminal:
        terminal.expect(MENU)
        world.write({"app.txt": "mine\n"})
        terminal.press("u")
        terminal.expect(MENU, times=2)
        assert "Nothing was restored" in terminal.screen


@pytest.mark.parametrize("key", ["C-c", "C-d"])
def test_leaving_a_failed_run_keeps_its_exit_code(world, failing_handoff, key):
    with Terminal(failing_handoff) as terminal:
        terminal.expect("[d]iff  [u]ndo  [l]eave")
        terminal.press(key)
        terminal.expect("exit=1\n")
        assert "planexec resume" in terminal.screen


def test_closing_the_terminal_keeps_the_exit_code(handoff):
    ours, theirs = os.openpty()
    process = subprocess.Popen(handoff, preexec_fn=lambda: os.login_tty(theirs))
    screen = bytearray()

    def shows_menu():
        while select.select([ours], [], [], 0)[0]:
            screen.extend(os.read(ours, 4096))
        return b"eave" in screen

    try:
        wait_for(shows_menu)
    finally:
        os.close(theirs)
        os.close(ours)
    assert process.wait(30) == 0


def test_a_hang_up_cancels_the_question_and_does_not_break_into_the_event_loop(world, monkeypatch):
    reached = []

    async def choose_while_the_terminal_closes(*_):
        signal.raise_signal(signal.SIGHUP)
        reached.append("the next await")
        await anyio.sleep(30)
        reached.append("the end")

    world.script()
    menu = after_run.Menu(world.run(), follow=None)
    monkeypatch.setattr(after_run, "choose", choose_while_the_terminal_closes)
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    handler = signal.getsignal(signal.SIGHUP)
    try:
        assert menu.run() == 0
    finally:
        signal.signal(signal.SIGHUP, handler)
    assert reached == ["the next await"]


@pytest.mark.parametrize("ending", ["--yes", "--json", "| cat"])
def test_there_is_no_menu_for_a_script(world, handoff, ending):
    with Terminal(["sh", "-c", f"{shlex.join(handoff)} {ending}"]) as terminal:
        terminal.expect("exit=0")
        assert MENU not in terminal.screen


def test_without_a_terminal_the_receipt_ends_with_commands_that_work(world, handoff):
    last_line = world.cli(*handoff[1:]).stdout.splitlines()[-1]
    _, *words = last_line.split()
    assert words[0] == "undo"
    world.cli(*words)
    assert world.read("app.txt") == "broken\n"
