"""The commands that plan, check and execute."""

import math
import sys
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any, NamedTuple, NoReturn, TypeVar

import typer

from planexec.cli import detaching, options
from planexec.cli.exits import (
    batch_status,
    finish,
    finish_batch,
    finish_plans,
    print_batch,
    print_json,
    print_ok,
    show_result,
)
from planexec.cli.options import EVERY_KEY, Flags, InOrder, every_key_except, with_flags
from planexec.cli.terminal import can_ask, has_terminal_to_itself, read_task
from planexec.errors import Invalid, Status
from planexec.results import Result

app = typer.Typer()

T = TypeVar("T")


class Invocation(NamedTuple):
    """How a command was asked to run: its settings, who answers its questions, and who reads its output."""

    flags: Flags
    trust: bool
    as_json: bool
    yes: bool = False
    detach: bool = False

    def call(self, function: Callable[..., Awaitable[T]], *arguments: Any, many: bool = False, **choices: Any) -> T:
        """Call a function of `aio`, and show its progress. With `detach`, leave it to another process and exit."""
        import anyio

        choices |= {"yes": self.yes, "trust": self.trust}
        if self.detach:
            detaching.start(function.__name__, arguments, self.flags, choices, as_json=self.as_json)
        return anyio.run(_in_live_view, partial(function, *arguments, **self.flags, **choices), many)

    def conclude(self, result: Result) -> NoReturn:
        """Print the receipt and exit. A person at a terminal is first offered what can be done next."""
        if self.yes or self.as_json or not result.run or not has_terminal_to_itself():
            finish(result, self.as_json)

        from planexec import aio
        from planexec.cli.after_run import Menu

        show_result(result, as_json=False)
        follow = partial(self._replace(flags={}).call, aio.follow)  # a follow-up has the settings of its parent
        sys.exit(Menu(result, follow).run())


async def _in_live_view(start: Callable[..., Awaitable[T]], many: bool) -> T:
    from planexec.ui.live import LiveView

    view = LiveView(many=many)
    user = None
    if can_ask():
        from planexec.ui.terminal_user import TerminalUser

        user = TerminalUser(view)
    async with view.shown(takes_input=has_terminal_to_itself() and not many):
        return await start(user=user, watch=view.watch, ends_on_signal=True)


@app.command()
@with_flags(*EVERY_KEY)
def run(
    flags: Flags,
    task: options.Task = None,
    file: options.TaskFile = None,
    no_plan: Annotated[bool, typer.Option("--no-plan", help="For a small task: let the executor go first.")] = False,
    yes: options.Yes = False,
    worktree: options.Worktree = False,
    detach: options.Detach = False,
    trust: options.Trust = False,
    as_json: options.Json = False,
) -> None:
    """Plan a task on one model, execute it on another, and verify it."""
    from planexec import aio

    invocation = Invocation(flags, trust, as_json, yes, detach)
    result = invocation.call(aio.run, read_task(task, file), worktree=worktree, no_plan=no_plan)
    invocation.conclude(result)


@app.command()
@with_flags(*EVERY_KEY)
def plan(
    flags: Flags,
    task: options.Task = None,
    file: options.TaskFile = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", metavar="FILE", help="Save the plan here.")] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", hidden=True)] = False,
    trust: options.Trust = False,
    as_json: options.Json = False,
) -> None:
    """Plan a task, save the plan, and stop."""
    from planexec import aio

    result = Invocation(flags, trust, as_json).call(aio.plan, read_task(task, file), output=output)
    finish(result, as_json)


@app.command()
@with_flags(*EVERY_KEY)
def handoff(
    flags: Flags,
    plans: options.PlansToHandOff = None,
    steps: Annotated[str | None, typer.Option(metavar="3-5,8", help="Do only these steps.")] = None,
    jobs: options.Jobs = 1,
    in_order: InOrder = False,
    yes: options.SkipCommands = False,
    detach: options.Detach = False,
    trust: options.Trust = False,
    worktree: options.Worktree = False,
    as_json: options.Json = False,
) -> None:
    """Check, execute and verify Markdown plans. Several get a worktree each."""
    from planexec import aio
    from planexec.cli.plan_sources import plan_files

    invocation = Invocation(flags, trust, as_json, yes, detach)
    plans = plan_files(plans, flags, may_ask=not (yes or as_json))
    if len(plans) == 1:
        result = invocation.call(aio.handoff, plans[0], steps=steps, worktree=worktree)
        invocation.conclude(result)

    if steps:
        raise Invalid("--steps takes one plan.", "Hand the plans off one at a time.")
    results = invocation.call(aio.handoff_all, plans, jobs=jobs, in_order=in_order, many=True)
    finish_plans(results, as_json)


