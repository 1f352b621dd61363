"""The Python API, which the command line calls too. Nothing here raises for a run that fails: see `Result.status`.

The workflow is imported late, after the cheap refusals, because it brings the SDK and that takes a second.
"""

from collections.abc import Callable, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

from planexec.config.load import Config, load
from planexec.config.schema import Permissions, Via
from planexec.errors import Invalid, Stop
from planexec.events import Event, Kind
from planexec.files import MAX_BYTES
from planexec.plans import document
from planexec.plans.static_check import StaticCheck
from planexec.results import Result
from planexec.user import Decision, Proposal, User
from planexec.workflow.job import Job

if TYPE_CHECKING:
    from planexec.workflow.launch import Caller

StrPath = str | PathLike[str]


class Options(TypedDict, total=False):
    """The keys of a preset, which beat the configuration as flags do, and who is calling."""

    cwd: StrPath
    yes: bool
    trust: bool
    on_event: Callable[[Event], None]
    approve: Callable[[Proposal], Decision]
    user: User

    preset: str
    plans_dir: str
    plan: str
    exec: str
    scout: str
    via: Via
    check: bool
    verify: Sequence[str]
    retries: int
    escalate: Sequence[str]
    advisor: str
    review: str
    budget: float
    permissions: Permissions
    allow: Sequence[str]
    setup: str
    verify_timeout: float
    stall_timeout: float


_CALLER_KEYS = ("cwd", "yes", "trust", "on_event", "approve", "user")


def run(task: str, /, *, worktree: bool = False, **options: Unpack[Options]) -> Result:
    """Plan, approve, execute and verify. It needs `yes=True` or an `approve` callback."""
    return _start(lambda: [Job("run", _config(options), _checked(task), worktree=worktree)], options)[0]


def plan(task: str, /, *, output: StrPath | None = None, **options: Unpack[Options]) -> Result:
    """Plan, export and stop."""

    def jobs() -> list[Job]:
        path = _path(output, options) if output else None
        if path and path.exists():
            raise Invalid(f"{output} already exists, and a plan never replaces a file.", "Choose another name for -o.")
        return [Job("plan", _config(options), _checked(task), output=path)]

    return _start(jobs, options)[0]


def handoff(
    path: StrPath, /, *, steps: str | None = None, worktree: bool = False, **options: Unpack[Options]
) -> Result:
    """Check, execute and verify a Markdown plan."""
    return _start(lambda: [_for_plan("handoff", path, options, steps=steps, worktree=worktree)], options)[0]


def handoff_all(paths: Sequence[StrPath], /, *, jobs: int = 1, **options: Unpack[Options]) -> list[Result]:
    """Hand off each plan in a worktree of its own, `jobs` at a time, under one budget."""
    return _start(lambda: [_for_plan("handoff", path, options, worktree=True) for path in paths], options, jobs)


def compare(path: StrPath, executors: Sequence[str], /, *, jobs: int = 1, **options: Unpack[Options]) -> list[Result]:
    """Hand off one plan to each executor, in a worktree each. None may escalate."""

    def each() -> list[Job]:
        alone = [{**options, "exec": model, "escalate": ()} for model in executors]
        return [_for_plan("handoff", path, own, worktree=True, label=own["exec"]) for own in alone]

    return _start(each, options, jobs)


def check(path: StrPath, /, *, static: bool = False, strict: bool = False, **options: Unpack[Options]) -> Result:
    """Lint a plan and, unless `static`, have the executor read it cold. `strict` fails on warnings."""
    return (lint if static else check_all)([path], strict=strict, **options)[0]


def check_all(paths: Sequence[StrPath], /, *, strict: bool = False, **options: Unpack[Options]) -> list[Result]:
    return _start(lambda: [_for_plan("check", path, options, strict=strict) for path in paths], options)


def lint(paths: Sequence[StrPath], /, *, strict: bool = False, **options: Unpack[Options]) -> list[Result]:
    """The static check of each plan: free, and no run is recorded."""
    try:
        static = StaticCheck(_config(options).project, strict=strict)
    except Stop as stop:
        return [Result.of(stop)]
    return [static.of(_path(path, options)) for path in paths]


def resume(run: str | None = None, /, *, answer: str | None = None, **options: Unpack[Options]) -> Result:
    """Carry on from the last finished phase of a run, by default the latest."""
    from planexec.store.runs import Runs

    try:
        folder = Runs.near(_path(".", options)).find(run)
        from planexec.workflow import launch

        return launch.resume(folder, _flags(options), answer, _caller(options))
    except Stop as stop:
        return Result.of(stop)


def _start(make_jobs: Callable[[], list[Job]], options: Options, at_once: int = 1) -> list[Result]:
    try:
        if at_once < 1 or not (jobs := make_jobs()):
            raise Invalid("There must be at least one job, and one at a time.", "Name a plan, and --jobs 1 or more.")
        from planexec.workflow import launch

        return launch.start(jobs, _caller(options), at_once)
    except Stop as stop:
        return [Result.of(stop)]


def _path(path: StrPath, options: Any) -> Path:
    return Path(options.get("cwd", "."), path).resolve()


def _flags(options: Any) -> dict[str, Any]:
    return {key: value for key, value in options.items() if key not in _CALLER_KEYS and value is not None}


def _config(options: Any) -> Config:
    return load(_path(".", options), _flags(options))


def _checked(task: str) -> str:
    if not task.strip():
        raise Invalid("The task is empty.", 'Say what to do: `planexec run "<task>"`.')
    if len(task) > MAX_BYTES // 4:
        raise Invalid("The task is longer than 500,000 characters.", "Put the material in files, and name them.")
    return task.encode(errors="replace").decode()  # an argument may hold bytes that are no text


def _for_plan(kind: Kind, path: StrPath, options: Any, **details: Any) -> Job:
    config, place = _config(options), _path(path, options)
    job = Job(kind, config, plan=(read := document.load(place)), plan_path=place, **details)
    read.select(job.steps)
    return job


class _Approver(User):
    approves = True

    def __init__(self, decide: Callable[[Proposal], Decision]) -> None:
        self._decide = decide

    async def approve(self, proposal: Proposal) -> Decision:
        if not isinstance(decision := self._decide(proposal), Decision):
            raise Invalid(f"`approve` returned {decision!r}.", "Return Go(), Revise(...), Change(...) or Save().")
        return decision


def _caller(options: Options) -> "Caller":
    from planexec.workflow.launch import Caller

    user = options.get("user") or (_Approver(options["approve"]) if "approve" in options else User())
    on_event = options.get("on_event", lambda _: None)
    return Caller(user, on_event, options.get("yes", False), options.get("trust", False))
