"""The Python API, for async code. The command line calls it too, and `api.py` makes the blocking one from it.

Each function takes the keys of a preset as keywords, and `cwd`, `yes`, `trust`, `on_event`, `approve` and `user`.
A run that fails raises nothing: see `Result.status`. Cancelling one stops its processes and records it as interrupted,
so that `resume` can carry on.
"""

import inspect
from collections.abc import Awaitable, Callable, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import anyio
from msgspec.structs import replace

from planexec.config.load import Config, load
from planexec.errors import Invalid, Stop
from planexec.events import Kind
from planexec.plans import dependencies, document
from planexec.plans.lint import check_statically
from planexec.plans.listing import with_earlier_list
from planexec.results import BatchResults, Result
from planexec.store.runs import Runs
from planexec.threads import import_in_thread, in_thread
from planexec.user import Decision, Proposal, User
from planexec.workflow.job import Caller, Job, Request, Resume, Start, follow_up_job

StrPath = str | PathLike[str]
Options = dict[str, Any]

_CALLER_KEYS = ("cwd", "yes", "trust", "on_event", "approve", "user", "watch", "ends_on_signal")
_LONGEST_TASK = 500_000


async def run(task: str, /, *, worktree: bool = False, no_plan: bool = False, **options: Any) -> Result:
    """Plan, approve, execute and verify. It needs `yes=True` or an `approve` callback.

    With `no_plan` there is nothing to approve: the executor goes first, and the planner is called only if it is
    blocked or out of tries.
    """

    def request() -> Start:
        kind: Kind = "handoff" if no_plan else "run"  # the task itself is handed off as the plan
        return Start([Job(kind, _config(options), _checked(task), worktree=worktree, no_plan=no_plan)])

    return (await _launch(request, options))[0]


async def plan(task: str, /, *, output: StrPath | None = None, **options: Any) -> Result:
    """Plan, export and stop."""

    def request() -> Start:
        path = _path(output, options) if output else None
        if path and path.exists():
            raise Invalid(f"{output} already exists, and a plan never replaces a file.", "Choose another name for -o.")
        return Start([Job("plan", _config(options), _checked(task), output=path)])

    return (await _launch(request, options))[0]


async def handoff(path: StrPath, /, *, steps: str | None = None, worktree: bool = False, **options: Any) -> Result:
    """Check, execute and verify a Markdown plan."""

    def request() -> Start:
        return Start([_job_for_plan("handoff", path, options, steps=steps, worktree=worktree)])

    return (await _launch(request, options))[0]


async def handoff_all(
    paths: Sequence[StrPath], /, *, jobs: int = 1, in_order: bool = False, **options: Any
) -> BatchResults:
    """Hand off each plan in a worktree of its own, `jobs` at a time, under one budget.

    Plans that build on each other, by `depends_on` or `in_order`, end on one branch: see `BatchResults.whole`.
    """

    def request() -> Start:
        alone = [_job_for_plan("handoff", path, options, worktree=True) for path in paths]
        files = [dependencies.PlanFile(job.plan_path, job.plan.links) for job in alone if job.plan and job.plan_path]
        all_needs = dependencies.resolve(files, in_order=in_order)
        return Start([replace(job, needs=needs) for job, needs in zip(alone, all_needs, strict=True)], jobs)

    return await _launch(request, options)


async def compare(path: StrPath, executors: Sequence[str], /, *, jobs: int = 1, **options: Any) -> list[Result]:
    """Hand off one plan to each executor, in a worktree each. None may escalate."""

    def job_for(executor: str) -> Job:
        its_options = options | {"exec": executor, "escalate": ()}
        return _job_for_plan("handoff", path, its_options, worktree=True, label=executor)

    def request() -> Start:
        return Start([job_for(executor) for executor in executors], jobs)

    return await _launch(request, options)


async def check(path: StrPath, /, *, static: bool = False, strict: bool = False, **options: Any) -> Result:
    """Lint a plan and, unless `static`, have the executor read it cold. `strict` fails on warnings."""
    if static:
        return await in_thread(lint, path, strict, options)
    return (await check_all([path], strict=strict, **options))[0]


