"""What a person sees and presses."""

import os
import shutil
from types import SimpleNamespace

import pytest
from confining import unconfined
from shared_world import shared_world
from terminal import Terminal
from world import BIN, CHECK, FIX, HAIKU, OPUS, PLAN, ask

from planexec.testing.actors import hand_in

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not shutil.which("tmux"), reason="needs tmux")]

RUN = [BIN / "planexec", "run", "Fix the app", "--exec", "haiku", "--verify", CHECK]
QUESTION_PROMPT = "A number, or your own words:"
APPROVAL_PROMPT = "[g]o"
PERMISSION_PROMPT = "[y]es"


@pytest.fixture(scope="module")
def attended(tmp_path_factory):
    """One run in which a person answers a question, edits the plan, approves it and declines a command."""
    with shared_world(tmp_path_factory) as world:
        world.write({"editor.sh": 'echo "Edited by hand." >> "$1"'}, world.home)
        os.environ["EDITOR"] = f"sh {world.home}/editor.sh"
        plan = PLAN + "\n[bold red]markup[/] \x1b]2;hijacked\x07 <!-- hidden -->\n"
        world.script(opus=[ask(), hand_in(plan)], haiku=[unconfined("rm .env"), FIX])
        with Terminal(RUN) as terminal:
            terminal.expect(QUESTION_PROMPT)
            terminal.press("2", "Enter")
            terminal.expect(APPROVAL_PROMPT)
            terminal.press("e")
            terminal.expect(APPROVAL_PROMPT, times=2)
            terminal.press("g")
            terminal.expect(PERMISSION_PROMPT)
            terminal.press("n")
            terminal.expect("[l]eave")
            terminal.press("l")
            terminal.expect("exit=0")
            return SimpleNamespace(world=world, screen=terminal.screen, title=terminal.title)


def test_the_planner_gets_the_option_chosen_by_number(attended):
    after_the_question = attended.world.to(OPUS)[1]
    assert "blue" in after_the_question.latest


def test_the_plan_is_shown_as_source(attended):
    assert "[bold red]markup[/]" in attended.screen
    assert "<!-- hidden -->" in attended.screen


def test_escape_codes_in_a_plan_do_not_reach_the_terminal(attended):
    assert "hijacked" not in attended.title


def test_the_executor_gets_the_edited_plan(attended):
    first_request = attended.world.to(HAIKU)[0]
    assert "Edited by hand." in first_request.latest


def test_the_switch_is_quoted(attended):
    assert "Switching to claude-haiku-5-5 re-caches" in attended.screen


def test_a_declined_command_does_not_run(attended):
    assert attended.world.read(".env") == "SECRET=1\n"


def test_the_outcome_is_shown(attended):
    assert "verified: 1 file changed" in attended.screen


@pytest.mark.parametrize(
    ("opus", "haiku", "flags", "prompt"),
    [
        pytest.param([ask()], [], [], QUESTION_PROMPT, id="question"),
        pytest.param([hand_in(PLAN)], [], [], APPROVAL_PROMPT, id="approval"),
        pytest.param([hand_in(PLAN)], [unconfined("rm .env")], ["--yes"], PERMISSION_PROMPT, id="permission"),
    ],
)
def test_ctrl_c_at_a_prompt_says_how_to_resume(world, opus, haiku, flags, prompt):
    world.script(opus=opus, haiku=haiku)
    with Terminal([*RUN, *flags]) as terminal:
        terminal.expect(prompt)
        terminal.press("C-c")
        terminal.expect("exit=130")
        assert "planexec resume" in terminal.screen
        assert "Traceback" not in terminal.screen


def test_init_offers_to_try_its_guess(world):
    world.write({"Makefile": "test:\n\t@echo the suite ran; false\n"})
    with Terminal([BIN / "planexec", "init"]) as terminal:
        terminal.expect("[y]es")
        terminal.press("y")
        terminal.expect("exit=0")
        assert "the suite ran" in terminal.screen
        assert "change `verify`" in terminal.screen