@app.command()
@with_flags(*every_key_except("exec", "escalate"))
def compare(
    flags: Flags,
    plan: options.PlanFile,
    executors: Annotated[str, typer.Option("--exec", metavar="A,B", help="The models to compare.")],
    jobs: options.Jobs = 1,
    yes: options.SkipCommands = False,
    trust: options.Trust = False,
    as_json: options.Json = False,
) -> None:
    """Execute one plan on several models, each in its own worktree."""
    from planexec import aio

    models = [name.strip() for name in executors.split(",")]
    results = Invocation(flags, trust, as_json, yes).call(aio.compare, plan, models, jobs=jobs, many=True)

    status = batch_status(results)
    best = _cheapest(results, Status.VERIFIED) or _cheapest(results, Status.PASSED)
    if best is None:
        finish_batch(status, results, as_json, keep=None)
    # A model that fails is a finding of the comparison, and no failure of it.
    if status.exit_code <= Status.UNDERSPECIFIED.exit_code:
        status = Status.OK
    finish_batch(status, results, as_json, keep=best.branch)


def _cheapest(results: list[Result], status: Status) -> Result | None:
    def cost(result: Result) -> float:
        return math.inf if result.usd is None else result.usd

    matching = [result for result in results if result.status is status]
    return min(matching, key=cost, default=None)


@app.command()
@with_flags(*EVERY_KEY)
def check(
    flags: Flags,
    plans: options.PlanFiles,
    static: Annotated[bool, typer.Option("--static", help="Lint only: call no model.")] = False,
    strict: Annotated[bool, typer.Option("--strict", help="Fail on warnings too.")] = False,
    trust: options.Trust = False,
    as_json: options.Json = False,
) -> None:
    """Lint plans, and have the executor read them cold. No file changes."""
    from planexec.ui.reports import show_plan_checks

    if static:
        from planexec.config.load import load
        from planexec.plans.lint import check_statically

        project = load(Path.cwd(), flags).project
        results = check_statically([path.resolve() for path in plans], project, strict=strict)
    else:
        from planexec import aio

        results = Invocation(flags, trust, as_json).call(aio.check_all, plans, strict=strict, many=len(plans) > 1)

    status = batch_status(results)
    is_single = len(results) == 1
    if is_single and (not static or status is Status.INVALID):
        finish(results[0], as_json)
    if not as_json:
        show_plan_checks(results)
    elif is_single:
        print_json(results[0])
    else:
        print_batch(status, results)
    sys.exit(status.exit_code)


@app.command()
@with_flags("preset", "plan", "exec", "via")
def quote(
    flags: Flags,
    plan: options.PlanFile,
    context: Annotated[str, typer.Option(metavar="TOKENS", help="The planner's context, such as 80000 or 80k.")],
    cold: Annotated[bool, typer.Option("--cold", help="The planner's cache has expired.")] = False,
    as_json: options.Json = False,
) -> None:
    """Price stay, switch and handoff side by side. Calls no model."""
    from planexec.config.load import load
    from planexec.cost.money import parse_tokens
    from planexec.plans import document
    from planexec.ui.console import out
    from planexec.ui.quote import show_quote

    config = load(Path.cwd(), flags)
    plan_document = document.load(plan)
    context_tokens = parse_tokens(context)

    # Slow to import, so bad input is refused first.
    from planexec.workflow.quoting import quote_alone

    quoted = quote_alone(config, plan_document, context_tokens, cache_warm=not cold)
    if as_json:
        print_ok(estimate=True, quote=quoted)
    else:
        show_quote(out, quoted)


@app.command()
@with_flags(*every_key_except("preset", "plans_dir"))
def resume(
    flags: Flags,
    run: options.RunId = None,
    answer: Annotated[str | None, typer.Option(metavar="TEXT", help="The answer to the executor's question.")] = None,
    yes: options.Yes = False,
    detach: options.Detach = False,
    trust: options.Trust = False,
    as_json: options.Json = False,
) -> None:
    """Carry on from where a run or a chain stopped. Flags replace the settings that it began with."""
    from planexec import aio

    invocation = Invocation(flags, trust, as_json, yes, detach)
    results = invocation.call(aio.resume_all, run, answer=answer)
    if results.whole:  # it is a chain
        finish_plans(results, as_json)
    invocation.conclude(results[0])


@app.command()
@with_flags(*every_key_except("preset", "plans_dir"))
def follow(
    flags: Flags,
    request: options.Task = None,
    file: options.TaskFile = None,
    run: Annotated[str | None, typer.Option(metavar="RUN", help="The run to build on; by default the latest.")] = None,
    replan: Annotated[bool, typer.Option("--replan", help="Have the planner plan it first.")] = False,
    yes: options.Yes = False,
    detach: options.Detach = False,
    trust: options.Trust = False,
    as_json: options.Json = False,
) -> None:
    """Ask for more on top of a finished run. It is judged like any run, and undone on its own."""
    from planexec import aio

    invocation = Invocation(flags, trust, as_json, yes, detach)
    result = invocation.call(aio.follow, read_task(request, file), run=run, replan=replan)
    invocation.conclude(result)


@app.command()
def demo(as_json: options.Json = False) -> None:
    """Watch a scripted run on a throw-away repository, for free."""
    from planexec.testing.demo import run_demo

    sys.exit(run_demo(as_json))
