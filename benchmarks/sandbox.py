"""What the sandbox lets through, and what it costs. Usage: python -m benchmarks.sandbox [PART]..."""

import hashlib
import itertools
import json
import os
import re
import shutil
import subprocess
import sys
import time
import timeit
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple
from unittest import mock

from benchmarks.harness import PLANEXEC, print_table, scratch
from benchmarks.sandbox_project import COMMANDS, make_project
from planexec.config.schema import Settings
from planexec.project import Project
from planexec.sandbox.confinement import Guards
from planexec.sandbox.sandbox import Sandbox, launcher_words
from planexec.testing import Request, ScriptedApi, call, say
from planexec.testing.actors import by_model, hand_in, in_turn, report
from planexec.testing.messages import blocks

PLAN = "# Work\n\n## Steps\n### 1. Work\nRun the commands.\n"
PLANNERS_COMMANDS = ["uv run pytest -q", "(cd svc && go test -count=1 ./...)", "uv run ruff check tests", "npm test"]
TIMED_COMMANDS = 25
IGNORED_FILES = 3_000


class Outcome(NamedTuple):
    exit_code: int
    words: list[str]
    """Those that it printed, without numbers, since times vary."""
    tree: str


def outcome(exit_code: int, output: str, root: Path) -> Outcome:
    return Outcome(exit_code, sorted(re.findall(r"[A-Za-z]{3,}", output)), digest_of(root))


def digest_of(root: Path, *, ignored_too: bool = False) -> str:
    """Return a digest of the names and contents of the tree's files."""
    listing = ["git", "ls-files", "-z", "--cached", "--others"]
    if not ignored_too:
        listing.append("--exclude-standard")
    digest = hashlib.sha256()
    for name in sorted(subprocess.check_output(listing, cwd=root, text=True).split("\0")):
        if (root / name).is_file() and not name.startswith(".planexec/"):
            digest.update(name.encode() + (root / name).read_bytes())
    return digest.hexdigest()


def last_result(request: Request) -> tuple[int, str]:
    """Return the exit code and the output of the command that a request answers."""
    results = []
    for message in request.messages:
        results += [block for block in blocks(message["content"]) if block["type"] == "tool_result"]
    text = "\n".join(block["text"] for block in blocks(results[-1].get("content")))
    text = re.sub(r"(?s)<(system-reminder|total_tokens)>.*|\(Bash completed with no output\)", "", text)
    failure = re.match(r"Exit code (\d+)", text)
    if failure:
        return int(failure[1]), text[failure.end() :]
    return int(bool(results[-1].get("is_error"))), text


def issuing(commands: Sequence[str], observe: Callable[[Request], None], last):
    """Return a script that runs each command, shows `observe` the request that follows it, and ends with `last`."""

    def after_observing(reply):
        def script(request):
            observe(request)
            return reply(request) if callable(reply) else reply

        return script

    replies = [*(call("Bash", command=command) for command in commands), last]
    return in_turn(replies[0], *map(after_observing, replies[1:]), say("Done."))


def run_planexec(home: Path, root: Path, planner, executor, *flags: str) -> dict:
    with ScriptedApi(by_model(opus=planner, haiku=executor)) as api:
        command = [PLANEXEC, "run", "Work", "--exec=haiku", "--via=switch", "--yes", "--json", "--retries=0", *flags]
        done = subprocess.run(
            command, cwd=root, env=api.environment(home), stdin=subprocess.DEVNULL, capture_output=True
        )
    return json.loads(done.stdout)


