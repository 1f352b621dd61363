"""`planexec demo`: the real planexec and the real Claude Code, with only the models scripted."""

import shlex
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from planexec.testing.actors import by_model, hand_in, in_turn
from planexec.testing.messages import Script, call, say
from planexec.testing.server import ScriptedApi

TASK = "Make slugify drop punctuation, so that its test passes"
CHECK = "python -m unittest -q"
_FILES = {
    "slugs.py": 'def slugify(title):\n    return "-".join(title.lower().split())\n',
    "test_slugs.py": (
        "import unittest\n\nfrom slugs import slugify\n\n\nclass Slugs(unittest.TestCase):\n"
        "    def test_punctuation(self):\n"
        '        self.assertEqual(slugify("Hello, World!"), "hello-world")\n'
    ),
}
_FIXED = 'import re\n\n\ndef slugify(title):\n    return "-".join(re.findall(r"\\w+", title.lower()))\n'
_PLAN = """\
# Drop punctuation from slugs

## Context
`slugify` splits on white space only, so "Hello, World!" keeps its comma.

## Steps
### 1. Keep only word characters
- Modify: `slugs.py`

Join the matches of `\\w+` in the lower-cased title.
"""


def make_repository(folder: Path) -> None:
    folder.mkdir()
    for name, content in _FILES.items():
        (folder / name).write_text(content)
    subprocess.run(["git", "init", "--quiet", str(folder)], check=True, capture_output=True)


def _script(repository: Path) -> Script:
    source = str(repository / "slugs.py")
    return by_model(
        opus=in_turn(
            call("Read", file_path=str(repository / "test_slugs.py")), call("Read", file_path=source), hand_in(_PLAN)
        ),
        haiku=in_turn(
            call("Edit", file_path=source, old_string=_FILES["slugs.py"], new_string=_FIXED), say("STEP 1 DONE")
        ),
    )


def run_demo(as_json: bool) -> int:
    arguments = ["run", TASK, "--plan", "opus", "--exec", "haiku", "--verify", CHECK, "--yes"]
    print(
        "A scripted demo: Claude Code and planexec are real, the models are not, and nothing is spent.", file=sys.stderr
    )
    print(f"\n$ {shlex.join(['planexec', *arguments])}", file=sys.stderr, flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        home, repository = Path(scratch).resolve() / "home", Path(scratch).resolve() / "repository"
        (tools := home / "bin").mkdir(parents=True)
        (tools / "python").symlink_to(Path(sys.executable).resolve())
        make_repository(repository)
        with ScriptedApi(_script(repository), latency=0.5 if sys.stderr.isatty() else 0) as api:
            environment = api.environment(home)
            environment["PATH"] = f"{tools}:{environment.get('PATH', '')}"
            signal.signal(signal.SIGINT, lambda *_: None)  # the run gets it too, and we outlive the run

            def planexec(*words: str) -> int:
                command = [sys.executable, "-m", "planexec", *words]
                return subprocess.run(command, cwd=repository, env=environment, stdin=subprocess.DEVNULL).returncode

            code = planexec(*arguments, *["--json"] * as_json)
            if not code and not as_json:
                print("\n$ planexec show --diff", file=sys.stderr, flush=True)
                planexec("show", "--diff")
    return code
