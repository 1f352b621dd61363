"""The blocking Python API, which the command line calls too. A run that fails raises nothing: see `Result.status`."""

from collections.abc import Callable, Sequence
from typing import Unpack

from planexec import api_requests
from planexec.api_requests import Options, StrPath
from planexec.errors import Stop
from planexec.results import Result
from planexec.workflow.batch_results import BatchResults
from planexec.workflow.job import Request


def run(task: str, /, *, worktree: bool = False, **options: Unpack[Options]) -> Result:
    """Plan, approve, execute and verify. It needs `yes=True` or an `approve` callback."""
    return _launch(lambda: api_requests.run(task, worktree, options), options)[0]


def plan(task: str, /, *, output: StrPath | None = None, **options: Unpack[Options]) -> Result:
    """Plan, export and stop."""
    return _launch(lambda: api_requests.plan(task, output, options), options)[0]


def handoff(
    path: StrPath, /, *, steps: str | None = None, worktree: bool = False, **options: Unpack[Options]
) -> Result:
    """Check, execute and verify a Markdown plan."""
    return _launch(lambda: api_requests.handoff(path, steps, worktree, options), options)[0]


def handoff_all(
    paths: Sequence[StrPath], /, *, jobs: int = 1, in_order: bool = False, **options: Unpack[Options]
) -> BatchResults:
    """Hand off each plan in a worktree of its own, `jobs` at a time, under one budget.

    Plans that build on each other, by `depends_on` or `in_order`, end on one branch: see `BatchResults.whole`.
    """
    return _launch(lambda: api_requests.handoff_all(paths, jobs, in_order, options), options)


def compare(path: StrPath, executors: Sequence[str], /, *, jobs: int = 1, **options: Unpack[Options]) -> list[Result]:
    """Hand off one plan to each executor, in a worktree each. None may escalate."""
    return _launch(lambda: api_requests.compare(path, executors, jobs, options), options)


def check(path: StrPath, /, *, static: bool = False, strict: bool = False, **options: Unpack[Options]) -> Result:
    """Lint a plan and, unless `static`, have the executor read it cold. `strict` fails on warnings."""
    if static:
        return lint([path], strict=strict, **options)[0]
    return check_all([path], strict=strict, **options)[0]


def check_all(paths: Sequence[StrPath], /, *, strict: bool = False, **options: Unpack[Options]) -> list[Result]:
    """Lint each plan, and have the executor read it cold."""
    return _launch(lambda: api_requests.check_all(paths, strict, options), options)


def lint(paths: Sequence[StrPath], /, *, strict: bool = False, **options: Unpack[Options]) -> list[Result]:
    """Lint each plan. It is free, and no run is recorded."""
    return api_requests.lint(paths, strict, options)


def resume(run: str | None = None, /, *, answer: str | None = None, **options: Unpack[Options]) -> Result:
    """Carry on with a run from where it stopped, by default the latest. A chain returns its result as a whole."""
    results = resume_all(run, answer=answer, **options)
    return results.whole or results[0]


def resume_all(run: str | None = None, /, *, answer: str | None = None, **options: Unpack[Options]) -> BatchResults:
    """Do as `resume`, and return the result of each plan, as `handoff_all` does."""
    return _launch(lambda: api_requests.resume(run, answer, options), options)


def follow(request: str, /, *, run: str | None = None, replan: bool = False, **options: Unpack[Options]) -> Result:
    """Have the executor do more on top of a finished run, by default the latest. `replan` has it planned first."""
    return _launch(lambda: api_requests.follow(request, run, replan, options), options)[0]


def _launch(make_request: Callable[[], Request], options: Options) -> BatchResults:
    try:
        request = make_request()
        # After the cheap refusals, because it brings the SDK and that takes a second.
        from planexec.workflow.launch import Launch

        return Launch(request, api_requests.caller(options)).run_blocking()
    except Stop as stop:
        return BatchResults([Result.of(stop)])