def run_outside(commands: Sequence[str], home: Path, root: Path) -> list[Outcome]:
    outcomes = []
    with ScriptedApi(in_turn()) as api:
        environment = api.environment(home)
    for command in commands:
        done = subprocess.run(
            ["bash", "-c", command],
            cwd=root,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        outcomes.append(outcome(done.returncode, done.stdout, root))
    return outcomes


def compare_commands() -> None:
    commands = [command for group in COMMANDS.values() for command in group]
    inside: list[Outcome] = []
    planned: list[tuple[int, bool]] = []
    with scratch() as (home, root):
        make_project(root, {"UV_CACHE_DIR": str(home / ".cache/uv"), "npm_config_cache": str(home / ".npm")})
        pristine = root.with_name("pristine")
        shutil.copytree(root, pristine, symlinks=True)
        outside = run_outside(commands, home, root)
        shutil.rmtree(root)
        pristine.rename(root)
        shutil.rmtree(home / ".cache/go-build")  # or `go test` would say "cached"
        untouched = digest_of(root, ignored_too=True)

        def observe_planner(request: Request) -> None:
            planned.append((last_result(request)[0], digest_of(root, ignored_too=True) == untouched))

        def observe_executor(request: Request) -> None:
            inside.append(outcome(*last_result(request), root))

        planner = issuing(PLANNERS_COMMANDS, observe_planner, hand_in(PLAN))
        executor = issuing(commands, observe_executor, report())
        receipt = run_planexec(home, root, planner, executor, "--sandbox=required")

    pairs = iter(zip(commands, outside, inside, strict=True))
    rows = []
    for name, group in COMMANDS.items():
        compared = [next(pairs) for _ in group]
        rows.append([name, len(group), sum(theirs == mine for _, theirs, mine in compared)])
        for command, theirs, mine in compared:
            if theirs != mine:
                print(f"Differs: {command}: exit {theirs.exit_code} outside and {mine.exit_code} inside;", end=" ")
                print(f"same tree: {theirs.tree == mine.tree}; words: {set(theirs.words) ^ set(mine.words)}")
    print_table(["Toolchain", "Commands", "Same result inside"], rows)
    print(f"Denied: {receipt['denials']}\nBlocked: {[obstacle['what'] for obstacle in receipt['blocked']]}\n")
    planners_rows = [[command, *seen] for command, seen in zip(PLANNERS_COMMANDS, planned, strict=True)]
    print_table(["The planner ran", "Exit code", "Tree unchanged"], planners_rows)


def milliseconds_a_command(ignored: Sequence[str], *flags: str) -> float:
    """Return the least time from one request to the next, with a trivial command that writes between them."""
    moments: list[float] = []
    with scratch() as (home, root):
        for name in ("src/app.py", *ignored):
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(name)
        (root / ".gitignore").write_text(".env\n*.key\n*.gen\n")
        subprocess.run(["git", "init", "--quiet"], cwd=root, check=True)
        commands = ["touch src/app.py"] * TIMED_COMMANDS
        executor = issuing(commands, lambda _: moments.append(time.perf_counter()), report())
        run_planexec(home, root, in_turn(hand_in(PLAN)), executor, *flags)
    return 1000 * min(later - earlier for earlier, later in itertools.pairwise(moments))


def compare_time() -> None:
    trees = {
        "1": [".env"],
        "30, each a mount": [f"src/{number}.key" for number in range(30)],
        f"{IGNORED_FILES:,} in a folder of their own": [f"out/{number}.gen" for number in range(IGNORED_FILES)],
        f"{IGNORED_FILES:,} among the sources": [f"src/{number}.gen" for number in range(IGNORED_FILES)],
    }
    rows = []
    for name, ignored in trees.items():
        off = milliseconds_a_command(ignored, "--sandbox=false")
        on = milliseconds_a_command(ignored, "--sandbox=required")
        rows.append([name, f"{off:.0f}", f"{on:.0f}", f"{on - off:.0f}"])
    print_table(["Ignored files", "Off, ms", "On, ms", "Added, ms"], rows)


def time_launcher() -> None:
    """Time the confinement alone, which a busy machine disturbs less than it does a whole turn."""
    rows = []
    with scratch() as (home, root):
        names = [f"src/{number}" for number in range(30)]
        (root / "src").mkdir(parents=True)
        for name in names:
            (root / name).touch()
        tree = Project(root)
        with mock.patch.dict(os.environ, {"PATH": os.environ["PATH"], "HOME": str(home)}, clear=True):
            sandbox = Sandbox(tree, Settings(), home / "sandbox")
            sandbox.turn_on()
            confinements = {
                "Unconfined": None,
                "Confined, one read-only file": sandbox.for_writing(tree, Guards(names[:1]), may_linger=True),
                "Confined, 30 read-only files": sandbox.for_writing(tree, Guards(names), may_linger=True),
            }
            for name, confinement in confinements.items():
                command = [*launcher_words(sandbox.launcher(confinement, tree)), "true"]
                seconds = timeit.repeat(partial(subprocess.run, command, cwd=root, check=True), number=1, repeat=40)
                rows.append([name, f"{1000 * min(seconds):.0f}"])
            sandbox.close()
    print_table(["Starting `true`", "ms"], rows)


def dollars_for_a_run(*flags: str) -> float:
    """Return the bill for a run whose commands print little, so that any token of the sandbox's weighs the most."""
    with scratch() as (home, root):
        root.mkdir()
        planner = issuing(["ls"] * 5, lambda _: None, hand_in(PLAN))
        executor = issuing(["touch a"] * 10, lambda _: None, report())
        return run_planexec(home, root, planner, executor, *flags)["usd"]


def compare_bill() -> None:
    off = dollars_for_a_run("--sandbox=false")
    on = dollars_for_a_run("--sandbox=required")
    print_table(["Off, USD", "On, USD", "Added"], [[f"{off:.4f}", f"{on:.4f}", f"{on / off - 1:+.1%}"]])


PARTS = {"commands": compare_commands, "launcher": time_launcher, "time": compare_time, "bill": compare_bill}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
