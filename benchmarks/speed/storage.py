"""The disk and memory that runs take in a tree with large untracked files."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.harness import PLANEXEC, scratch
from benchmarks.speed.timing import Row, Shell
from benchmarks.workload import STANDARD, make_repository
from planexec.testing import Reply, Request, ScriptedApi, call, say
from planexec.testing.actors import REPORT, VERDICT, report, verdict

_MEGABYTE = 1_000_000


def disk_and_memory() -> Iterator[Row]:
    with _project_with({"dump.sql": 60, "dist/bundle.js": 40}) as (shell, plan):
        seconds = sum(shell.watch(PLANEXEC, "handoff", plan, "--verify", "true").seconds for _ in range(20))
        kept = _megabytes_in(plan.parent / ".local/state/planexec")
        yield ["twenty runs, 100 MB untracked", f"{seconds / 20:.1f} s each", f"{kept:.0f} MB kept"]
    with _project_with({"dump.sql": 400}) as (shell, plan):
        usage = shell.watch(PLANEXEC, "handoff", plan, "--verify", "true")
        yield ["one run, a file of 400 MB", f"{usage.seconds:.1f} s", f"peak {usage.peak_megabytes:.0f} MB of memory"]


@contextmanager
def _project_with(megabytes: dict[str, int]) -> Iterator[tuple[Shell, Path]]:
    """Yield a shell in a project with these files, which cannot be compressed, and a plan in its home."""
    with scratch() as (home, repository), ScriptedApi(_add_a_line) as api:
        make_repository(repository, STANDARD[0])
        noise = random.Random(1)
        for name, size in megabytes.items():
            (repository / name).parent.mkdir(exist_ok=True)
            with (repository / name).open("wb") as file:
                file.writelines(noise.randbytes(_MEGABYTE) for _ in range(size))
        plan = home / "plan.md"
        plan.write_text("Add a line.\n\n- Modify: `notes.txt`\n")
        (repository / "notes.txt").touch()
        yield Shell(repository, api.environment(home)), plan


def _add_a_line(request: Request) -> Reply:
    if VERDICT in request.tools and not request.calls:
        return verdict()
    made = [earlier.name for earlier in request.calls]
    if "Bash" not in made:
        return call("Bash", command="echo line >> notes.txt")
    return say("Done.") if REPORT in made else report()


def _megabytes_in(folder: Path) -> float:
    """Count each file once, however many hard links it has."""
    sizes = {file.lstat().st_ino: file.lstat().st_blocks * 512 for file in folder.rglob("*")}
    return sum(sizes.values()) / _MEGABYTE
