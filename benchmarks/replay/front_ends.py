"""Puts one trace through one front end, and makes sure that the replay was whole and the bill true."""

import os
import subprocess
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import anyio

import planexec
from benchmarks import stock
from benchmarks.harness import equip, scratch
from benchmarks.replay.repository import CHECK, Repository
from benchmarks.replay.script import Replay
from benchmarks.replay.traces import Trace
from benchmarks.workload import prose
from planexec.testing import ScriptedApi
from planexec.testing.messages import blocks_in
from planexec.testing.virtual_clock import VirtualClock

_RECEIPT_TOLERANCE = 0.01
_BATCH_SECONDS = 105
"""The middle of the 90 to 120 seconds that users of the service report."""


@dataclass(frozen=True)
class FrontEnd:
    name: str
    stock_model: str | None = None
    """What stock Claude Code is started with. Without it, the front end is planexec."""
    variables: Mapping[str, str] = field(default_factory=dict)
    options: Mapping[str, Any] = field(default_factory=dict)
    """For `planexec.run`."""
    attended: bool = False
    with_pauses: bool = False
    with_own_context: bool = False
    equipped: bool = False
    """The user has skills and an MCP server."""
    batch_hit_rate: float = 1.0


@dataclass(frozen=True)
class Measured:
    usd: float
    claimed_usd: float
    receipt: planexec.Result | None


class _Reviewer(planexec.User):
    approves = True

    def __init__(self, review: Callable[[], str | None], *, present: bool) -> None:
        self._review = review
        self.present = present

    async def approve(self, proposal: planexec.Proposal) -> planexec.Go | planexec.Revise:
        feedback = await anyio.to_thread.run_sync(self._review)
        if feedback:
            return planexec.Revise(feedback)
        return planexec.Go()


def measure(front_end: FrontEnd, trace: Trace) -> Measured:
    """Replay a trace. This replaces the process's environment while it runs, so give it a process of its own."""
    repository = Repository(trace)
    with scratch() as (home, folder), VirtualClock() as clock:
        repository.make(folder)
        if front_end.with_own_context:
            (home / ".claude").mkdir()
            (home / ".claude/CLAUDE.md").write_text(prose(trace.own_context))
        if front_end.equipped:
            equip(home)
        replay = Replay(repository, folder, clock if front_end.with_pauses else None)
        with ScriptedApi(replay, clock=clock.now) as api:
            api.batches.queue = partial(clock.advance, _BATCH_SECONDS)
            api.batches.cache_hit_rate = front_end.batch_hit_rate
            environment = api.environment(home) | dict(front_end.variables)
            with mock.patch.dict(os.environ, environment, clear=True):
                claimed_usd, receipt = _run(front_end, repository.task, folder, replay)

        where = f"{trace.name}, {front_end.name}"
        assert not replay.working_turns_left, f"{where}: {replay.working_turns_left} turns were not made"
        assert not _failed_calls(api), f"{where}: {_failed_calls(api)}"
        assert subprocess.run(CHECK.split(), cwd=folder).returncode == 0, f"{where}: work was left undone"
        assert abs(claimed_usd / api.usd - 1) < _RECEIPT_TOLERANCE, f"{where}: says {claimed_usd}, not {api.usd}"
        return Measured(api.usd, claimed_usd, receipt)


def _run(front_end: FrontEnd, task: str, folder: Path, replay: Replay) -> tuple[float, planexec.Result | None]:
    """Return the dollars that the front end says that it has spent, and its receipt if it has one."""
    if front_end.stock_model:
        job = stock.Job(task, front_end.stock_model, folder=folder, review=replay.review)
        return anyio.run(stock.run, job), None
    user = _Reviewer(replay.review, present=front_end.attended)
    result = planexec.run(task, cwd=folder, user=user, verify=[CHECK], **front_end.options)
    assert result.status == "verified", f"{result.status}: {result.error or result.doubts}"
    return result.usd, result


def _failed_calls(api: ScriptedApi) -> list[str]:
    """Return what each call that failed was told. A plan that is sent back or taken counts as no failure."""
    longest = {(request.session, request.headers.get("x-claude-code-agent-id")): request for request in api.requests}
    failures = []
    for request in longest.values():
        content = list(blocks_in(request.messages))
        tools = {block["id"]: block["name"] for block in content if block["type"] == "tool_use"}
        for block in content:
            if block.get("is_error") and tools[block["tool_use_id"]] != "ExitPlanMode":
                failures.append(str(block["content"]))
    return failures
