"""Interactive Claude Code in tmux, with the plugin installed as the manual says."""

import os
import subprocess
from contextlib import contextmanager

from terminal import Terminal
from world import BIN, ROOT

from planexec.claude.process import binary


def install_plugin(world, monkeypatch):
    monkeypatch.setenv("PATH", f"{BIN}:{os.environ['PATH']}")
    answers = {"approved": ["dummy"], "rejected": []}
    projects = {str(world.repo): {"hasTrustDialogAccepted": True}}
    account = {"hasCompletedOnboarding": True, "customApiKeyResponses": answers, "projects": projects}
    world.write({".claude.json": account}, world.home)
    claude_code("plugin", "marketplace", "add", ROOT)
    claude_code("plugin", "install", "planexec@planexec")


def claude_code(*words, stdin=""):
    subprocess.run([binary(), *words], input=stdin, text=True, check=True, capture_output=True)


@contextmanager
def session(*words):
    with Terminal([binary(), "--model", "opus", "--permission-mode", "plan", *words]) as terminal:
        terminal.expect("plan mode on")
        yield terminal


def enter(terminal, text):
    """Type a prompt and send it. An Enter that came with the text would count as part of a paste."""
    terminal.press("-l", text)
    terminal.expect(text)
    terminal.press("Enter")