async def check_all(paths: Sequence[StrPath], /, *, strict: bool = False, **options: Any) -> list[Result]:
    """Lint each plan, and have the executor read it cold."""

    def request() -> Start:
        return Start([_job_for_plan("check", path, options, strict=strict) for path in paths])

    return await _launch(request, options)


async def resume(run: str | None = None, /, *, answer: str | None = None, **options: Any) -> Result:
    """Carry on with a run from where it stopped, by default the latest. A chain returns its result as a whole."""
    results = await resume_all(run, answer=answer, **options)
    return results.whole or results[0]


async def resume_all(run: str | None = None, /, *, answer: str | None = None, **options: Any) -> BatchResults:
    """Do as `resume`, and return the result of each plan, as `handoff_all` does."""

    def request() -> Resume:
        return Resume(_runs(options).find(run), _flags(options), answer)

    return await _launch(request, options)


async def follow(request: str, /, *, run: str | None = None, replan: bool = False, **options: Any) -> Result:
    """Have the executor do more on top of a finished run, by default the latest. `replan` has it planned first."""

    def start() -> Start:
        return Start([follow_up_job(_runs(options), run, _checked(request), _flags(options), replan=replan)])

    return (await _launch(start, options))[0]


def lint(path: StrPath, strict: bool, options: Options) -> Result:
    """Return the static check of a plan, which needs no run."""
    try:
        return check_statically([_path(path, options)], _config(options).project, strict=strict)[0]
    except Stop as stop:
        return Result.of(stop)


async def _launch(make_request: Callable[[], Request], options: Options) -> BatchResults:
    try:
        request = await anyio.to_thread.run_sync(make_request, abandon_on_cancel=True)  # a plan may be a pipe
        await import_in_thread("planexec.workflow.launch")
        from planexec.workflow.launch import Launch

        return await Launch(request, _caller(options)).run()
    except Stop as stop:
        return BatchResults([Result.of(stop)])


def _caller(options: Options) -> Caller:
    approve = options.get("approve")
    on_event = options.get("on_event") or (lambda _: None)
    return Caller(
        user=options.get("user") or (_Approver(approve) if approve else User()),
        watch=options.get("watch", lambda _state, event: on_event(event)),
        yes=options.get("yes", False),
        trust=options.get("trust", False),
        ends_on_signal=options.get("ends_on_signal", False),
    )


class _Approver(User):
    approves = True

    def __init__(self, decide: Callable[[Proposal], Decision | Awaitable[Decision]]) -> None:
        self._decide = decide

    async def approve(self, proposal: Proposal) -> Decision:
        decision = self._decide(proposal)
        if inspect.isawaitable(decision):
            decision = await decision
        if not isinstance(decision, Decision):
            raise Invalid(f"`approve` returned {decision!r}.", "Return Go(), Revise(...), Change(...) or Save().")
        return decision


def _job_for_plan(kind: Kind, path: StrPath, options: Options, **details: Any) -> Job:
    config = _config(options)
    place = _path(path, options)
    read = document.load(place)
    job = Job(kind, config, plan=read, plan_path=place, **details)
    if job.steps is not None:
        with_earlier_list(read, place, config.project).select(job.steps)  # refuses a range that does not fit
    return job


def _path(path: StrPath, options: Options) -> Path:
    return Path(options.get("cwd", "."), path).resolve()


def _flags(options: Options) -> Options:
    return {key: value for key, value in options.items() if key not in _CALLER_KEYS and value is not None}


def _config(options: Options) -> Config:
    return load(_path(".", options), _flags(options))


def _runs(options: Options) -> Runs:
    return Runs.near(_path(".", options))


def _checked(task: str) -> str:
    if not task.strip():
        raise Invalid("The task is empty.", 'Say what to do: `planexec run "<task>"`.')
    if len(task) > _LONGEST_TASK:
        raise Invalid("The task is longer than 500,000 characters.", "Put the material in files, and name them.")
    return task.encode(errors="replace").decode()  # an argument may hold bytes that are no text
