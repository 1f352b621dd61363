"""Every command that acts on a project, in the order in which someone might use them."""

import sys
import time
import uuid
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from benchmarks.harness import PLANEXEC, scratch
from benchmarks.speed.timing import Action, Row, Shell, milliseconds
from benchmarks.speed.trees import make_repository_of
from planexec.testing import Failure, Reply, Request, ScriptedApi, call, say
from planexec.testing.actors import VERDICT, hand_in, report, step_asked_for, together, verdict

_PLAN = """# Add data

## Steps
### 1. Add some
- Modify: `app.py`

Write a folder of notes, and record that.

### 2. Add more
- Modify: `app.py`

Write another, and record that too.
"""
_CONFIG = """
exec = "haiku"
verify = ["grep -q added app.py"]
allow = ["Bash"]

[policy]
models = ["opus", "sonnet", "haiku"]
"""


def every_command() -> Iterator[Row]:
    small = _time_tours(tree_files=50, files_a_step=2, rounds=3)
    large = _time_tours(tree_files=10_000, files_a_step=1_000, rounds=1)
    for name, seconds in small.items():
        yield [name, milliseconds(seconds), f"{milliseconds(large[name])} with 10,000 files, adding 1,000 a step"]


def _time_tours(*, tree_files: int, files_a_step: int, rounds: int) -> dict[str, float]:
    """Return the median seconds of each command. Every round has a project of its own."""
    samples = defaultdict(list)
    for _ in range(rounds):
        with scratch() as (home, repository), ScriptedApi(_Models(files_a_step)) as api:
            make_repository_of(repository, tree_files)
            (home / ".gitconfig").write_text("[user]\nname = bench\nemail = bench@localhost\n")
            for name, action in _Tour(Shell(repository, api.environment(home)), api, home).stops():
                began = time.perf_counter()
                action()
                samples[name].append(time.perf_counter() - began)
    return {name: median(seconds) for name, seconds in samples.items()}


class _Tour:
    """Yields each action that is to be timed. What comes between them is preparation."""

    def __init__(self, shell: Shell, api: ScriptedApi, home: Path) -> None:
        self._shell = shell
        self._api = api
        self._home = home

    def stops(self) -> Iterator[tuple[str, Action]]:
        yield from self._setting_up()
        yield from self._in_place()
        yield from self._in_worktrees()
        yield from self._from_python()

    def _setting_up(self) -> Iterator[tuple[str, Action]]:
        yield self._planexec("demo")
        yield self._planexec("init")
        yield self._planexec("hooks install")
        yield self._planexec("hooks uninstall")
        (self._shell.folder / "planexec.toml").write_text(_CONFIG)
        yield self._planexec("policy allow", "fable", "--reason", "A trial", "--until", "2999-01-01")
        for name in ("plan", "second", "third"):
            (self._home / f"{name}.md").write_text(f"{_PLAN}\nThis is the {name}.\n")
        self._clean_up()

    def _in_place(self) -> Iterator[tuple[str, Action]]:
        plan = self._home / "plan.md"
        yield self._planexec("plan", "Add data", "--trust", "--output", self._home / "written.md")
        yield self._planexec("check", plan, "--trust")
        yield self._planexec("run", "Add data", "--trust", "--yes")
        yield self._planexec("follow", "Add yet more", "--trust")
        yield self._planexec("show --markdown")
        yield self._planexec("show --html", self._home / "page.html")
        yield self._planexec("commit --all --per-step")
        self._clean_up()

        yield self._planexec("handoff", plan, "--trust")
        yield self._planexec("commit --all")
        self._clean_up()

        self._stop_a_handoff(self._home / "second.md")
        yield self._planexec("resume", "--trust")
        self._clean_up()

    def _in_worktrees(self) -> Iterator[tuple[str, Action]]:
        plans = [self._home / "plan.md", self._home / "second.md"]
        yield self._planexec("handoff --worktree", self._home / "third.md", "--trust")
        yield self._planexec("apply")
        self._clean_up()
        yield self._planexec("compare --exec haiku,sonnet --jobs 2", plans[0], "--trust")
        yield self._planexec("handoff --in-order", *plans, "--trust")

    def _from_python(self) -> Iterator[tuple[str, Action]]:
        plan = str(self._home / "third.md")
        calls = {
            "planexec.check(static=True)": f"planexec.check({plan!r}, static=True)",
            "planexec.aio.run": "asyncio.run(planexec.aio.run('Add data', yes=True, trust=True))",
        }
        for name, code in calls.items():
            program = f"import asyncio, planexec; raise SystemExit({code}.exit_code)"
            yield f"`{name}`", self._shell.command(sys.executable, "-c", program)

    def _planexec(self, name: str, *more: str | Path) -> tuple[str, Action]:
        return f"`{name}`", self._shell.command(PLANEXEC, *name.split(), *more)

    def _stop_a_handoff(self, plan: Path) -> None:
        working = self._api.script
        self._api.script = lambda _: Failure(401)
        self._shell.command(PLANEXEC, "handoff", plan, "--trust", must_succeed=False)()
        self._api.script = working

    def _clean_up(self) -> None:
        """Take away the runs' data, so that the check fails until the next run has added some, and commit."""
        (self._shell.folder / "app.py").write_text("")
        self._shell.command("sh", "-c", "rm -rf data-* && git add -A && git commit -qm Tidy --allow-empty")()


class _Models:
    """A planner that hands in the plan, and an executor that adds a folder of files for each step."""

    def __init__(self, files_a_step: int) -> None:
        self._files_a_step = files_a_step

    def __call__(self, request: Request) -> Reply:
        called = {made.name for made in request.calls}
        if "Plan mode is active" in request.text and "ExitPlanMode" not in called:
            return hand_in(_PLAN)(request)
        if VERDICT in request.tools and VERDICT not in called:
            return verdict()
        step = step_asked_for(request)
        if step is None:
            return say("Done.")
        folder = f"data-{uuid.uuid4().hex[:8]}"
        adding = f"for n in $(seq {self._files_a_step}); do echo {folder} $n > {folder}/$n.md; done"
        command = f"mkdir {folder} && {adding} && echo 'added = 1' >> app.py"
        return together(call("Bash", command=command), report(step))(request)
