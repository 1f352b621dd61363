"""The commands that plan, check and execute."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, NoReturn

import typer

from planexec.cli import options as o
from planexec.cli.exits import finish, print_json, print_many, print_ok, worst
from planexec.errors import Invalid, Status
from planexec.files import MAX_BYTES, decode, read_text
from planexec.results import Result

app = typer.Typer()


@contextmanager
def _watched(flags: o.Flags, trust: bool, *, many: bool = False) -> Iterator[dict[str, Any]]:
    """The options for an API call that a person may be watching."""
    from planexec.ui.live import LiveView
    from planexec.ui.terminal_user import TerminalUser

    with LiveView(many=many) as view:
        person = {"user": TerminalUser(view)} if sys.stdin and sys.stdin.isatty() and sys.stderr.isatty() else {}
        yield {**flags, **person, "trust": trust, "on_event": view}


def _task(task: str | None, file: Path | None) -> str:
    if (task is None) == (file is None):
        raise Invalid(
            "Give the task once: as an argument, with --file, or as - for stdin.", "See `planexec run --help`."
        )
    if file:
        return read_text(file).strip()
    if task == "-":
        return decode(sys.stdin.buffer.read(MAX_BYTES + 1), "The task on stdin").strip()
    return (task or "").removeprefix(o.DASH_GUARD)


@app.command()
@o.with_flags(*o.EVERY_KEY)
def run(
    flags: o.Flags,
    task: o.Task = None,
    file: o.TaskFile = None,
    yes: o.Yes = False,
    trust: o.Trust = False,
    worktree: o.Worktree = False,
    as_json: o.Json = False,
) -> None:
    """Plan a task on one model, execute it on another, and verify it."""
    from planexec import api

    wanted = _task(task, file)
    with _watched(flags, trust) as options:
        result = api.run(wanted, worktree=worktree, yes=yes, **options)
    finish(result, as_json)


@app.command()
@o.with_flags(*o.EVERY_KEY)
def plan(
    flags: o.Flags,
    task: o.Task = None,
    file: o.TaskFile = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", metavar="FILE", help="Save the plan here.")] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", hidden=True)] = False,
    trust: o.Trust = False,
    as_json: o.Json = False,
) -> None:
    """Plan a task, save the plan, and stop."""
    from planexec import api

    wanted = _task(task, file)
    with _watched(flags, trust) as options:
        result = api.plan(wanted, output=output, **options)
    finish(result, as_json)


@app.command()
@o.with_flags(*o.EVERY_KEY)
def handoff(
    flags: o.Flags,
    plans: o.PlanFiles,
    steps: Annotated[str | None, typer.Option(metavar="3-5,8", help="Do only these steps.")] = None,
    jobs: o.Jobs = 1,
    yes: o.SkipCommands = False,
    trust: o.Trust = False,
    worktree: o.Worktree = False,
    as_json: o.Json = False,
) -> None:
    """Check, execute and verify Markdown plans. Several get a worktree each."""
    from planexec import api

    if len(plans) == 1:
        with _watched(flags, trust) as options:
            result = api.handoff(plans[0], steps=steps, worktree=worktree, yes=yes, **options)
        finish(result, as_json)
    if steps:
        raise Invalid("--steps takes one plan.", "Hand the plans off one at a time.")
    with _watched(flags, trust, many=True) as options:
        results = api.handoff_all(plans, jobs=jobs, yes=yes, **options)
    _finish_many(worst(results), results, as_json)


@app.command()
@o.with_flags(*(key for key in o.EVERY_KEY if key not in ("exec", "escalate")))
def compare(
    flags: o.Flags,
    plan: o.PlanFile,
    executors: Annotated[str, typer.Option("--exec", metavar="A,B", help="The models to compare.")],
    jobs: o.Jobs = 1,
    yes: o.SkipCommands = False,
    trust: o.Trust = False,
    as_json: o.Json = False,
) -> None:
    """Execute one plan on several models, each in its own worktree."""
    from planexec import api

    with _watched(flags, trust, many=True) as options:
        results = api.compare(plan, [name.strip() for name in executors.split(",")], jobs=jobs, yes=yes, **options)
    verified = [result for result in results if result.status is Status.VERIFIED]
    best = min(verified, key=lambda result: (result.usd is None, result.usd), default=None)
    # A model that fails is a finding of the comparison, and no failure of it.
    status = Status.OK if best and worst(results).exit_code <= Status.UNDERSPECIFIED.exit_code else worst(results)
    _finish_many(status, results, as_json, keep=best.branch if best else None)


def _finish_many(status: Status, results: list[Result], as_json: bool, **more: str | None) -> NoReturn:
    from planexec.ui.tables import show_batch

    if not results[0].run:
        finish(results[0], as_json)
    print_many(status, results, **more) if as_json else show_batch(results, more.get("keep"))
    sys.exit(status.exit_code)


@app.command()
@o.with_flags(*o.EVERY_KEY)
def check(
    flags: o.Flags,
    plans: o.PlanFiles,
    static: Annotated[bool, typer.Option("--static", help="Lint only: call no model.")] = False,
    strict: Annotated[bool, typer.Option("--strict", help="Fail on warnings too.")] = False,
    trust: o.Trust = False,
    as_json: o.Json = False,
) -> None:
    """Lint plans, and have the executor read them cold. Nothing is written."""
    from planexec import api
    from planexec.ui import tables

    if static:
        results = api.lint(plans, strict=strict, **flags)
    else:
        with _watched(flags, trust, many=len(plans) > 1) as options:
            results = api.check_all(plans, strict=strict, **options)
    if len(results) == 1 and not (static and results[0].status is not Status.INVALID):
        finish(results[0], as_json)
    if as_json:
        print_json(results[0]) if len(results) == 1 else print_many(worst(results), results)
    else:
        tables.show_checks(results)
    sys.exit(worst(results).exit_code)


@app.command()
@o.with_flags("preset", "plan", "exec", "via")
def quote(
    flags: o.Flags,
    plan: o.PlanFile,
    context: Annotated[str, typer.Option(metavar="TOKENS", help="The planner's context, such as 80000 or 80k.")],
    cold: Annotated[bool, typer.Option("--cold", help="The planner's cache has expired.")] = False,
    as_json: o.Json = False,
) -> None:
    """Price stay, switch and handoff side by side. Calls no model."""
    from planexec.config.load import load
    from planexec.cost.money import parse_tokens
    from planexec.plans import document
    from planexec.ui.console import out
    from planexec.ui.quote import show_quote

    config, read, tokens = load(Path.cwd(), flags), document.load(plan), parse_tokens(context)
    from planexec.workflow.quoting import quote_alone

    quoted = quote_alone(config, read, tokens, cache_warm=not cold)
    print_ok(estimate=True, quote=quoted) if as_json else show_quote(out, quoted)


@app.command()
@o.with_flags(*(key for key in o.EVERY_KEY if key not in ("preset", "plans_dir")))
def resume(
    flags: o.Flags,
    run: o.RunId = None,
    answer: Annotated[str | None, typer.Option(metavar="TEXT", help="The answer to the executor's question.")] = None,
    yes: o.Yes = False,
    trust: o.Trust = False,
    as_json: o.Json = False,
) -> None:
    """Carry on from the last finished phase. Flags replace the run's frozen settings."""
    from planexec import api

    with _watched(flags, trust) as options:
        result = api.resume(run, answer=answer, yes=yes, **options)
    finish(result, as_json)


@app.command()
def demo(as_json: o.Json = False) -> None:
    """Watch a scripted run on a throw-away repository, for free."""
    from planexec.testing.demo import run_demo

    sys.exit(run_demo(as_json))
