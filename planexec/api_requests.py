"""Turns the arguments of the Python API into requests, and refuses bad ones before the SDK has to be imported."""

import inspect
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, TypedDict

from planexec.config.load import Config, load
from planexec.config.schema import Permissions, Requirement, SandboxMode, Via
from planexec.errors import Invalid, Stop
from planexec.events import Event, Kind
from planexec.plans import dependencies, document
from planexec.plans.lint import StaticCheck
from planexec.plans.listing import with_earlier_list
from planexec.results import Result
from planexec.store.runs import Runs
from planexec.user import Decision, Proposal, User
from planexec.workflow.follow_up_job import follow_up_job
from planexec.workflow.job import Caller, Job, Resume, Start

StrPath = str | PathLike[str]
Approve = Callable[[Proposal], Decision | Awaitable[Decision]]
_LONGEST_TASK = 500_000


class Options(TypedDict, total=False):
    """Who is calling, and the keys of a preset, which beat the configuration as flags do."""

    cwd: StrPath
    yes: bool
    trust: bool
    on_event: Callable[[Event], None]
    approve: Approve
    user: User

    preset: str
    plans_dir: str
    plan: str
    exec: str
    scout: str
    via: Via
    check: bool
    keep_warm: bool
    patient: bool
    batch_timeout: float
    verify: Sequence[str]
    evidence: bool
    require: Requirement
    retries: int
    escalate: Sequence[str]
    advisor: str
    review: str
    budget: float
    permissions: Permissions
    allow: Sequence[str]
    sandbox: SandboxMode
    network: bool
    writable: Sequence[str]
    pass_env: Sequence[str]
    setup: str
    verify_timeout: float
    stall_timeout: float
    wait: bool
    wait_hours: float


_CALLER_KEYS = ("cwd", "yes", "trust", "on_event", "approve", "user")


def run(task: str, worktree: bool, options: Options) -> Start:
    return Start([Job("run", _config(options), _checked(task), worktree=worktree)])


def plan(task: str, output: StrPath | None, options: Options) -> Start:
    path = _path(output, options) if output else None
    if path and path.exists():
        raise Invalid(f"{output} already exists, and a plan never replaces a file.", "Choose another name for -o.")
    return Start([Job("plan", _config(options), _checked(task), output=path)])


def handoff(path: StrPath, steps: str | None, worktree: bool, options: Options) -> Start:
    return Start([_job_for_plan("handoff", path, options, steps=steps, worktree=worktree)])


def handoff_all(paths: Sequence[StrPath], at_once: int, in_order: bool, options: Options) -> Start:
    jobs = [_job_for_plan("handoff", path, options, worktree=True) for path in paths]
    files = [dependencies.PlanFile(job.plan_path, job.plan.links) for job in jobs if job.plan and job.plan_path]
    all_needs = dependencies.resolve(files, in_order=in_order)
    return _several([replace(job, needs=needs) for job, needs in zip(jobs, all_needs, strict=True)], at_once)


def compare(path: StrPath, executors: Sequence[str], at_once: int, options: Options) -> Start:
    jobs = []
    for executor in executors:
        alone: Options = {**options, "exec": executor, "escalate": ()}
        jobs.append(_job_for_plan("handoff", path, alone, worktree=True, label=executor))
    return _several(jobs, at_once)


def check_all(paths: Sequence[StrPath], strict: bool, options: Options) -> Start:
    return _several([_job_for_plan("check", path, options, strict=strict) for path in paths], at_once=1)


def resume(run_id: str | None, answer: str | None, options: Options) -> Resume:
    folder = Runs.near(_path(".", options)).find(run_id)
    return Resume(folder, _flags(options), answer)


def follow(request: str, run_id: str | None, replan: bool, options: Options) -> Start:
    runs = Runs.near(_path(".", options))
    return Start([follow_up_job(runs, run_id, _checked(request), _flags(options), replan=replan)])


def lint(paths: Sequence[StrPath], strict: bool, options: Options) -> list[Result]:
    """Return the static check of each plan, which needs no run."""
    try:
        static = StaticCheck(_config(options).project, strict=strict)
    except Stop as stop:
        return [Result.of(stop)]
    return [static.of(_path(path, options)) for path in paths]


def caller(options: Options) -> Caller:
    user = options.get("user") or User()
    if "approve" in options and "user" not in options:
        user = _Approver(options["approve"])
    on_event = options.get("on_event", lambda _: None)
    return Caller(user, on_event, options.get("yes", False), options.get("trust", False))


class _Approver(User):
    approves = True

    def __init__(self, decide: Approve) -> None:
        self._decide = decide

    async def approve(self, proposal: Proposal) -> Decision:
        decision = self._decide(proposal)
        if inspect.isawaitable(decision):
            decision = await decision
        if not isinstance(decision, Decision):
            raise Invalid(f"`approve` returned {decision!r}.", "Return Go(), Revise(...), Change(...) or Save().")
        return decision


def _several(jobs: list[Job], at_once: int) -> Start:
    if at_once < 1 or not jobs:
        raise Invalid("There must be at least one job, and one at a time.", "Name a plan, and --jobs 1 or more.")
    return Start(jobs, at_once)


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


def _flags(options: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in options.items() if key not in _CALLER_KEYS and value is not None}


def _config(options: Options) -> Config:
    return load(_path(".", options), _flags(options))


def _checked(task: str) -> str:
    if not task.strip():
        raise Invalid("The task is empty.", 'Say what to do: `planexec run "<task>"`.')
    if len(task) > _LONGEST_TASK:
        raise Invalid("The task is longer than 500,000 characters.", "Put the material in files, and name them.")
    return task.encode(errors="replace").decode()  # an argument may hold bytes that are no text
