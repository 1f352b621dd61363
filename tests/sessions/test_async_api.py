"""`planexec.aio`."""

import asyncio
import inspect
import pickle
import subprocess
import threading

import psutil
import pytest
from stepwise import BOXED_PLAN, OPTIONS, PLAN, bad_at_two, good
from world import CHECK, bash

import planexec
from planexec import Go, aio
from planexec.testing import Stall
from planexec.testing.actors import hand_in, together

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("name", ["run", "plan", "handoff", "handoff_all", "compare", "check", "resume"])
def test_each_function_has_the_signature_of_its_blocking_twin(name):
    assert inspect.signature(getattr(aio, name)) == inspect.signature(getattr(planexec, name))


def test_a_blocking_function_can_be_sent_to_another_process():
    assert pickle.loads(pickle.dumps(planexec.run)) is planexec.run


@pytest.mark.parametrize("worktree", [False, True])
def test_git_never_runs_on_the_loop_and_callbacks_always_do(world, monkeypatch, worktree):
    on_the_loop = []
    callback_threads = set()
    real_run = subprocess.run

    def watched_run(command, **options):
        if threading.current_thread() is threading.main_thread():
            on_the_loop.append(command)
        return real_run(command, **options)

    async def approve(_proposal):
        await asyncio.sleep(0)
        return Go()

    def strong(request):
        return together(bash("touch more.txt"), good())(request)

    world.script(opus=[hand_in(BOXED_PLAN)], haiku=bad_at_two(), sonnet=strong)
    monkeypatch.setattr(subprocess, "run", watched_run)
    run = aio.run(
        "Count",
        exec="haiku",
        retries=0,
        escalate=["sonnet"],
        worktree=worktree,
        approve=approve,
        on_event=lambda _: callback_threads.add(threading.current_thread()),
        **OPTIONS,
    )
    assert asyncio.run(run).status == "verified"
    assert on_the_loop == []
    assert callback_threads == {threading.main_thread()}


def test_cancelling_stops_the_processes_and_the_run_can_be_resumed(world):
    world.script(haiku=lambda _: Stall())

    async def cancel_then_resume():
        others = set(psutil.Process().children(recursive=True))
        task = asyncio.create_task(aio.run("Fix the app", exec="haiku", verify=[CHECK], yes=True))
        while not any(exchange.bill is None for exchange in world.api.exchanges):
            await asyncio.sleep(0.02)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        assert set(psutil.Process().children(recursive=True)) <= others
        assert world.latest.result().error.startswith("Interrupted.")
        world.script()
        return await aio.resume()

    assert asyncio.run(cancel_then_resume()).status == "verified"


def test_two_runs_share_one_loop(world):
    world.write({"a.md": PLAN, "b.md": PLAN}, world.home)
    world.script(haiku=good())

    async def both():
        runs = [aio.handoff(world.home / name, worktree=True, exec="haiku", **OPTIONS) for name in ("a.md", "b.md")]
        return await asyncio.gather(*runs)

    assert [result.status for result in asyncio.run(both())] == ["verified", "verified"]


def test_bad_input_is_a_result_and_no_exception(world):
    assert asyncio.run(aio.handoff("absent.md")).status == "invalid"


def test_none_is_the_same_as_leaving_a_keyword_out(world):
    world.script()
    assert (world.run(approve=None).exit_code, world.api.requests) == (2, [])
    assert world.run(user=None, approve=lambda _: planexec.Go(), on_event=None).status == "verified"
