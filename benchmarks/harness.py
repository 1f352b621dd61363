"""Puts a workload through a front end, in a throw-away repository and home, with one meter."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.workload import TASK, Job, Workload, is_finished, make_repository
from planexec.testing import ScriptedApi

HERE = Path(__file__).parent
PLANEXEC = str(Path(sys.executable).with_name("planexec"))
HAIKU = "claude-haiku-5-5"


@dataclass(frozen=True)
class FrontEnd:
    name: str
    command: Sequence[str]
    variables: dict[str, str] = field(default_factory=dict)


def stock(name: str, *models: str, **variables: str) -> FrontEnd:
    # On Anthropic's own API tool search is on; on a loopback address it has to be asked for.
    return FrontEnd(
        name, [sys.executable, str(HERE / "stock.py"), TASK, *models], {"ENABLE_TOOL_SEARCH": "true", **variables}
    )


def ours(name: str, planner: str, executor: str, *flags: str) -> FrontEnd:
    return FrontEnd(name, [PLANEXEC, "run", TASK, "--plan", planner, "--exec", executor, "--yes", "--json", *flags])


@dataclass(frozen=True)
class Measured:
    usd: float
    seconds: float
    receipt: dict | None


@contextmanager
def scratch() -> Iterator[tuple[Path, Path]]:
    """A home, and the place for a repository."""
    with tempfile.TemporaryDirectory() as folder:
        (home := Path(folder).resolve() / "home").mkdir()
        yield home, home.with_name("repository")


def equip(home: Path) -> None:
    """Five skills and a 100-tool MCP server."""
    for number in range(5):
        (skill := home / f".claude/skills/team-{number}").mkdir(parents=True)
        about = "Use when preparing a release of one of the team's services, to follow its checklist."
        (skill / "SKILL.md").write_text(f"---\nname: team-{number}\ndescription: {about}\n---\nFollow it.\n")
    server = {"type": "stdio", "command": sys.executable, "args": [str(HERE / "mcp_server.py")]}
    (home / ".claude.json").write_text(json.dumps({"mcpServers": {"tracker": server}}))


def measure(front_end: FrontEnd, workload: Workload, *, equipped: bool = False) -> Measured:
    with scratch() as (home, repository), ScriptedApi(Job(workload)) as api:
        make_repository(repository, workload)
        if equipped:
            equip(home)
        environment, began = api.environment(home) | front_end.variables, time.perf_counter()
        done = subprocess.run(
            front_end.command, cwd=repository, env=environment, capture_output=True, text=True, stdin=subprocess.DEVNULL
        )
        seconds = time.perf_counter() - began
        assert not done.returncode and is_finished(repository, workload), f"{front_end.name}: {done.stderr[-2000:]}"
        reported = json.loads(done.stdout)
        receipt = reported if isinstance(reported, dict) else None
        claimed = receipt["usd"] if receipt else reported
        assert abs(claimed - api.usd) <= api.usd * 0.001, f"{front_end.name} says {claimed}, and the meter {api.usd}"
        return Measured(api.usd, seconds, receipt)


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    for row in (headers, ["---"] * len(headers), *rows):
        print("| " + " | ".join(map(str, row)) + " |")
    print(flush=True)
