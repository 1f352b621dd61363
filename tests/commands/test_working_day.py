"""From a task to a commit in 80 columns, with nothing but the keys that the screen offers."""

import shutil
from types import SimpleNamespace

import pytest
from shared_world import shared_world
from terminal import Terminal
from world import BIN, write

from planexec.testing import say
from planexec.testing.actors import hand_in, report, together

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not shutil.which("tmux"), reason="needs tmux")]

APPROVAL = "[g]o"
MENU = "[l]eave"
PLAN = """\
# Greet by name

## Context
The greeting is the same for everyone.

## Steps
### 1. Take a name
- Modify: `greet.py`
- Modify: `test_greet.py`

Say hello.
"""
REVISED_PLAN = PLAN.replace("Say hello.", "Say hello, with a comma before the name.")
FIRST = 'def greet(name=""):\n    return "Hello"\n'
NAMED = 'def greet(name=""):\n    return f"Hello, {name}" if name else "Hello"\n'
TRIMMED = NAMED.replace("{name}", "{name.strip()}")


def suite_for(*cases):
    lines = ["import unittest\n\nfrom greet import greet\n\n\nclass Greet(unittest.TestCase):\n"]
    for number, (name, greeting) in enumerate(cases):
        lines.append(f"    def test_{number}(self):\n        self.assertEqual(greet({name!r}), {greeting!r})\n")
    return "".join(lines)


def work(source, *cases):
    return together(write("greet.py", source), write("test_greet.py", suite_for(*cases)), report(1))


@pytest.fixture(scope="module")
def day(tmp_path_factory):
    cases = [("", "Hello"), ("Ada", "Hello, Ada"), (" Ada ", "Hello, Ada")]
    with shared_world(tmp_path_factory) as world:
        world.write({"greet.py": FIRST, "test_greet.py": suite_for(cases[0]), ".gitignore": ".env\n__pycache__/\n"})
        world.write({".gitconfig": "[user]\nname = Test\nemail = test@localhost\n"}, world.home)
        world.commit()
        world.script(opus=[hand_in(PLAN), hand_in(REVISED_PLAN)], haiku=[work(NAMED, *cases[:2]), say("Done.")])
        command = [BIN / "planexec", "run", "Greet by name", "--exec", "haiku", "--verify", "python3 -m unittest -q"]
        with Terminal(command) as terminal:
            terminal.expect(APPROVAL)
            terminal.press("r")
            terminal.expect("What should change")
            terminal.press("Mind the comma", "Enter")
            terminal.expect(APPROVAL, times=2)
            after_revision = terminal.screen
            terminal.press("w")
            terminal.expect(APPROVAL, times=3)
            after_whole = terminal.screen
            terminal.press("g")
            terminal.expect(MENU)

            world.script(haiku=[work(TRIMMED, *cases), say("Done.")])
            terminal.press("f")
            terminal.expect("What else?")
            terminal.press("Trim the name", "Enter")
            terminal.expect(MENU, times=2)
            terminal.press("d")
            terminal.expect(MENU, times=3)
            terminal.press("c")
            terminal.expect("[y]es, commit")
            terminal.press("y")
            terminal.expect("exit=")
            screen = terminal.screen
        return SimpleNamespace(world=world, after_revision=after_revision, after_whole=after_whole, screen=screen)


def test_the_revision_is_shown_as_a_diff(day):
    assert "- Say hello.\n+ Say hello, with a comma before the name." in day.after_revision
    assert day.after_revision.count("The greeting is the same for everyone.") == 1


def test_a_key_shows_the_whole_revised_plan(day):
    assert day.after_whole.count("The greeting is the same for everyone.") == 2


def test_the_run_and_its_follow_up_are_both_verified(day):
    assert day.screen.count("verified: 2 files changed") == 2


def test_the_diff_has_the_run_and_its_follow_up(day):
    assert "● Greet by name\ndiff" in day.screen
    assert "● Trim the name\ndiff" in day.screen


def test_the_commit_holds_the_follow_up(day):
    assert day.world.git("show", "HEAD:greet.py") == TRIMMED


def test_nothing_is_left_uncommitted(day):
    assert day.world.git("status", "--porcelain") == ""


def test_the_exit_code_is_the_runs(day):
    assert "exit=0" in day.screen
