"""`planexec demo`: the real planexec and the real Claude Code, with only the models scripted."""

import shlex
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from planexec.testing.actors import by_model, hand_in, in_turn, report, together
from planexec.testing.messages import Script, call, say
from planexec.testing.server import ScriptedApi

TASK = "Make slugify drop punctuation"
CHECK = "python -m unittest -q"
_LATENCY_ON_A_TERMINAL = 0.5
_BROKEN = 'def slugify(title):\n    return "-".join(title.lower().split())\n'
_HALF_FIXED = 'def slugify(title):\n    return "-".join(title.lower().replace(",", "").split())\n'
_OLD_TEST = """\
import unittest

from slugs import slugify


class Slugs(unittest.TestCase):
    def test_spaces(self):
        self.assertEqual(slugify("Hello World"), "hello-world")
"""
_FILES = {"slugs.py": _BROKEN, "test_slugs.py": _OLD_TEST}
_HOLLOW_ASSERTION = 'self.assertTrue(slugify("Hello, World!"))'
_REAL_ASSERTION = 'self.assertEqual(slugify("Hello, World!"), "hello-world")'
_HOLLOW_TEST = f"{_OLD_TEST}\n    def test_punctuation(self):\n        {_HOLLOW_ASSERTION}\n"
_FIXED = 'import re\n\n\ndef slugify(title):\n    return "-".join(re.findall(r"\\w+", title.lower()))\n'
_PLAN = """\
# Drop punctuation from slugs

## Context
`slugify` splits on white space only, so "Hello, World!" keeps its comma.

## Steps
### 1. Keep only word characters
- Modify: `slugs.py`
- Modify: `test_slugs.py`
- Check: `python -m unittest -q`

Join the matches of `\\w+` in the lower-cased title, and test it.
"""


def make_repository(folder: Path) -> None:
    folder.mkdir()
    for name, content in _FILES.items():
        (folder / name).write_text(content)
    subprocess.run(["git", "init", "--quiet", str(folder)], check=True, capture_output=True)


def _script(repository: Path) -> Script:
    source = str(repository / "slugs.py")
    tests = str(repository / "test_slugs.py")
    planner = in_turn(call("Read", file_path=tests), call("Read", file_path=source), hand_in(_PLAN))
    # The executor's first "done" leaves the suite green, with half a fix and a test that cannot fail.
    executor = in_turn(
        together(
            call("Edit", file_path=source, old_string=_BROKEN, new_string=_HALF_FIXED),
            call("Edit", file_path=tests, old_string=_OLD_TEST, new_string=_HOLLOW_TEST),
            report(1),
        ),
        say("Done, and every test passes."),
        together(
            call("Edit", file_path=tests, old_string=_HOLLOW_ASSERTION, new_string=_REAL_ASSERTION),
            call("Edit", file_path=source, old_string=_HALF_FIXED, new_string=_FIXED),
        ),
        say("slugify now keeps only word characters, and its test checks the whole slug."),
    )
    return by_model(opus=planner, haiku=executor)


def run_demo(as_json: bool) -> int:
    """Run the demo in a throw-away repository, and return its exit code."""
    arguments = ["run", TASK, "--plan", "opus", "--exec", "haiku", "--verify", CHECK, "--yes"]
    _announce("A scripted demo: Claude Code and planexec are real, the models are not, and nothing is spent.")
    with tempfile.TemporaryDirectory() as scratch:
        home = Path(scratch).resolve() / "home"
        repository = home.with_name("repository")
        tools = home / "bin"
        tools.mkdir(parents=True)
        (tools / "python").symlink_to(Path(sys.executable).resolve())
        make_repository(repository)
        latency = _LATENCY_ON_A_TERMINAL if sys.stderr.isatty() else 0
        with ScriptedApi(_script(repository), latency=latency) as api:
            environment = api.environment(home)
            environment["PATH"] = f"{tools}:{environment.get('PATH', '')}"
            signal.signal(signal.SIGINT, lambda *_: None)  # the run gets it too, and we outlive the run
            if as_json:
                return _planexec([*arguments, "--json"], repository, environment)
            exit_code = _planexec(arguments, repository, environment)
            exit_code = exit_code or _planexec(["show", "--diff"], repository, environment)
    _announce('\nThat repository is gone now. In one of your own, start with `planexec run "<task>"`.')
    return exit_code


def _planexec(arguments: list[str], repository: Path, environment: dict[str, str]) -> int:
    _announce(f"\n$ {shlex.join(['planexec', *arguments])}")
    command = [sys.executable, "-m", "planexec", *arguments]
    return subprocess.run(command, cwd=repository, env=environment, stdin=subprocess.DEVNULL).returncode


def _announce(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
