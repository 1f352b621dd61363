"""Watching, steering and typing, in 80 columns."""

import shlex
import shutil
import threading

import pytest
from confining import unconfined
from terminal import Terminal
from world import BIN, CHECK, FIX, HAIKU, OPUS, PASS, PLAN, WRONG, ask, bash, wait_for, write

from planexec.testing import Reply, Stall, say
from planexec.testing.actors import hand_in, together

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not shutil.which("tmux"), reason="needs tmux")]

FLAGS = ["--exec", "haiku", "--verify", CHECK]
RUN = [BIN / "planexec", "run", "Fix the app", *FLAGS]
SMALL_TASK = [BIN / "planexec", "run", "--no-plan", "Write the word fixed in app.txt", *FLAGS]
TRACEBACK = 'Traceback (most recent call last):\n  File "app.py", line 1\nKeyError: 1\n'
APPROVAL = "[g]o  [e]dit"
PAUSED = "[t]ell it something"
MENU = "[l]eave"


@pytest.fixture
def handoff(world):
    world.write({"plan.md": PLAN}, world.home)
    return [BIN / "planexec", "handoff", world.home / "plan.md", *FLAGS]


def held_until(event, reply):
    return lambda _request: event.wait(30) and reply


def test_words_commands_and_edits_stay_in_the_scrollback(world):
    world.write({"index.ts": "old\n" * 141})
    world.commit()
    looking = Reply("I will look first. " * 20, bash("ls -a").calls)
    thinking = Reply(thinking="Tidying up too.", calls=bash("cat app.txt").calls)
    world.script(opus=[looking, hand_in(PLAN)], haiku=[thinking, together(write("index.ts", "new\n" * 141), FIX)])
    with Terminal([*RUN, "--yes"]) as terminal:
        terminal.expect("exit=0")
        lines = [line.strip() for line in terminal.screen.splitlines()]

    wanted = [
        "$ ls -a",
        "│ Tidying up too.",
        "$ cat app.txt",
        "✎ index.ts +141 −141, not in the plan",
        "✎ app.txt +1 −1",
    ]
    assert [line for line in lines if line in wanted] == wanted
    assert [len(line) for line in lines if "look first" in line] == [78]


def test_what_is_typed_reaches_the_model_with_its_next_request(world, handoff):
    typed = threading.Event()
    world.script(haiku=[PASS, held_until(typed, bash("ls")), FIX])
    with Terminal(handoff) as terminal:
        terminal.expect("▸ Mend it")
        terminal.press("Keep short", "Left", "Left", "Left", "Left", "Left", "it ", "Enter")
        terminal.expect("You: Keep it short")
        typed.set()
        terminal.expect(MENU)
    assert "Keep it short" in world.to(HAIKU)[2].latest


def test_escape_ends_a_command_at_once_and_the_words_go_on_in_the_same_session(world, handoff):
    world.script(haiku=[PASS, together(write("junk.txt", "junk\n"), bash("sleep 100")), FIX])
    with Terminal(handoff) as terminal:
        terminal.expect("$ sleep 100")
        terminal.expect("junk.txt")
        terminal.press("Escape")
        terminal.expect(PAUSED)
        terminal.press("d")
        terminal.expect("+junk")
        terminal.expect(PAUSED, times=2)
        terminal.press("t")
        terminal.expect("Tell it:")
        terminal.press("No sleeping", "Enter")
        terminal.expect("verified")
    before, after = world.to(HAIKU)[1:3]
    assert after.session == before.session
    assert "No sleeping" in after.latest


def test_restarting_takes_the_step_back(world, handoff):
    world.script(haiku=[PASS, write("junk.txt", "junk\n"), Stall(), FIX])
    with Terminal(handoff) as terminal:
        wait_for(lambda: len(world.api.requests) == 3)
        terminal.press("Escape")
        terminal.expect(PAUSED)
        terminal.press("r")
        terminal.expect("Enter for nothing")
        terminal.press("Enter")
        terminal.expect("verified")
    assert world.git("status", "--porcelain") == " M app.txt\n"
    assert world.to(HAIKU)[3].session != world.to(HAIKU)[2].session


def test_a_planner_can_be_interrupted_and_stopped(world):
    world.script(opus=[Stall()])
    with Terminal(RUN) as terminal:
        wait_for(lambda: world.api.requests)
        terminal.press("Escape")
        terminal.expect("[t]ell it something  [d]iff  [g]o on  [s]top")
        terminal.press("s")
        terminal.expect("exit=130")
        assert "planexec resume" in terminal.screen


def test_a_question_waits_for_a_message_that_is_being_typed(world):
    typed = threading.Event()
    world.script(opus=[lambda request: typed.wait(30) and hand_in(PLAN)(request)])
    with Terminal(RUN) as terminal:
        terminal.expect("● plan")
        terminal.press("Be ")
        terminal.expect("> Be")
        typed.set()
        terminal.expect("A question is waiting")
        terminal.press("g")
        terminal.press("ood", "Enter")
        terminal.expect(APPROVAL)
    assert HAIKU not in world.models


