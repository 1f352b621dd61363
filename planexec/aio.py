"""The Python API for async code: the same functions as `planexec`'s, to be awaited.

Cancelling one stops its processes and records the run as interrupted, so that `resume` can carry on.
"""

import importlib
from collections.abc import Callable, Sequence
from typing import Unpack

from planexec import api_requests
from planexec.api_requests import Options, StrPath
from planexec.errors import Stop
from planexec.results import Result
from planexec.workflow.batch_results import BatchResults
from planexec.workflow.job import Request
from planexec.workflow.shared.threads import in_thread


async def run(task: str, /, *, worktree: bool = False, **options: Unpack[Options]) -> Result:
    """Plan, approve, execute and verify. It needs `yes=True` or an `approve` callback, which may be async."""
    results = await _launch(lambda: api_requests.run(task, worktree, options), options)
    return results[0]


async def plan(task: str, /, *, output: StrPath | None = None, **options: Unpack[Options]) -> Result:
    """Plan, export and stop."""
    results = await _launch(lambda: api_requests.plan(task, output, options), options)
    return results[0]


async def handoff(
    path: StrPath, /, *, steps: str | None = None, worktree: bool = False, **options: Unpack[Options]
) -> Result:
    """Check, execute and verify a Markdown plan."""
    results = await _launch(lambda: api_requests.handoff(path, steps, worktree, options), options)
    return results[0]


async def handoff_all(
    paths: Sequence[StrPath], /, *, jobs: int = 1, in_order: bool = False, **options: Unpack[Options]
) -> BatchResults:
    """Hand off each plan in a worktree of its own, `jobs` at a time, under one budget.

    Plans that build on each other, by `depends_on` or `in_order`, end on one branch: see `BatchResults.whole`.
    """
    return await _launch(lambda: api_requests.handoff_all(paths, jobs, in_order, options), options)


async def compare(
    path: StrPath, executors: Sequence[str], /, *, jobs: int = 1, **options: Unpack[Options]
) -> list[Result]:
    """Hand off one plan to each executor, in a worktree each. None may escalate."""
    return await _launch(lambda: api_requests.compare(path, executors, jobs, options), options)


async def check(path: StrPath, /, *, static: bool = False, strict: bool = False, **options: Unpack[Options]) -> Result:
    """Lint a plan and, unless `static`, have the executor read it cold. `strict` fails on warnings."""
    if static:
        results = await in_thread(api_requests.lint, [path], strict, options)
    else:
        results = await _launch(lambda: api_requests.check_all([path], strict, options), options)
    return results[0]


async def resume(run: str | None = None, /, *, answer: str | None = None, **options: Unpack[Options]) -> Result:
    """Carry on with a run from where it stopped, by default the latest. A chain returns its result as a whole."""
    results = await resume_all(run, answer=answer, **options)
    return results.whole or results[0]


async def resume_all(
    run: str | None = None, /, *, answer: str | None = None, **options: Unpack[Options]
) -> BatchResults:
    """Do as `resume`, and return the result of each plan, as `handoff_all` does."""
    return await _launch(lambda: api_requests.resume(run, answer, options), options)


async def follow(
    request: str, /, *, run: str | None = None, replan: bool = False, **options: Unpack[Options]
) -> Result:
    """Have the executor do more on top of a finished run, by default the latest. `replan` has it planned first."""
    results = await _launch(lambda: api_requests.follow(request, run, replan, options), options)
    return results[0]


async def _launch(make_request: Callable[[], Request], options: Options) -> BatchResults:
    try:
        request = await in_thread(make_request)
        await in_thread(importlib.import_module, "planexec.workflow.launch")  # it brings the SDK, which takes a second
        from planexec.workflow.launch import Launch

        return await Launch(request, api_requests.caller(options)).run()
    except Stop as stop:
        return BatchResults([Result.of(stop)])
