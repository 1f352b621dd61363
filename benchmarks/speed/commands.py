"""The commands that call no model."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.harness import HAIKU, PLANEXEC, scratch
from benchmarks.speed.timing import Action, Row, Shell, compare, time_alone
from benchmarks.speed.trees import make_repository_of, source_names
from benchmarks.workload import STANDARD, TASK, Job, Workload, make_repository, plan_text
from planexec.testing import ScriptedApi

COMMANDS = (
    "--help",
    "presets",
    "runs",
    "check --static plan.md",
    "stats",
    "show",
    "show --diff",
    "undo",
    "show --html page.html",
    "policy log",
    "hooks try task",
    "quote plan.md --context 80k",
    "doctor",
)
HOOK_EVENTS = {
    "subagent hook": {
        "hook_event_name": "PreToolUse",
        "tool_name": "Agent",
        "tool_input": {"subagent_type": "Explore"},
    },
    "switch hook": {"hook_event_name": "PreModelSwitch", "from_model": "claude-opus-5-6", "to_model": HAIKU},
}
PLUGIN_EVENTS = {
    "the plugin's hook on each prompt": {"hook_event_name": "UserPromptSubmit"},
    "`/planexec:status`": {"hook_event_name": "UserPromptExpansion", "command_name": "planexec:status"},
    "`/planexec:undo`": {"hook_event_name": "UserPromptExpansion", "command_name": "planexec:undo"},
}


def startup() -> Iterator[Row]:
    with _after_one_run(STANDARD[0]) as shell:
        commands = {f"`{words}`": shell.command(PLANEXEC, *words.split()) for words in COMMANDS}
        imports = shell.command(sys.executable, "-c", "import typer, rich.console")
        yield from compare(commands, imports, "importing typer and rich")

        hooks = {
            name: shell.command(f"{PLANEXEC}-hook", stdin=json.dumps(event)) for name, event in HOOK_EVENTS.items()
        }
        yield from compare(hooks, shell.command(sys.executable, "-c", "pass"), "`python -c pass`", rounds=41)

        yield from compare(_plugin_commands(shell), imports, "importing typer and rich")


def _plugin_commands(shell: Shell) -> dict[str, Action]:
    """Return the plugin's hooks, for a session whose run is the project's only one."""
    state = Path(shell.environment["HOME"], ".local/state/planexec")
    [journal] = state.rglob("journal.jsonl")
    (state / "sessions").mkdir()
    (state / "sessions/timed.run").write_text(journal.parent.name)
    session = {"session_id": "timed", "cwd": str(shell.folder)}
    return {
        name: shell.command(f"{PLANEXEC}-hook", "Event", "--plugin", stdin=json.dumps(session | event))
        for name, event in PLUGIN_EVENTS.items()
    }


def at_scale() -> Iterator[Row]:
    yield from _long_plans()
    yield from _many_runs()


def _long_plans() -> Iterator[Row]:
    with scratch() as (home, repository), ScriptedApi(Job(STANDARD[0])) as api:
        make_repository_of(repository)
        shell = Shell(repository, api.environment(home))
        text = _long_plan()
        for kilobytes in (75, 300, 1200):
            plan = home / f"{kilobytes}.md"
            plan.write_text(text[: kilobytes * 1000])
            name = f"`check --static`, {kilobytes} KB plan, 50,000 files"
            yield time_alone(name, shell.command(PLANEXEC, "check", "--static", plan))


def _long_plan() -> str:
    names = source_names()
    prose = "Keep its order. " * 12
    steps = []
    for number in range(4000):
        steps.append(
            f"### Step {number}\n"
            f"- Modify: `{names[number * 7]}`\n"
            f"- Create: `src/pkg0/new_{number}.py`\n\n"
            f"See `{names[number * 11]}` and `lib/gone_{number}.py`. {prose}\n\n"
        )
    return "".join(steps)


def _many_runs() -> Iterator[Row]:
    with _after_one_run(STANDARD[1]) as shell:
        [journal] = Path(shell.environment["HOME"]).rglob("journal.jsonl")
        for number in range(1999):
            copy = journal.parent.with_name(f"20260101-{number:06}-copy")
            copy.mkdir()
            os.link(journal, copy / journal.name)
        for words in ("runs", "runs --limit 0", "runs --limit 0 --json", "stats"):
            yield time_alone(f"`{words}`, 2,000 runs", shell.command(PLANEXEC, *words.split()))


@contextmanager
def _after_one_run(workload: Workload) -> Iterator[Shell]:
    """Yield a shell in a project that has a policy, a plan and one finished run."""
    with scratch() as (home, repository), ScriptedApi(Job(workload)) as api:
        make_repository(repository, workload)
        (repository / "planexec.toml").write_text('exec = "haiku"\n[policy]\nmodels = ["opus", "haiku"]\n')
        (repository / "plan.md").write_text(plan_text(workload))
        shell = Shell(repository, api.environment(home))
        first_run = shell.command(PLANEXEC, "run", TASK, "--yes")
        first_run()
        yield shell
