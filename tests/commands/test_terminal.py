"""What a person sees and presses."""

import shutil

import pytest
from terminal import Terminal
from world import BIN, CHECK, FIX, HAIKU, OPUS, PLAN, ask, bash

from planexec.testing.actors import hand_in

pytestmark = pytest.mark.skipif(not shutil.which("tmux"), reason="needs tmux")
RUN = [BIN / "planexec", "run", "Fix the app", "--exec", "haiku", "--verify", CHECK]
KEYS = "[g]o"


def test_questions_editing_approval_and_permission(world, monkeypatch):
    world.write({"editor.sh": 'echo "Edited by hand." >> "$1"'}, world.home)
    monkeypatch.setenv("EDITOR", f"sh {world.home}/editor.sh")
    hostile = PLAN + "\n[bold red]markup[/] \x1b]2;hijacked\x07 <!-- hidden -->\n"
    world.script(opus=[ask(), hand_in(hostile)], haiku=[bash("rm .env"), FIX])
    with Terminal(world.home, RUN) as terminal:
        terminal.expect("A number, or your own words:")
        terminal.press("2", "Enter")
        terminal.expect(KEYS)
        terminal.press("e")
        terminal.expect(KEYS, times=2)
        terminal.press("g")
        terminal.expect("[y]es")
        terminal.press("n")
        terminal.expect("exit=0")
        screen, title = terminal.screen, terminal.title
    assert "[bold red]markup[/]" in screen and "<!-- hidden -->" in screen and "hijacked" not in title
    assert "Switching to claude-haiku-5-5 re-caches" in screen and "verified: 1 file changed" in screen
    assert "blue" in world.to(OPUS)[1].latest and "Edited by hand." in world.to(HAIKU)[0].latest
    assert world.read(".env") == "SECRET=1\n"


@pytest.mark.parametrize(
    ("opus", "haiku", "prompt"),
    [([ask()], [], "your own words"), ([hand_in(PLAN)], [], KEYS), ([hand_in(PLAN)], [bash("rm .env")], "[y]es")],
)
def test_ctrl_c_at_any_prompt(world, opus, haiku, prompt):
    world.script(opus=opus, haiku=haiku)
    with Terminal(world.home, RUN + ["--yes"] * bool(haiku)) as terminal:
        terminal.expect(prompt)
        terminal.press("C-c")
        terminal.expect("exit=130")
        assert "planexec resume" in terminal.screen and "Traceback" not in terminal.screen