@pytest.mark.parametrize("is_bracketed", [True, False])
def test_a_bare_run_asks_for_the_task_and_takes_a_pasted_traceback_whole(world, is_bracketed):
    world.script(opus=[ask()])
    with Terminal([BIN / "planexec", "run", *FLAGS]) as terminal:
        terminal.expect("What is to be done?")
        terminal.paste(f"{TRACEBACK}Mend that", is_bracketed=is_bracketed)
        terminal.expect("Mend that")
        terminal.press("Enter")
        terminal.expect("A number, or your own words:")
    [request] = world.to(OPUS)
    assert TRACEBACK in request.latest


def test_a_piped_task_with_a_file_can_still_be_approved_at_the_terminal(world):
    world.write({"log.txt": TRACEBACK}, world.home)
    world.script()
    command = shlex.join(map(str, [BIN / "planexec", "run", "-", "--file", world.home / "log.txt", *FLAGS]))
    with Terminal(["sh", "-c", f"echo Fix the app | {command}"]) as terminal:
        terminal.expect(APPROVAL)
        terminal.press("g")
        terminal.expect("verified")
    assert f"Fix the app\n\n{TRACEBACK}" in world.to(OPUS)[0].latest


def test_approval_has_a_short_cost_then_the_warnings_and_shows_the_planners_answer(world, sandbox_works):
    world.script(opus=[hand_in(f"{PLAN}\nRun `npm install left-pad`.\n"), say("It is the only file.")])
    with Terminal(RUN) as terminal:
        terminal.expect(APPROVAL)
        below_the_plan = terminal.screen.rpartition("────")[2]
        assert "with a cache fee of $" in below_the_plan
        assert "warning: the plan installs packages" in below_the_plan
        assert "pays back" not in terminal.screen

        terminal.press("t")
        terminal.expect("pays back")
        terminal.expect(APPROVAL, times=2)
        terminal.press("r")
        terminal.expect("What should change")
        terminal.press("Why app.txt?", "Enter")
        terminal.expect("The planner left the plan as it was.")
        assert terminal.screen.count("It is the only file.") == 1


def test_a_clean_receipt_is_short_and_leaves_out_a_block_that_was_then_allowed(world, handoff, sandbox_works):
    world.script(haiku=[PASS, bash("touch ~/a"), unconfined("touch ~/a"), FIX])
    with Terminal([*handoff, "--yes"]) as terminal:
        terminal.expect("[y]es, once")
        terminal.press("y")
        terminal.expect("exit=0")
        receipt = terminal.screen[terminal.screen.index("verified:") :].partition("exit=")[0]

    labels = [line.split()[0] for line in receipt.splitlines() if line[0].isupper()]
    assert labels == ["Changed", "Cost", "Next"]
    assert "app.txt  +1 −1" in receipt
    assert len(receipt.splitlines()) <= 10


def test_commit_shows_its_message_first(world, handoff):
    world.script()
    with Terminal(handoff) as terminal:
        terminal.expect(MENU)
        terminal.press("c")
        terminal.expect("Planexec-Status: verified")
        terminal.expect("[n]o")
        terminal.press("n")
        terminal.expect(MENU, times=2)
    assert world.git("log", "--format=%s") == "Work\n"


def test_a_small_task_needs_no_approval_and_no_planner(world):
    world.script(haiku=[FIX])
    with Terminal(SMALL_TASK) as terminal:
        terminal.expect("verified:")
        assert APPROVAL not in terminal.screen
    assert set(world.models) == {HAIKU}


def test_tell_and_stop_reach_a_run_from_another_terminal(world):
    world.script(haiku=[Stall()])
    with Terminal(SMALL_TASK) as terminal:
        terminal.expect("● execute")
        assert world.cli("tell", "Keep it short").returncode == 0
        terminal.expect("You: Keep it short")
        assert world.cli("stop").returncode == 0
        terminal.expect("exit=130")


def test_a_check_that_fails_says_what_failed(world):
    world.write({"plan.md": PLAN}, world.home)
    world.script(haiku=[PASS, WRONG])
    check = "echo 1 passed; echo FAILED test_app.py::test_word; grep -q broken app.txt"
    flags = ["--exec=haiku", "--retries=0", "--yes", "--verify", check]
    with Terminal([BIN / "planexec", "handoff", world.home / "plan.md", *flags]) as terminal:
        terminal.expect("exit=1")
        assert "\n    FAILED test_app.py::test_word\n  Not done" in terminal.screen


def test_stats_breaks_no_word(world):
    world.script()
    world.run()
    with Terminal([BIN / "planexec", "stats"]) as terminal:
        terminal.expect("exit=0")
        assert {"models", "opus-5-6", "haiku-5-5"} <= set(terminal.screen.split())
