"""Puts a workload through a front end, in a throw-away repository and home, with one meter."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from benchmarks.workload import TASK, Job, Workload, is_finished, make_repository, plan_text
from planexec.testing import ScriptedApi

HERE = Path(__file__).parent
PLANEXEC = str(Path(sys.executable).with_name("planexec"))
HAIKU = "claude-haiku-5-5"
PLAN_FILE = "../plan.md"
"""From the repository. It holds the workload's plan, for front ends that do not write their own."""
_METER_TOLERANCE = 0.001


@dataclass(frozen=True)
class FrontEnd:
    name: str
    command: Sequence[str]
    """Prints either planexec's receipt as JSON, or the dollars that it has spent."""
    variables: dict[str, str] = field(default_factory=dict)


def stock(name: str, *models: str, **variables: str) -> FrontEnd:
    command = [sys.executable, str(HERE / "stock.py"), TASK, *models]
    # On Anthropic's own API tool search is on; on a loopback address it has to be asked for.
    return FrontEnd(name, command, {"ENABLE_TOOL_SEARCH": "true", **variables})


def ours(name: str, planner: str, executor: str, *flags: str) -> FrontEnd:
    return FrontEnd(name, [PLANEXEC, "run", TASK, "--plan", planner, "--exec", executor, "--yes", "--json", *flags])


@dataclass(frozen=True)
class Measured:
    usd: float
    seconds: float
    receipt: dict | None
    sessions: int


@contextmanager
def scratch() -> Iterator[tuple[Path, Path]]:
    """Yield a home, and the place for a repository beside it."""
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder).resolve() / "home"
        home.mkdir()
        yield home, home.with_name("repository")


def equip(home: Path) -> None:
    """Give a user five skills and a 100-tool MCP server."""
    about = "Use when preparing a release of one of the team's services, to follow its checklist."
    for number in range(5):
        skill = home / f".claude/skills/team-{number}"
        skill.mkdir(parents=True)
        (skill / "SKILL.md").write_text(f"---\nname: team-{number}\ndescription: {about}\n---\nFollow it.\n")
    server = {"type": "stdio", "command": sys.executable, "args": [str(HERE / "mcp_server.py")]}
    (home / ".claude.json").write_text(json.dumps({"mcpServers": {"tracker": server}}))


def measure(front_end: FrontEnd, workload: Workload) -> Measured:
    """Run a workload to its end, and check the front end's own total against the meter."""
    with scratch() as (home, repository), ScriptedApi(Job(workload)) as api:
        make_repository(repository, workload)
        (repository / PLAN_FILE).write_text(plan_text(workload))
        environment = api.environment(home) | front_end.variables

        began = time.perf_counter()
        done = subprocess.run(
            front_end.command, cwd=repository, env=environment, capture_output=True, text=True, stdin=subprocess.DEVNULL
        )
        seconds = time.perf_counter() - began
        assert done.returncode == 0, f"{front_end.name} failed: {done.stderr[-2000:]}"
        assert is_finished(repository, workload), f"{front_end.name} left work undone"

        receipt, claimed_usd = _read_output(done.stdout)
        error = abs(claimed_usd - api.usd)
        assert error <= api.usd * _METER_TOLERANCE, f"{front_end.name} says {claimed_usd}, and the meter {api.usd}"
        sessions = {request.session for request in api.requests}
        return Measured(api.usd, seconds, receipt, len(sessions))


def _read_output(stdout: str) -> tuple[dict | None, float]:
    """Return a front end's receipt, if it has one, and the dollars that it claims."""
    output = json.loads(stdout)
    if isinstance(output, dict):
        return output, output["usd"]
    return None, output


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    rule = ["---"] * len(headers)
    for row in chain([headers, rule], rows):
        cells = " | ".join(str(cell) for cell in row)
        print(f"| {cells} |", flush=True)
    print(flush=True)
