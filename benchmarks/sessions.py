"""One session or many: the same plan and the same scripted executor, with sessions ended in four ways.

Usage: python -m benchmarks.sessions [others]. With `others`, it runs ten further cases.
"""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import anyio
from claude_agent_sdk import ClaudeAgentOptions, ClaudeSDKClient

from benchmarks.harness import HAIKU, HERE, PLAN_FILE, PLANEXEC, FrontEnd, Measured, measure, print_table
from benchmarks.stock import take_turn
from benchmarks.workload import Workload
from planexec import cli
from planexec.workflow.executor_session import SessionLength

SONNET = "claude-sonnet-5-6"


@dataclass(frozen=True)
class Case:
    name: str
    steps: int
    looks: int = 6
    shared: int = 0
    plan_names_shared: bool = True
    executor: str = HAIKU
    seed: int = 0

    @property
    def workload(self) -> Workload:
        return Workload(
            self.name,
            explorers=0,
            reads=0,
            edits=self.steps,
            looks=self.looks,
            seed=self.seed,
            shared=self.shared,
            plan_names_shared=self.plan_names_shared,
        )


STANDARD_CASES = (
    Case("6 steps", steps=6),
    Case("12 steps", steps=12),
    Case("12 steps, 3 shared files", steps=12, shared=3),
)
OTHER_CASES = (
    Case("1 step", steps=1, seed=1),
    Case("3 steps, 2 looks", steps=3, looks=2, seed=2),
    Case("10 steps, no looks", steps=10, looks=0, seed=3),
    Case("4 steps, 14 looks", steps=4, looks=14, seed=4),
    Case("24 steps, 2 looks", steps=24, looks=2, seed=5),
    Case("9 steps, 1 look, 7 shared files", steps=9, looks=1, shared=7, seed=6),
    Case("10 steps, 4 shared files that the plan does not name", steps=10, shared=4, plan_names_shared=False, seed=7),
    Case("Sonnet, 5 steps, 3 looks", steps=5, looks=3, executor=SONNET, seed=8),
    Case("Sonnet, 14 steps, 6 looks", steps=14, looks=6, executor=SONNET, seed=9),
    Case("Sonnet, 10 steps, 3 shared files", steps=10, shared=3, executor=SONNET, seed=10),
)


def drive_one_session() -> None:
    """Run planexec's command line, and never let it end a session between steps.

    It may still hand over at a price step. Without that, one session would be too dear to be worth comparing.
    """
    with mock.patch.object(SessionLength, "should_end_between_steps", return_value=False):
        cli.main()


def drive_a_session_for_each_step() -> None:
    """Run planexec's command line, and have it end the session after the cold read and after every step."""
    with mock.patch.object(SessionLength, "should_end_between_steps", return_value=True):
        cli.main()


def drive_bare_script() -> None:
    """Give each step to a fresh session with four tools, and print the dollars. The arguments are MODEL and STEPS."""
    model, steps = sys.argv[1:]
    plan = Path(PLAN_FILE).read_text()
    usd = 0.0
    for step in range(1, int(steps) + 1):
        usd += anyio.run(_run_bare_session, model, f"{plan}\nYour task is STEP {step}. Do it and stop.")
    print(usd)


async def _run_bare_session(model: str, prompt: str) -> float:
    # The system prompt is trimmed as planexec trims it, so that the bare script is as hard to beat as it can be.
    settings = {"includeGitInstructions": False, "env": {"CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1"}}
    options = ClaudeAgentOptions(
        model=model,
        permission_mode="acceptEdits",
        system_prompt={"type": "preset", "preset": "claude_code"},
        tools=["Read", "Bash", "Edit", "Write"],
        settings=json.dumps(settings),
    )
    async with ClaudeSDKClient(options) as client:
        result = await take_turn(client, prompt)
    return result.total_cost_usd


def driven_by(driver: str, *arguments: str) -> FrontEnd:
    """Return a front end that calls one of this module's drivers in a process of its own."""
    program = f"from benchmarks.sessions import {driver}; {driver}()"
    return FrontEnd(driver, [sys.executable, "-c", program, *arguments], {"PYTHONPATH": str(HERE.parent)})


def compare(case: Case) -> list[str]:
    """Run a case in each of the four ways, and return its row."""
    handoff = ["handoff", PLAN_FILE, "--exec", case.executor, "--json"]
    as_it_is = measure(FrontEnd("planexec", [PLANEXEC, *handoff]), case.workload)
    one_session = measure(driven_by("drive_one_session", *handoff), case.workload)
    each_step = measure(driven_by("drive_a_session_for_each_step", *handoff), case.workload)
    bare = measure(driven_by("drive_bare_script", case.executor, str(case.steps)), case.workload)
    return [
        case.name,
        f"{as_it_is.usd:.4f} ({as_it_is.sessions})",
        f"{one_session.usd:.4f}",
        f"{each_step.usd:.4f}",
        f"{as_it_is.usd / min(one_session.usd, each_step.usd) - 1:+.0%}",
        f"{bare.usd:.4f}",
        f"{as_it_is.usd / bare.usd - 1:+.0%}",
        f"{cost_of_cold_read(as_it_is):.4f}",
    ]


def cost_of_cold_read(run: Measured) -> float:
    return sum(phase["usd"] for phase in run.receipt["phases"] if phase["phase"] == "check")


def main() -> None:
    cases = OTHER_CASES if sys.argv[1:] == ["others"] else STANDARD_CASES
    with ThreadPoolExecutor(2) as pool:
        rows = list(pool.map(compare, cases))
    headers = (
        "USD",
        "planexec (sessions)",
        "one session",
        "a session for each step",
        "planexec over the cheaper",
        "bare script",
        "planexec over bare",
        "planexec's cold read",
    )
    print_table(headers, rows)


if __name__ == "__main__":
    main()
