"""A small repository, a scripted API, and the ways that a user reaches planexec."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest

import planexec
from planexec.store.runs import Runs
from planexec.testing import Call, Reply, call, say
from planexec.testing.actors import (
    VERDICT,
    by_model,
    hand_in,
    in_turn,
    report,
    step_asked_for,
    together,
    verdict,
    workdir,
)

OPUS, SONNET, HAIKU = "claude-opus-5-6", "claude-sonnet-5-6", "claude-haiku-5-5"
BIN = Path(sys.executable).parent
ROOT = Path(__file__).parent.parent
CHECK = "grep -q fixed app.txt"
PLAN = "# Fix the app\n\n## Steps\n### 1. Mend it\n- Modify: `app.txt`\n\nWrite the word fixed.\n"


def _takes_any_name():
    with tempfile.TemporaryDirectory() as folder:
        try:
            Path(folder, LATIN_1_NAME).touch()
        except OSError:
            return False
    return True


LATIN_1_NAME = os.fsdecode(b"caf\xe9.txt")
needs_any_name = pytest.mark.skipif(not _takes_any_name(), reason="this disk takes only UTF-8 names, as a Mac's does")
ODD_NAME = LATIN_1_NAME if _takes_any_name() else "café.txt"


def write(name, content):
    """Read, then write, in whichever working tree the session is in."""

    def reply(request):
        path = workdir(request) / name
        reading = [Call("Read", {"file_path": str(path)})] if path.exists() else []
        return Reply(calls=(*reading, Call("Write", {"file_path": str(path), "content": content})))

    return reply


def bash(command):
    return call("Bash", command=command)


def agent(kind="Explore", **more):
    return call("Agent", description="Look", prompt="Look around.", subagent_type=kind, **more)


def ask(question="Which colour?"):
    options = [{"label": label, "description": label} for label in ("red", "blue")]
    return call(
        "AskUserQuestion",
        questions=[{"question": question, "header": "Choice", "options": options, "multiSelect": False}],
    )


def step(number, name, content, note=""):
    """Write a file and report a step, in one response."""
    return together(write(name, content), report(number, note=note))


FIX = step(1, "app.txt", "fixed\n")
WRONG = step(1, "app.txt", "wrong\n")
PASS = verdict()


def is_cold_read(request):
    return VERDICT in request.tools and VERDICT not in [made.name for made in request.calls]


def worker(files):
    """An executor for any number of sessions. `files` gives the (name, content) that it writes for each step."""

    def script(request):
        if is_cold_read(request):
            return PASS
        number = step_asked_for(request)
        wanted = [files[number]] if number in files else []
        if number is None and "The work is not done yet" in request.latest:
            wanted = files.values()
        replies = [write(name, text) for name, text in wanted if not _holds(workdir(request) / name, text)]
        if number:
            replies.append(report(number))
        return together(*replies)(request) if replies else say("Done.")

    return script


def _holds(path, text):
    return path.exists() and path.read_text() == text


def fixer(name="app.txt"):
    return worker({1: (name, "fixed\n")})


def wait_for(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)
    return value


class World:
    def __init__(self, api, folder):
        self.api, self.home, self.repo = api, folder / "home", folder / "repo"
        self.events = []
        self.repo.mkdir()
        self.write({"app.txt": "broken\n", ".gitignore": ".env\nbuild/\n", ".env": "SECRET=1\n"})
        self.git("init", "-q")
        self.commit()

    def write(self, files, folder=None):
        for name, content in files.items():
            path = (folder or self.repo) / name
            path.parent.mkdir(parents=True, exist_ok=True)
            text = json.dumps(content, indent=2) + "\n" if isinstance(content, dict) else content
            path.write_bytes(text if isinstance(text, bytes) else text.encode())

    def read(self, name):
        return (self.repo / name).read_text()

    def git(self, *words, cwd=None):
        settings = ["-c", "user.name=Test", "-c", "user.email=test@localhost", "-c", "maintenance.auto=false"]
        command = ["git", *settings, *words]
        return subprocess.run(command, cwd=cwd or self.repo, check=True, capture_output=True, text=True).stdout

    def commit(self):
        self.git("add", "-A")
        self.git("commit", "-qm", "Work")

    def user_settings(self, **settings):
        self.write({".claude/settings.json": settings}, self.home)

    def script(self, subagent=None, **models):
        """Each model gets a list of replies, or a script. By default Opus hands in PLAN and Haiku does it."""
        models = {"opus": [hand_in(PLAN)], "haiku": fixer(), **models}
        main = by_model(**{name: in_turn(*r) if isinstance(r, list) else r for name, r in models.items()})
        helper = in_turn(*subagent) if isinstance(subagent, list) else subagent or (lambda _: say("Nothing here."))
        self.api.script = lambda request: (helper if request.is_subagent else main)(request)

    def _options(self, options):
        return {"exec": "haiku", "verify": [CHECK], "on_event": self.events.append, **options}

    def run(self, task="Fix the app", **options):
        approval = {} if "approve" in options or "user" in options else {"yes": True}
        return planexec.run(task, **self._options(approval | options))

    def handoff(self, plan=PLAN, **options):
        self.write({"plan.md": plan}, self.home)
        return planexec.handoff(self.home / "plan.md", **self._options(options))

    def cli(self, *words, stdin="", **variables):
        environment = os.environ | variables
        return subprocess.run([BIN / "planexec", *words], input=stdin, capture_output=True, text=True, env=environment)

    def json(self, *words, **more):
        done = self.cli(*words, "--json", **more)
        return done.returncode, json.loads(done.stdout)

    def spawn(self, *words):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        return subprocess.Popen([BIN / "planexec", *words, "--json"], text=True, **pipes)

    @property
    def latest(self):
        return Runs.near(self.repo).find(None)

    @property
    def models(self):
        return [request.model for request in self.api.requests]

    def to(self, model):
        return [request for request in self.api.requests if request.model == model and not request.is_subagent]

    def saw(self, kind):
        return [event for event in self.events if isinstance(event, kind)]


class Person(planexec.User):
    """Gives prepared answers, and keeps what it was asked."""

    present = approves = True

    def __init__(self, **answers):
        self._answers, self.asked = {name: iter(values) for name, values in answers.items()}, []

    def _next(self, name, *question):
        self.asked.append((name, *question))
        answer = next(self._answers[name])
        return answer(*question) if callable(answer) else answer

    async def trust(self, items):
        return self._next("trust", items)

    async def approve(self, proposal):
        return self._next("approve", proposal) if "approve" in self._answers else planexec.Go()

    async def approve_commands(self, commands):
        return self._next("approve_commands", commands)

    async def permit(self, call, reason):
        return self._next("permit", call, reason)

    async def answer(self, questions):
        return self._next("answer", questions)

    async def remedy(self, plan, questions):
        return self._next("remedy", plan, questions)
